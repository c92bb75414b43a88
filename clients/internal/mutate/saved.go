package mutate

// A Saved is a mutant that waits for its run, with how it was made.
type Saved struct {
	Bytes  []byte
	recipe recipe
}

// Save copies the latest mutant, so that more can be made before it is run.
func (m *Mutator) Save(into *Saved) {
	into.Bytes = append(into.Bytes[:0], m.data...)
	into.recipe = m.recipe
}

// Restore makes a mutant that was saved since the last Aim the latest again, for NoteRun and NoteFind.
func (m *Mutator) Restore(saved *Saved) {
	m.data = append(m.data[:0], saved.Bytes...)
	m.recipe = saved.recipe
}

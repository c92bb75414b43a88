package coverage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A union is what a Meter keeps of the builds that it has absorbed. It has their lines and none of
// their blocks, so it grows with the source and not with the number of harnesses.
type union struct {
	name      string
	harnesses map[string]absorbed
	blockers  map[*line]*Blocker
}

type absorbed struct {
	inputs, unchecked int
	blockers          []Blocker
}

// mostAbsorbedBlockers is how many are kept of each harness. A line's own blocker is kept in any case.
const mostAbsorbedBlockers = 100

// NewUnion returns a Meter that runs nothing, and sums up the harnesses that it is given to Absorb.
func NewUnion(name string, options Options) *Meter {
	return &Meter{
		options: options, program: newProgram(),
		union: &union{name: name, harnesses: map[string]absorbed{}, blockers: map[*line]*Blocker{}},
	}
}

// Absorb adds what a harness's Meter has measured, which may then be closed. A line counts once,
// and is reached if any harness reaches it. A harness may be absorbed again when it has more inputs.
func (m *Meter) Absorb(harness string, other *Meter) {
	other.mu.Lock()
	defer other.mu.Unlock()
	r, blockerOf := other.report(nil, mostAbsorbedBlockers), other.blockersOfLines()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.union.harnesses[harness] = absorbed{r.Inputs, r.Unchecked, r.Blockers}
	for _, note := range other.notes {
		m.note(note)
	}
	if other.unreadable > 0 {
		m.note(harness + ": " + counted(other.unreadable, "input") + " could not be read (" +
			other.firstUnreadable + ")")
	}
	functions := map[*function]*function{}
	for key, f := range other.functions {
		if m.functions[key] == nil {
			m.functions[key] = &function{Place: f.Place}
		}
		functions[f] = m.functions[key]
		functions[f].entered = functions[f].entered || f.entered
	}
	for name, theirs := range other.files {
		if m.files[name] == nil {
			m.files[name] = &file{name: name, lines: map[int]*line{}, text: other.textOf(theirs)}
		}
		ours := m.files[name]
		ours.text.stale = ours.text.stale || other.textOf(theirs).stale
		for number, l := range theirs.lines {
			if ours.lines[number] == nil {
				ours.lines[number] = &line{file: ours, number: number, function: functions[l.function]}
			}
			own := ours.lines[number]
			if l.input != nil {
				own.input = shorter(own.input, l.input)
				delete(m.union.blockers, own)
			} else if b := blockerOf(l); own.input == nil && b != nil && m.isBetter(b, m.union.blockers[own]) {
				m.union.blockers[own] = b
			}
		}
	}
}

// isBetter prefers a branch that no harness has passed, and then the one with less behind it, which is nearer.
func (m *Meter) isBetter(b, old *Blocker) bool {
	return old == nil || m.isPassed(*old) || !m.isPassed(*b) && b.Behind < old.Behind
}

func (m *Meter) isPassed(b Blocker) bool {
	f := m.files[b.Next.File]
	return f != nil && f.lines[b.Next.Line] != nil && f.lines[b.Next.Line].input != nil
}

func (m *Meter) absorbedBlocker(l *line) *Blocker {
	if m.union == nil {
		return nil
	}
	return m.union.blockers[l]
}

// rankAbsorbed lists the branches that no harness has passed. Each has the lowest count of any
// harness, since another may reach some of the lines behind it by another way.
func (m *Meter) rankAbsorbed(most int) []Blocker {
	lowest := map[Place]Blocker{}
	for _, name := range slices.Sorted(maps.Keys(m.union.harnesses)) {
		for _, b := range m.union.harnesses[name].blockers {
			if old, known := lowest[b.Place]; !m.isPassed(b) && (!known || b.Behind < old.Behind) {
				lowest[b.Place] = b
			}
		}
	}
	blockers := slices.AppendSeq([]Blocker{}, maps.Values(lowest))
	slices.SortFunc(blockers, func(a, b Blocker) int { return cmp.Or(b.Behind-a.Behind, byPlace(a.Place, b.Place)) })
	return blockers[:min(len(blockers), most)]
}

func (u *union) inputs() (measured, unchecked int) {
	for _, h := range u.harnesses {
		measured += h.inputs
		unchecked += h.unchecked
	}
	return measured, unchecked
}

// name is safe to print.
func (m *Meter) name() string {
	if m.union != nil {
		return safetext.Terminal(m.union.name)
	}
	return m.build.Name()
}

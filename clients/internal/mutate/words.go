package mutate

// The edits that write a word of the program or a token, wherever they land.

func (m *Mutator) anyOf(list [][]byte) []byte { return list[m.below(len(list))] }

func (m *Mutator) terminated(word []byte) []byte { return append(append(m.scratch[:0], word...), 0) }

func (m *Mutator) substituteWord() {
	if len(m.options.Words) == 0 {
		m.graftWord()
		return
	}
	m.replaceWord(m.anyOf(m.options.Words))
}

func (m *Mutator) writeWord() {
	if len(m.options.Words) == 0 {
		m.graftBlock()
		return
	}
	word := m.anyOf(m.options.Words)
	if !m.text && m.oneIn(2) { // a binary format may end it as C does
		word = m.terminated(word)
	}
	switch {
	case m.text && m.oneIn(2):
		m.insertWord(word)
	case !m.text && m.oneIn(4):
		m.insert(word)
	default:
		m.overwrite(word)
	}
}

// Learn adds a token. Learned ones share half of the turns, so that they never drown those of Options.
func (m *Mutator) Learn(token []byte) { m.learned = append(m.learned, token) }

func (m *Mutator) writeToken() {
	tokens := m.options.Tokens
	if len(m.learned) > 0 && (len(tokens) == 0 || m.oneIn(2)) {
		tokens = m.learned
	}
	if token := m.anyOf(tokens); m.oneIn(2) {
		m.insert(token)
	} else {
		m.overwrite(token)
	}
}

package mutate

// The edits that keep words whole and brackets in pairs, so that more mutants get past a
// parser. A lexeme is a word or any other single byte, and a phrase is a few lexemes.
const (
	longestLexeme = 64
	longestPhrase = 256 // but for its last lexeme
	farthestWord  = 8
)

func isWordByte(b byte) bool {
	lower := b | 0x20
	return b == '_' || b >= '0' && b <= '9' || lower >= 'a' && lower <= 'z'
}

func isInsideWord(text []byte, at int) bool {
	return at > 0 && at < len(text) && isWordByte(text[at-1]) && isWordByte(text[at])
}

func lexemeStart(text []byte, at int) int {
	start := at
	for at-start < longestLexeme && isInsideWord(text, start) {
		start--
	}
	return start
}

func lexemeEnd(text []byte, start int) int {
	end := start + 1
	for end-start < longestLexeme && isInsideWord(text, end) {
		end++
	}
	return end
}

// wordNear returns the word at or soon after an offset, or else some other lexeme there.
func wordNear(text []byte, at int) (start, end int) {
	for last := min(at+farthestWord, len(text)-1); at < last && !isWordByte(text[at]); {
		at++
	}
	start = lexemeStart(text, at)
	return start, lexemeEnd(text, start)
}

// phraseAt counts what stands between two brackets as one lexeme with them.
func (m *Mutator) phraseAt(text []byte, at int) (start, end int) {
	start = lexemeStart(text, at)
	end = start
	for lexemes, depth := 1+m.below(1<<m.below(4)), 0; lexemes > 0 && end < len(text) && end-start < longestPhrase; {
		switch text[end] {
		case '(', '[', '{':
			depth++
		case ')', ']', '}':
			if depth == 0 && end > start {
				return start, end
			}
			depth = max(depth-1, 0)
		}
		end = lexemeEnd(text, end)
		if depth == 0 {
			lexemes--
		}
	}
	return start, end
}

func (m *Mutator) placePhrase() (start, end int) { return m.phraseAt(m.data, m.place(len(m.data))) }

func (m *Mutator) placeBetweenLexemes() int { return lexemeStart(m.data, m.place(len(m.data)+1)) }

func (m *Mutator) writePhraseOf(source []byte) {
	start, end := m.phraseAt(source, m.below(len(source)))
	phrase := append(m.scratch[:0], source[start:end]...)
	if m.oneIn(2) {
		start, end = m.placePhrase()
		m.replace(start, end-start, phrase)
	} else {
		m.replace(m.placeBetweenLexemes(), 0, phrase)
	}
}

func (m *Mutator) graftPhrase() { m.writePhraseOf(m.donor) }

func (m *Mutator) copyOwnPhrase() { m.writePhraseOf(m.data) }

func (m *Mutator) deletePhrase() {
	start, end := m.placePhrase()
	m.open(start, end-start, 0)
}

func (m *Mutator) enclosePhrase() {
	const pairs = `()[]{}<>""''`
	pair := pairs[2*m.below(len(pairs)/2):]
	start, end := m.placePhrase()
	copy(m.open(end, 0, 1), pair[1:])
	copy(m.open(start, 0, 1), pair)
}

func (m *Mutator) replaceWord(word []byte) {
	start, end := wordNear(m.data, m.place(len(m.data)))
	m.replace(start, end-start, word)
}

func (m *Mutator) graftWord() {
	start, end := wordNear(m.donor, m.below(len(m.donor)))
	m.replaceWord(m.donor[start:end])
}

// insertWord usually keeps the word from running into the ones beside it, with spaces.
func (m *Mutator) insertWord(word []byte) {
	at, spaced := m.placeBetweenLexemes(), m.scratch[:0]
	if at > 0 && isWordByte(m.data[at-1]) && !m.oneIn(4) {
		spaced = append(spaced, ' ')
	}
	spaced = append(spaced, word...)
	if at < len(m.data) && isWordByte(m.data[at]) && !m.oneIn(4) {
		spaced = append(spaced, ' ')
	}
	m.replace(at, 0, spaced)
}

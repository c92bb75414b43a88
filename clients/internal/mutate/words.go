package mutate

import (
	"bytes"
	"slices"

	"github.com/dsssched/dsssched/clients/binary"
)

// Keywords, tags and the names of built-in functions are out of chance's reach. Where a program
// looks them up by hash, they are out of CmpLog's too. But it has to spell them.
const (
	shortestWord, longestWord = 2, 24
	mostWords                 = 1 << 16
)

// WordsOf returns the short strings among a program's constants. A file that is no ELF
// program, such as a wrapper script, has none.
func WordsOf(path string) (words [][]byte) {
	program, err := binary.Open(path)
	if err != nil {
		return nil
	}
	defer program.Close()
	for text := range bytes.SplitSeq(program.Constants(), []byte{0}) {
		if isWord(text) && len(words) < mostWords {
			words = append(words, bytes.Clone(text))
		}
	}
	return words
}

func isWord(text []byte) bool {
	return len(text) >= shortestWord && len(text) <= longestWord &&
		!slices.ContainsFunc(text, func(b byte) bool { return b <= ' ' || b > '~' }) &&
		!bytes.Contains(text, []byte("AFL")) && !bytes.Contains(text, []byte("afl")) // the fork server's
}

func (m *Mutator) anyOf(list [][]byte) []byte { return list[m.below(len(list))] }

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
		word = append(append(m.scratch[:0], word...), 0)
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

package mutate

import "bytes"

// The means of every edit. None empties the mutant or takes it past the longest length.

func (m *Mutator) below(n int) int { return m.random.below(n) }

func (m *Mutator) oneIn(n int) bool { return m.below(n) == 0 }

func (m *Mutator) randomByte() byte {
	if m.text && !m.oneIn(8) {
		return byte(' ' + m.below('~'-' '+1))
	}
	return byte(m.below(256))
}

// place returns an offset in [0, n). It is often near the previous one, since fields that must
// change together tend to be neighbours. The mask does not move along with a stack's
// insertions: it is only a hint.
func (m *Mutator) place(n int) int {
	const reach = 4
	switch mask := m.masks[m.recipe.mask]; {
	case m.focus >= 0 && m.oneIn(4):
		m.focus = min(max(m.focus-reach+m.below(2*reach+1), 0), n-1)
	case m.recipe.mask == towardsEnd:
		m.focus = n - 1 - m.below(1+m.below(1+m.below(n)))
	case len(mask) > 0 && !m.oneIn(8):
		m.focus = min(int(mask[m.below(len(mask))]), n-1)
	default:
		m.focus = m.below(n)
	}
	return m.focus
}

const maxBlock = 32 << 10

// blockLength returns a length in [1, limit], usually a short one. Long blocks
// make inputs slow to run and to mutate, but some code needs them.
func (m *Mutator) blockLength(limit int) int {
	longest := 32
	switch roll := m.below(4096); {
	case roll == 0:
		longest = maxBlock
	case roll < 8:
		longest = 1024
	case roll < 64:
		longest = 128
	case roll < 2048:
		longest = 8
	}
	return 1 + m.below(min(longest, limit))
}

// blockOf returns a copy of a random part of source, which must not be empty.
func (m *Mutator) blockOf(source []byte) []byte {
	n := m.blockLength(len(source))
	return m.scratch[:copy(m.scratch[:n], source[m.below(len(source)-n+1):])]
}

// findAfter returns the offset just after a random occurrence of needle.
func (m *Mutator) findAfter(haystack, needle []byte) (after int, found bool) {
	start := m.below(len(haystack))
	if i := bytes.Index(haystack[start:], needle); i >= 0 {
		return start + i + len(needle), true
	}
	i := bytes.Index(haystack[:min(start+len(needle)-1, len(haystack))], needle)
	return i + len(needle), i >= 0
}

// agreement returns the length of the common beginning.
func agreement(a, b []byte) (same int) {
	for same < min(len(a), len(b)) && a[same] == b[same] {
		same++
	}
	return same
}

// open turns some bytes into a gap of up to n, and returns the gap.
func (m *Mutator) open(at, removed, n int) []byte {
	if n == 0 && removed == len(m.data) {
		removed--
	}
	removed, n = m.frame(at, removed, min(n, m.options.Longest-len(m.data)+removed))
	tail := m.data[at+removed:]
	m.data = m.data[:at+n+len(tail)]
	copy(m.data[at+n:], tail)
	return m.data[at : at+n]
}

// In replace, insert and overwrite, the piece must lie outside the mutant.
func (m *Mutator) replace(at, removed int, piece []byte) {
	copy(m.open(at, removed, len(piece)), piece)
}

func (m *Mutator) insert(piece []byte) { m.replace(m.place(len(m.data)+1), 0, piece) }

// overwrite lengthens a mutant that is shorter than the piece: part of a token matches nothing.
func (m *Mutator) overwrite(piece []byte) {
	at := m.place(max(len(m.data)-len(piece), 0) + 1)
	m.replace(at, min(len(piece), len(m.data)-at), piece)
}

// Package mutate derives new inputs from old ones by stacks of random edits.
package mutate

import (
	"math/bits"
	"math/rand/v2"
)

// A Mutator is deterministic for a given random source, and does not allocate.
type Mutator struct {
	random  *rand.PCG
	tokens  [][]byte
	learned [][]byte // from the target's comparisons
	least   int
	limit   int
	masks   [3]mask // the first is always empty
	grams   gramSet

	data    []byte // the input being edited; its capacity is limit
	scratch []byte
	donor   []byte
	text    bool
	mask    mask
	focus   int // where the previous edit of this stack was, or -1
}

// New returns a Mutator whose results have 1 to limit bytes, and which sometimes
// writes one of tokens into them.
func New(random *rand.PCG, tokens [][]byte, limit int) *Mutator {
	return &Mutator{random: random, tokens: tokens, limit: limit, data: make([]byte, 0, limit), scratch: make([]byte, maxBlock)}
}

// Learn adds a token. Learned ones share half of the turns, so that they never drown those given to New.
func (m *Mutator) Learn(token []byte) { m.learned = append(m.learned, token) }

// SetLeast makes every result at least n bytes long, which must be within the limit.
func (m *Mutator) SetLeast(n int) { m.least = n }

// IsText reports whether an input is mostly printable, in which case Havoc
// should prefer the edits that suit text.
func IsText(input []byte) bool {
	printable := 0
	for _, b := range input {
		if b >= ' ' && b <= '~' || b == '\n' || b == '\t' || b == '\r' {
			printable++
		}
	}
	return printable*4 >= len(input)*3
}

// Havoc returns an edited copy of parent, valid until the next call. Some edits
// borrow from donor, another input.
func (m *Mutator) Havoc(parent, donor []byte, text bool) []byte {
	m.data = append(m.data[:0], parent[:min(len(parent), m.limit)]...)
	return m.edit(donor, text)
}

// Splice is Havoc on the head of parent joined to the tail of donor.
func (m *Mutator) Splice(parent, donor []byte, text bool) []byte {
	parent = parent[:min(len(parent), m.limit)]
	// A cut inside the shared prefix would merely reproduce donor.
	shorter, same := min(len(parent), len(donor)), 0
	for same < shorter && parent[same] == donor[same] {
		same++
	}
	cut := same + m.below(shorter-same+1)
	resume := cut // the same offset keeps a binary format's fields in place
	if text && m.oneIn(2) {
		cut, resume = m.below(len(parent)+1), m.below(len(donor)+1)
	}
	tail := donor[resume:]
	m.data = append(append(m.data[:0], parent[:cut]...), tail[:min(len(tail), m.limit-cut)]...)
	return m.edit(donor, text)
}

func (m *Mutator) edit(donor []byte, text bool) []byte {
	m.donor, m.text, m.focus = donor, text, -1
	m.mask = nil
	if len(m.masks[1]) > 0 {
		m.mask = m.masks[m.below(len(m.masks))]
	}
	if len(m.data) == 0 {
		m.data = append(m.data, m.randomByte())
	}
	menu := binaryMenu
	if text {
		menu = textMenu
	}
	// A short input drowns under a tall stack.
	tallest := min(max(bits.Len(uint(len(m.data)))-2, 2), 5)
	for range 1 << m.below(tallest) {
		menu[m.below(len(menu))](m)
	}
	for len(m.data) < m.least {
		m.data = append(m.data, m.randomByte())
	}
	return m.data
}

// below returns a number in [0, n), with a bias too small to matter here.
func (m *Mutator) below(n int) int {
	high, _ := bits.Mul64(m.random.Uint64(), uint64(n))
	return int(high)
}

func (m *Mutator) oneIn(n int) bool { return m.below(n) == 0 }

// place returns an offset in [0, n). It is often near the previous one, since
// fields that must change together tend to be neighbours.
func (m *Mutator) place(n int) int {
	const reach = 4
	switch {
	case m.focus >= 0 && m.oneIn(4):
		m.focus = min(max(m.focus-reach+m.below(2*reach+1), 0), n-1)
	case len(m.mask) > 0 && !m.oneIn(8):
		m.focus = min(int(m.mask[m.below(len(m.mask))]), n-1)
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

func (m *Mutator) randomByte() byte {
	if m.text && !m.oneIn(8) {
		return byte(' ' + m.below('~'-' '+1))
	}
	return byte(m.random.Uint64())
}

// open makes a gap of up to n bytes at an offset, and returns the gap.
func (m *Mutator) open(at, n int) []byte {
	old := len(m.data)
	n = min(n, m.limit-old)
	m.data = m.data[:old+n]
	copy(m.data[at+n:], m.data[at:old])
	return m.data[at : at+n]
}

func (m *Mutator) remove(at, n int) { m.data = append(m.data[:at], m.data[at+n:]...) }

func (m *Mutator) insert(piece []byte) { copy(m.open(m.place(len(m.data)+1), len(piece)), piece) }

func (m *Mutator) overwrite(piece []byte) {
	copy(m.data[m.place(max(len(m.data)-len(piece), 0)+1):], piece)
}

// blockOf returns a copy of a random part of source, which must not be empty.
func (m *Mutator) blockOf(source []byte) []byte {
	n := m.blockLength(len(source))
	return m.scratch[:copy(m.scratch[:n], source[m.below(len(source)-n+1):])]
}

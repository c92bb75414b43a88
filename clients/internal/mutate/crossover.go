package mutate

import "bytes"

// The edits that graft a piece of the donor, another entry, into the mutant.
const (
	longestContext    = 4
	contextTries      = 4
	rejoiningTries    = 32
	farthestRejoining = 128
)

func (m *Mutator) insertOrOverwriteAt(at int, piece []byte) {
	m.replace(at, m.below(2)*min(len(piece), len(m.data)-at), piece)
}

func (m *Mutator) graftBlock() {
	if block := m.blockOf(m.donor); len(block) < len(m.data) && m.oneIn(3) {
		m.overwrite(block)
	} else {
		m.insert(block)
	}
}

// graftAligned suits a binary format, where a field of the donor belongs at the same offset.
func (m *Mutator) graftAligned() {
	shorter := min(len(m.data), len(m.donor))
	n := m.blockLength(shorter)
	at := m.place(shorter - n + 1)
	copy(m.data[at:at+n], m.donor[at:])
}

func (m *Mutator) graftLong() {
	piece := m.donor[m.below(len(m.donor)):]
	piece = piece[:1+m.below(len(piece))]
	m.insertOrOverwriteAt(m.place(len(m.data)), piece)
}

func (m *Mutator) graftTail() {
	same := agreement(m.data, m.donor) // a cut in there would merely reproduce the donor
	at := same + m.below(min(len(m.data), len(m.donor))-same+1)
	from := at
	if m.text && m.oneIn(2) {
		at, from = m.place(len(m.data)+1), m.below(len(m.donor)+1)
	}
	m.replace(at, len(m.data)-at, m.donor[from:])
}

// findFork returns an offset at which the mutant and the donor part after the same few bytes,
// and the donor's rest from there, or none. The parser is likely to be in the same state in
// both, so what follows in one fits the other.
func (m *Mutator) findFork() (at int, rest []byte) {
	for range contextTries {
		at = m.place(len(m.data)) + 1
		from, found := m.findAfter(m.donor, m.data[max(at-1-m.below(longestContext), 0):at])
		if !found {
			continue
		}
		if same := agreement(m.data[at:], m.donor[from:]); from+same < len(m.donor) {
			m.focus = at + same
			return at + same, m.donor[from+same:]
		}
	}
	return 0, nil
}

// graftInContext follows the donor from a fork until the two agree again.
func (m *Mutator) graftInContext() {
	at, rest := m.findFork()
	if rest == nil {
		m.graftBlock()
		return
	}
	n, context := m.blockLength(len(rest)), 1+m.below(longestContext-1)
	ahead := m.data[at:min(at+farthestRejoining, len(m.data))]
	for last := min(n+rejoiningTries, len(rest)-context+1); n < last; n++ {
		if joint := bytes.Index(ahead, rest[n:n+context]); joint >= 0 {
			m.replace(at, joint, rest[:n])
			return
		}
	}
	m.insertOrOverwriteAt(at, rest[:n])
}

func (m *Mutator) graftTailInContext() {
	if at, rest := m.findFork(); rest != nil {
		m.replace(at, len(m.data)-at, rest)
	} else {
		m.graftTail()
	}
}

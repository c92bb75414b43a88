// Package setcover chooses few seeds that stand for many. Like package policy, it
// is functions of numbers. Seeds are named by their index.
package setcover

import (
	"cmp"
	"slices"
)

// A Problem is a set-cover problem: each seed sets some bits.
type Problem struct {
	lengths []uint32
	bits    [][]uint32 // of each seed, numbered from 0 without gaps
	setters [][]uint32 // of each bit, shortest seed first
}

// New poses the problem. A row lists the distinct bits that a seed sets.
func New(rows [][]uint32, lengths []uint32) *Problem {
	p := &Problem{lengths: lengths, bits: make([][]uint32, len(rows))}
	var numbers numbering
	var counts []int
	for seed, row := range rows {
		bits := make([]uint32, len(row))
		for k, position := range row {
			bits[k] = numbers.of(position)
			if int(bits[k]) == len(counts) {
				counts = append(counts, 0)
			}
			counts[bits[k]]++
		}
		p.bits[seed] = bits
	}
	for _, count := range counts {
		p.setters = append(p.setters, make([]uint32, 0, count))
	}
	for _, seed := range slices.SortedFunc(slices.Values(p.all()), p.shorter) {
		for _, bit := range p.bits[seed] {
			p.setters[bit] = append(p.setters[bit], uint32(seed))
		}
	}
	return p
}

// A numbering counts positions off as they first appear. It is a table in pages,
// because positions are sparse in a range of 2^27 and a map is slow.
type numbering struct {
	pages []*[pageSize]uint32 // number + 1, or 0
	count uint32
}

const pageSize = 512

func (n *numbering) of(position uint32) uint32 {
	page := int(position / pageSize)
	if page >= len(n.pages) {
		n.pages = append(n.pages, make([]*[pageSize]uint32, page+1-len(n.pages))...)
	}
	if n.pages[page] == nil {
		n.pages[page] = new([pageSize]uint32)
	}
	number := &n.pages[page][position%pageSize]
	if *number == 0 {
		n.count++
		*number = n.count
	}
	return *number - 1
}

// Bits returns the number of bits that any seed sets.
func (p *Problem) Bits() int { return len(p.setters) }

// Covered returns the number of bits that any of these seeds sets.
func (p *Problem) Covered(seeds []int) int {
	covered := 0
	for _, count := range p.tally(seeds) {
		covered += int(min(count, 1))
	}
	return covered
}

// Bytes returns the seeds' total length.
func (p *Problem) Bytes(seeds []int) (total uint64) {
	for _, seed := range seeds {
		total += uint64(p.lengths[seed])
	}
	return total
}

// Minimal returns seeds that together set every bit: as few as it can find, and
// then as short. None of them is redundant, and none can be swapped for a shorter one.
//
// No heuristic wins on every corpus, so several start and each result is improved.
// Plain greedy is among them, and improving never adds a seed; hence the result
// is never larger than plain greedy's.
func (p *Problem) Minimal() []int {
	all := p.all()
	starts := [][]int{
		p.greedy(nil, all, p.shorter),
		p.greedy(nil, all, cmp.Compare),
		p.greedy(p.essential(), all, p.shorter),
		p.rarestFirst(),
	}
	for i, start := range starts {
		starts[i] = p.improve(start)
	}
	return slices.MinFunc(starts, func(a, b []int) int {
		return cmp.Or(len(a)-len(b), cmp.Compare(p.Bytes(a), p.Bytes(b)))
	})
}

// Budget returns at most k seeds that set as many bits as it can find, and fewer
// than k only if those set every bit.
func (p *Problem) Budget(k int) []int {
	minimal := p.Minimal()
	if len(minimal) <= k {
		return minimal
	}
	// Greedy over all seeds is the better for a small k, and over the cover for a k near its size.
	ofAll := p.greedy(nil, p.all(), p.shorter)[:k]
	ofMinimal := p.greedy(nil, minimal, p.shorter)[:k]
	if p.Covered(ofAll) > p.Covered(ofMinimal) {
		return ofAll
	}
	return ofMinimal
}

func (p *Problem) all() []int {
	seeds := make([]int, len(p.bits))
	for i := range seeds {
		seeds[i] = i
	}
	return seeds
}

func (p *Problem) shorter(a, b int) int {
	return cmp.Or(cmp.Compare(p.lengths[a], p.lengths[b]), a-b)
}

// A tally counts for each bit the chosen seeds that set it.
type tally []int32

func (p *Problem) tally(seeds []int) tally {
	t := make(tally, p.Bits())
	for _, seed := range seeds {
		t.add(p.bits[seed], 1)
	}
	return t
}

func (t tally) add(bits []uint32, n int32) {
	for _, bit := range bits {
		t[bit] += n
	}
}

// gain returns how many of the bits no chosen seed sets.
func (t tally) gain(bits []uint32) (n int) {
	for _, bit := range bits {
		if t[bit] == 0 {
			n++
		}
	}
	return n
}

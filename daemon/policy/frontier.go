package policy

import (
	"math"
	"time"

	"github.com/dsssched/dsssched/shmproto/trace"
)

// frontier knows how much fuzzing each edge has had: the effort of all seeds that hit it.
// New edges lie next to those that have had little. Efforts are whole numbers, so they do
// not depend on the order of events. The zero value is ready for use.
type frontier struct {
	pages     []*edgePage // by edge / pageEdges
	usedPages int
	// rare lists, by seed, edges that may still be rare. An edge is on the lists of its first
	// holders only, which bounds the memory and the work by the edges and not by the seeds.
	rare [][]edgeRun
	runs int
	list []edgeRun // scratch
}

const (
	pageEdges = 512
	// An edge that more than common seeds hit is taken to be worn out.
	common = 64
	// untouched keeps the freshness of an edge that has had no effort finite.
	untouched = 30 * time.Millisecond
	// The edges of a function are numbered together, so those whose numbers differ by at most
	// vicinity are likely to be each other's branches.
	vicinity = 4
)

type edgePage struct {
	holders   [pageEdges]uint8 // stops at common + 1
	hitBeside [pageEdges]uint8 // how many edges in its vicinity have a holder
	efforts   [pageEdges]time.Duration
}

// An edgeRun is consecutive edges of one page.
type edgeRun struct{ first, count uint32 }

// add takes the next seed's trace, and reports whether it has an edge that no earlier one has.
func (f *frontier) add(words []uint32) (hasNewEdge bool) {
	list := f.list[:0]
	for i := f.skipCommon(words, 0); i < len(words); i = f.skipCommon(words, i+1) {
		edge := trace.Edge(words[i])
		if i > 0 && trace.Edge(words[i-1]) == edge { // no real trace has an edge twice
			continue
		}
		holders := &f.pageOf(edge).holders[edge%pageEdges]
		if *holders == 0 {
			hasNewEdge = true
			f.noteFirstHit(edge)
		}
		*holders++
		switch last := len(list) - 1; {
		case *holders > common:
		case last >= 0 && list[last].first+list[last].count == edge && edge%pageEdges != 0:
			list[last].count++
		default:
			list = append(list, edgeRun{edge, 1})
		}
	}
	f.list = list
	f.rare = append(f.rare, append([]edgeRun(nil), list...))
	f.runs += len(list)
	return hasNewEdge
}

func (f *frontier) noteFirstHit(edge uint32) {
	for other := edge - min(edge, vicinity); other <= edge+vicinity; other++ {
		if other != edge {
			f.pageOf(other).hitBeside[other%pageEdges]++
		}
	}
}

// skipCommon returns the index of the next word whose edge is not common. Most of a large
// program's trace is, so this loop calls nothing and stays in registers.
//
//go:noinline
func (f *frontier) skipCommon(words []uint32, from int) int {
	pages := f.pages
	for i, word := range words[from:] {
		page := int(trace.Edge(word) / pageEdges)
		if page >= len(pages) || pages[page] == nil || pages[page].holders[trace.Edge(word)%pageEdges] <= common {
			return from + i
		}
	}
	return len(words)
}

func (f *frontier) pageOf(edge uint32) *edgePage {
	page := int(edge / pageEdges)
	if missing := page + 1 - len(f.pages); missing > 0 {
		f.pages = append(f.pages, make([]*edgePage, missing)...)
	}
	if f.pages[page] == nil {
		f.pages[page] = new(edgePage)
		f.usedPages++
	}
	return f.pages[page]
}

// locate returns a run's page, and its bounds there.
func (f *frontier) locate(run edgeRun) (page *edgePage, from, to uint32) {
	from = run.first % pageEdges
	return f.pages[run.first/pageEdges], from, from + run.count
}

// charge adds a change in a seed's effort to its edges.
func (f *frontier) charge(id int, change time.Duration) {
	for _, run := range f.rare[id] {
		page, from, to := f.locate(run)
		for i := from; i < to; i++ {
			page.efforts[i] += change
		}
	}
}

// measure returns two sums over a seed's rare edges, with efforts in seconds. Freshness is the
// root of the sum of 1 / effort², so the least fuzzed edges decide it. Unreached is the sum of
// the unhit edges in each one's vicinity / effort. All common edges count as one, which that
// many seeds with the same effort share, and whose whole vicinity is unhit.
func (f *frontier) measure(id int, effort time.Duration) (freshness, unreached float64) {
	worn := 1 / (common * effort.Seconds())
	squares, unreached := worn*worn, 2*vicinity*worn
	stillRare := f.rare[id][:0]
	for _, run := range f.rare[id] {
		page, from, to := f.locate(run)
		anyRare := false
		for i := from; i < to; i++ {
			if page.holders[i] <= common {
				fresh := float64(time.Second) / float64(page.efforts[i]+untouched)
				squares += fresh * fresh
				unreached += fresh * float64(2*vicinity-page.hitBeside[i])
				anyRare = true
			}
		}
		if anyRare {
			stillRare = append(stillRare, run)
		}
	}
	f.rare[id] = stillRare
	return math.Sqrt(squares), unreached
}

func (f *frontier) bytes() int64 {
	const edge, seed, run = 10, 24, 8
	return int64(edge*pageEdges*f.usedPages + seed*cap(f.rare) + run*f.runs)
}

package coverage

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"
)

// A gate is a line whose branches were reached and never went some of their ways.
type gate struct {
	line     *line
	branches []*block
	ways     []*block
	input    *input
	behind   int // see frontier.rank
}

// A frontier is the border between the code that has run and the rest, at one moment.
type frontier struct {
	gates []*gate
	// isWay marks the blocks that lie right behind a gate. A walk from another gate does not enter them:
	// it would have to get past this one too.
	isWay []bool

	// Each walk has a number, with which it marks what it has seen. taken marks what has been credited to a gate.
	walks  int
	blocks []int
	lines  map[*line]int
}

const taken = -1

func (p *program) frontier() *frontier {
	f := &frontier{isWay: make([]bool, len(p.blocks)), blocks: make([]int, len(p.blocks)), lines: map[*line]int{}}
	gates := map[*line]*gate{}
	for _, b := range p.blocks {
		if b.input == nil || b.branch == nil || len(b.next) < 2 {
			continue
		}
		ways := slices.DeleteFunc(slices.Clone(b.next), (*block).isReached)
		if len(ways) == 0 {
			continue
		}
		g := gates[b.branch]
		if g == nil {
			g = &gate{line: b.branch}
			gates[b.branch] = g
			f.gates = append(f.gates, g)
		}
		g.branches, g.ways = append(g.branches, b), append(g.ways, ways...)
		for _, way := range ways {
			f.isWay[way.index] = true
		}
	}
	for _, g := range f.gates {
		f.narrow(g)
	}
	f.gates = slices.DeleteFunc(f.gates, func(g *gate) bool { return len(g.branches) == 0 })
	slices.SortFunc(f.gates, func(a, b *gate) int { return byPlace(a.line.place(), b.line.place()) })
	return f
}

// narrow keeps the branches that have a line behind them. A sanitizer's checks have none.
func (f *frontier) narrow(g *gate) {
	g.branches = slices.DeleteFunc(g.branches, func(b *block) bool { return len(f.walk(b.next, 1, false)) == 0 })
	for _, b := range g.branches {
		g.input = shorter(g.input, b.input)
	}
}

// walk returns the lines that have not run and to which some blocks lead through code that has
// not run, the nearest first. It ends once it has enough. With take, later walks pass over them.
func (f *frontier) walk(from []*block, enough int, take bool) (lines []*line) {
	f.walks++
	mark := f.walks
	if take {
		mark = taken
	}
	var queue []*block
	enter := func(blocks []*block, own bool) {
		for _, b := range blocks {
			seen := f.blocks[b.index] == mark || f.blocks[b.index] == taken
			if !seen && !b.isReached() && (own || !f.isWay[b.index]) {
				f.blocks[b.index] = mark
				queue = append(queue, b)
			}
		}
	}
	enter(from, true)
	for i := 0; i < len(queue) && len(lines) < enough; i++ {
		for _, m := range queue[i].mentions {
			if m.line.input != nil {
				continue
			}
			if seen := f.lines[m.line]; seen != mark && seen != taken {
				f.lines[m.line] = mark
				lines = append(lines, m.line)
			}
		}
		enter(queue[i].next, false)
		enter(queue[i].uses, false)
	}
	return lines
}

const all = 1 << 30

// rank returns the first blockers. Each is the gate with the most lines behind it that lie behind no
// earlier one, so a hundred ways into one error handler make one blocker. A gate's count can only
// fall as others are taken, so it is brought up to date only when the gate is in front.
func (m *Meter) rank(most int) []Blocker {
	if m.union != nil {
		return m.rankAbsorbed(most)
	}
	f := m.frontier()
	queue := gateQueue(slices.Clone(f.gates))
	for _, g := range queue {
		g.behind = len(f.walk(g.ways, all, false))
	}
	heap.Init(&queue)
	blockers := []Blocker{}
	for len(queue) > 0 && len(blockers) < most {
		g := queue[0]
		if now := len(f.walk(g.ways, all, false)); now < g.behind {
			g.behind = now
			heap.Fix(&queue, 0)
			continue
		}
		if heap.Pop(&queue); g.behind > 0 {
			blockers = append(blockers, m.describe(g, f.walk(g.ways, all, true)))
		}
	}
	return blockers
}

type gateQueue []*gate

func (q gateQueue) Len() int      { return len(q) }
func (q gateQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *gateQueue) Push(g any)   { *q = append(*q, g.(*gate)) }

func (q gateQueue) Less(i, j int) bool {
	if q[i].behind != q[j].behind {
		return q[i].behind > q[j].behind
	}
	return byPlace(q[i].line.place(), q[j].line.place()) < 0
}

func (q *gateQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

func (m *Meter) describe(g *gate, behind []*line) Blocker {
	const mostFunctions = 3
	sizes := map[*function]int{}
	for _, l := range behind {
		if !l.function.entered && m.counts(l.function) {
			sizes[l.function]++
		}
	}
	largest := slices.SortedFunc(maps.Keys(sizes), func(a, b *function) int {
		return cmp.Or(sizes[b]-sizes[a], byPlace(a.Place, b.Place))
	})
	blocker := Blocker{
		Place: g.line.place(), Source: m.sourceOf(g.line), Behind: len(behind),
		Next: behind[0].place(), Input: g.input.path,
	}
	for _, f := range largest[:min(len(largest), mostFunctions)] {
		blocker.Enters = append(blocker.Enters, f.Function)
	}
	return blocker
}

// nearest returns, for each line that has not run, the gate from which the way there is shortest.
func (f *frontier) nearest() map[*line]*gate {
	from := make([]*gate, len(f.blocks))
	var queue []*block
	enter := func(g *gate, blocks []*block) {
		for _, b := range blocks {
			if !b.isReached() && from[b.index] == nil {
				from[b.index] = g
				queue = append(queue, b)
			}
		}
	}
	for _, g := range f.gates {
		enter(g, g.ways)
	}
	gates := map[*line]*gate{}
	for i := 0; i < len(queue); i++ {
		b, g := queue[i], from[queue[i].index]
		for _, m := range b.mentions {
			if m.line.input == nil && gates[m.line] == nil {
				gates[m.line] = g
			}
		}
		enter(g, b.next)
		enter(g, b.uses)
	}
	return gates
}

// blockersOfLines returns a function that gives the blocker of a line, or nil if it has none.
func (m *Meter) blockersOfLines() func(*line) *Blocker {
	if m.union != nil {
		return m.absorbedBlocker
	}
	f := m.frontier()
	nearest := f.nearest()
	described := map[*gate]*Blocker{nil: nil}
	return func(l *line) *Blocker {
		g := nearest[l]
		if _, known := described[g]; !known {
			described[g] = new(m.describe(g, f.walk(g.ways, all, false)))
		}
		return described[g]
	}
}

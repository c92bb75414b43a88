package coverage

import (
	"slices"

	"github.com/dsssched/dsssched/clients/source"
)

// placeEdges gives each block the edges that lie in it.
func (m *Meter) placeEdges() {
	if m.sited == len(m.blocks) {
		return
	}
	for _, site := range m.edges.Sites() {
		module := m.modules[site.Module]
		if module == nil {
			continue
		}
		if i := source.BlockAt(module.Blocks, site.Address); i >= 0 {
			if b := &m.blocksOf[module][i]; b.index >= m.sited {
				b.edges = append(b.edges, site.Edge)
			}
		}
	}
	m.sited = len(m.blocks)
}

// isInstrumented reports whether edges tell what a run does. They do not if a file was compiled without them.
func (m *Meter) isInstrumented() bool {
	m.placeEdges()
	instrumented, branches := map[*file]bool{}, map[*file]bool{}
	for _, b := range m.blocks {
		if b.branch != nil && len(b.next) > 1 {
			branches[b.branch.file] = true
		}
		for _, mention := range b.mentions {
			if len(b.edges) > 0 {
				instrumented[mention.line.file] = true
			}
		}
	}
	for _, f := range m.files {
		// The few lines of a header, or of a harness, may be inlined into the middle of a block.
		if !instrumented[f] && isCompiled(f.name) && (f.hasOwnCode || branches[f]) {
			return false
		}
	}
	return m.edges != nil
}

// witnesses returns, by block, edges of which any shows that the block has run.
//
// The compiler gives no edge to a block whose run follows from those of others. So each edge that was
// hit also stands for the blocks through which every way to it leads, and those through which every way
// from it leads, up to the next that has an edge of its own. Only ways that some input has gone count.
func (m *Meter) witnesses() [][]uint32 {
	m.placeEdges()
	after, before := make([][]int, len(m.blocks)), make([][]int, len(m.blocks))
	for _, b := range m.blocks {
		for _, next := range b.next {
			if b.isReached() && next.isReached() {
				after[b.index] = append(after[b.index], next.index)
				before[next.index] = append(before[next.index], b.index)
			}
		}
	}
	isUnhit := func(edge uint32) bool { return len(m.inputsOf(edge)) == 0 }
	own := make([][]uint32, len(m.blocks))
	for i, b := range m.blocks {
		if b.isReached() {
			own[i] = slices.DeleteFunc(slices.Clone(b.edges), isUnhit)
		}
	}
	witnesses := slices.Clone(own)
	for _, parent := range [][]int{dominators(after, before), dominators(before, after)} {
		for i, edges := range own {
			if len(edges) == 0 {
				continue
			}
			for at := parent[i]; at != none && len(own[at]) == 0; at = parent[at] {
				witnesses[at] = append(witnesses[at], edges...)
			}
		}
	}
	return witnesses
}

const none = -1

// dominators returns the nearest node through which all ways to each node lead, or none. Ways begin
// at the nodes that have nothing before them. It is Cooper, Harvey and Kennedy's iteration.
func dominators(after, before [][]int) []int {
	order, rank := postorder(after, before)
	const unknown = -2
	parent := make([]int, len(after))
	for i := range parent {
		if parent[i] = none; rank[i] > 0 && len(before[i]) > 0 {
			parent[i] = unknown
		}
	}
	common := func(a, b int) int {
		for a != b && a != none && b != none {
			if rank[a] < rank[b] {
				a = parent[a]
			} else {
				b = parent[b]
			}
		}
		return min(a, b)
	}
	for changed := true; changed; {
		changed = false
		for _, node := range slices.Backward(order) {
			nearest := unknown
			for _, other := range before[node] {
				switch {
				case rank[other] == 0 || parent[other] == unknown:
				case nearest == unknown:
					nearest = other
				default:
					nearest = common(nearest, other)
				}
			}
			if nearest != unknown && nearest != parent[node] {
				parent[node], changed = nearest, true
			}
		}
	}
	return parent
}

// postorder also returns each node's place in the order, from 1, or 0 if no way leads to it.
func postorder(after, before [][]int) (order, rank []int) {
	rank = make([]int, len(after))
	var visit func(node int)
	visit = func(node int) {
		rank[node] = -1
		for _, next := range after[node] {
			if rank[next] == 0 {
				visit(next)
			}
		}
		order = append(order, node)
		rank[node] = len(order)
	}
	for node := range after {
		if len(before[node]) == 0 {
			visit(node)
		}
	}
	return order, rank
}

// edgesOfLines returns the ascending edges of which any shows that an input reaches a line.
func (m *Meter) edgesOfLines(witnesses [][]uint32) map[*line][]uint32 {
	edges := map[*line][]uint32{}
	for i, b := range m.blocks {
		for _, mention := range b.mentions {
			if len(witnesses[i]) > 0 && mention.line.input != nil {
				edges[mention.line] = append(edges[mention.line], witnesses[i]...)
			}
		}
	}
	for l, list := range edges {
		slices.Sort(list)
		edges[l] = slices.Compact(list)
	}
	return edges
}

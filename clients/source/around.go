package source

import "slices"

// A graph is the blocks of one function.
type graph struct {
	blocks  []Block
	before  [][]int // the predecessors of each block
	guarded []bool  // an edge's site lies in the block
}

// graphAt returns the function in which an edge lies, and the blocks that hold its sites there.
func (e *Edges) graphAt(edge uint32) (m *Module, g *graph, sites []int) {
	m, u := e.use(edge)
	if u.evidence <= neighbour {
		return nil, nil, nil
	}
	module := e.guards[edge].module
	function, _ := m.symbols.at(u.addresses[0])
	known, found := module.graphs.Load(function.low)
	if !found {
		known, _ = module.graphs.LoadOrStore(function.low, module.graphOf(function))
	}
	g = known.(*graph)
	for _, address := range u.addresses {
		if i := BlockAt(g.blocks, address); i >= 0 {
			sites = append(sites, i)
		}
	}
	return m, g, sites
}

func (g *guarded) graphOf(function span[*symbol]) *graph {
	blocks := splitAtTargets(g.cut(body{span: function}))
	result := &graph{blocks: blocks, before: make([][]int, len(blocks)), guarded: make([]bool, len(blocks))}
	for i, b := range blocks {
		for _, next := range result.after(b) {
			result.before[next] = append(result.before[next], i)
		}
	}
	g.scanFunction(g.code(function), function.low, func(guard uint64, _ evidence, at uint64) {
		isLoaded := g.holds(guard) && g.uses()[g.indexOf(guard)].evidence == loaded
		if i := BlockAt(blocks, at); i >= 0 && isLoaded {
			result.guarded[i] = true
		}
	})
	return result
}

func (g *graph) after(b Block) (next []int) {
	for _, address := range b.Next {
		if i := BlockAt(g.blocks, address); i >= 0 {
			next = append(next, i)
		}
	}
	return next
}

// Branches returns the places of the conditions that decide last whether an edge is hit. The edge
// at a function's entry has none.
func (e *Edges) Branches(edge uint32) (places []Frame) {
	m, g, queue := e.graphAt(edge)
	if _, u := e.use(edge); u.evidence == selected {
		place, _ := e.Place(edge)
		return appendPlace(nil, []Frame{place})
	}
	for i := 0; i < len(queue); i++ {
		for _, before := range g.before[queue[i]] {
			if b := g.blocks[before]; len(b.Next) > 1 {
				places = appendPlace(places, m.lastLine(b.High))
			} else if !slices.Contains(queue, before) {
				queue = append(queue, before)
			}
		}
	}
	return places
}

// Lines returns the places of the code from an edge up to the next edges, in the order of the way there.
func (e *Edges) Lines(edge uint32) (places []Frame) {
	const maxBlocks = 64
	m, g, queue := e.graphAt(edge)
	for i := 0; i < min(len(queue), maxBlocks); i++ {
		b := g.blocks[queue[i]]
		for instruction := range decode(m.read(b.Low, b.High-b.Low), b.Low) {
			frames, _ := m.Frames(instruction.address) // damaged debug information gives no place
			places = appendPlace(places, frames)
		}
		for _, next := range g.after(b) {
			if !g.guarded[next] && !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	return places
}

// appendPlace adds the user's frame, if it has a line that is not there yet.
func appendPlace(places, frames []Frame) []Frame {
	if len(frames) == 0 {
		return places
	}
	place := UserFrame(frames)
	same := func(f Frame) bool { return f.Line == place.Line && f.File == place.File }
	if place.Line == 0 || slices.ContainsFunc(places, same) {
		return places
	}
	return append(places, place)
}

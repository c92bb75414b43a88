package stack

import (
	"slices"

	"github.com/dsssched/dsssched/clients/source"
)

// A Way is one of the blocks that lead to a call which the optimiser has made out of several, as it
// does with two calls of abort in one function. The call's own line is then 0, or that of just one
// of them. The way that a run has entered last tells which it was.
type Way struct {
	Entry Address
	Place Address // an instruction with the line that belongs to this way
}

// Ways returns the ways that lead to a frame, or nil if it is no joined call. A frame that has a line
// can be one only if it is a trap, or a call that does not return.
func (s *Symbolizer) Ways(frame Frame, isTrap bool) []Way {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.places(frame)) == 0 || frame.Function != "" || s.modules[frame.Module].Module == nil {
		return nil
	}
	m := s.modules[frame.Module]
	ways, known := m.ways[frame.Offset]
	if !known {
		ways = m.findWays(frame.Address, isTrap)
		m.ways[frame.Offset] = ways
	}
	return ways
}

func (m *module) findWays(call Address, isTrap bool) (ways []Way) {
	g := graph{m, m.blocks()}
	i := source.BlockAt(g.blocks, call.Offset)
	if i < 0 {
		return nil
	}
	line := g.lineAt(call.Offset)
	entrances := g.aboveLineless(g.blocks[i], call.Offset, maxDepth)
	if len(entrances) == 0 && len(g.blocks[i].Next) == 0 && (isTrap || g.blocks[i].High == call.Offset+1) {
		entrances = g.entrances(g.blocks[i], maxDepth)
	}
	// GCC gives the call the line of one of them, which lies a little below that one's condition.
	const reach = 3
	ownWays := 0
	for _, b := range entrances {
		place := g.lastPlace(b, maxDepth)
		if from := g.lineAt(place); from == 0 || (from <= line && line <= from+reach) {
			place = call.Offset
			ownWays++
		}
		ways = append(ways, Way{Entry: Address{call.Module, b.Low}, Place: Address{call.Module, place}})
	}
	if len(ways) < 2 || ownWays == len(ways) || (line != 0 && ownWays == 0) {
		return nil
	}
	return ways
}

// maxDepth bounds the walks against the flow of control, which may go in circles.
const maxDepth = 6

type graph struct {
	module *module
	blocks []source.Block
}

func (g graph) before(b source.Block) (blocks []source.Block) {
	for _, other := range g.blocks {
		if slices.Contains(other.Next, b.Low) {
			blocks = append(blocks, other)
		}
	}
	return blocks
}

// entrances returns the blocks that lead into the straight code which ends with b.
func (g graph) entrances(b source.Block, depth int) (blocks []source.Block) {
	before := g.before(b)
	if len(before) == 1 && len(before[0].Next) == 1 && depth > 0 {
		return g.entrances(before[0], depth-1)
	}
	return before
}

// aboveLineless returns the blocks that lead into code without lines which ends at an address of b,
// if they differ in their lines. A sanitizer's check is part of such code.
func (g graph) aboveLineless(b source.Block, end uint64, depth int) []source.Block {
	if g.lastPlace(source.Block{Low: b.Low, High: end + 1}, 0) != 0 {
		return nil
	}
	before := g.before(b)
	if len(before) == 1 && depth > 0 {
		return g.aboveLineless(before[0], before[0].High-1, depth-1)
	}
	lines := map[int]bool{}
	for _, other := range before {
		lines[g.lineAt(g.lastPlace(other, maxDepth))] = true
	}
	delete(lines, 0)
	if len(lines) < 2 {
		return nil
	}
	return before
}

// lastPlace returns the last address with a line on the only way to a block's end, or 0.
func (g graph) lastPlace(b source.Block, depth int) uint64 {
	for address := b.High - 1; address >= b.Low; address-- {
		if g.lineAt(address) != 0 {
			return address
		}
	}
	if before := g.before(b); len(before) == 1 && depth > 0 {
		return g.lastPlace(before[0], depth-1)
	}
	return 0
}

func (g graph) lineAt(address uint64) int {
	frames, _ := g.module.Frames(address) // damaged debug information gives no line
	if len(frames) == 0 {
		return 0
	}
	return source.UserFrame(frames).Line
}

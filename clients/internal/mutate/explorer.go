package mutate

import (
	"bytes"
	"container/heap"
	"math"
	"time"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	// A part is one entry of the queue in partShare, within these bounds.
	partShare, smallestPart, largestPart = 32, 2, 100
	// explorerBytes is how much its stones may hold. The part may take a quarter.
	explorerBytes = 32 << 20
	// The first explorer gives up after so many mutants without an edge that is new to it. Each later
	// one waits for half as many more, so that an old campaign has explorers that go deep.
	firstPatience = 200_000
	// A mutant that takes slowTimes as long as the average is not kept. It may have been stopped.
	slowTimes = 25
	// runFloor is added to every run, for what it costs the fuzzer.
	runFloor                 = 30 * time.Microsecond
	firstRound, longestRound = 15 * time.Millisecond, time.Second
	stonePartners            = 8
	pioneerFactor            = 64
)

// An Explorer fuzzes a small part of a stalled fuzzer's queue as if that were all, with a cleared map
// and a Mutator that knows nothing. It reaches the fuzzer's edges again by other inputs, and some of
// those lead further. What it keeps are stepping stones, which only it sees. The fuzzer runs its
// mutants, and judges them like any other.
//
// A caller runs random entries for as long as NeedsSeed. Then it repeats Advance, Mutate and Judge
// until IsSpent.
type Explorer struct {
	*Mutator
	terrain terrain
	stones  []stone
	order   order
	size    int // of the stones' inputs, as they came

	seedsWanted     int
	patience, quiet int // in mutants
	runs            int
	spent           time.Duration

	round round
}

// A stone is an input that has shown the Explorer something new.
type stone struct {
	input  []byte
	parent int // itself, for a seed
	footprint
	runTime    time.Duration
	runs       int           // of its mutants
	spent      time.Duration // on them
	reviewedIn int           // the number of a round
}

// A round is a stone's turn.
type round struct {
	number       int // counted from 1
	stone        int
	limit, spent time.Duration
	steps        int
	donor        []byte
	// shorter is a mutant that has all the stone's news, and takes its place at the end. It
	// stands in for trimming, and costs no execution.
	shorter []byte
}

// NewExplorer takes over a new Mutator. The fuzzer has so many entries queued, and has had so
// many explorers earlier.
func NewExplorer(m *Mutator, mapSize, queued, earlier int) *Explorer {
	return &Explorer{
		Mutator:     m,
		terrain:     newTerrain(mapSize),
		seedsWanted: min(max(queued/partShare, smallestPart), largestPart),
		patience:    firstPatience * (2 + earlier) / 2,
	}
}

// NeedsSeed reports whether the part is still short of an entry.
func (x *Explorer) NeedsSeed() bool { return x.seedsWanted > 0 && x.size < explorerBytes/4 }

// AddSeed takes an entry, and the hit counts of a run on it. They are nil if the run has failed.
func (x *Explorer) AddSeed(input, counts []byte, took time.Duration) {
	x.seedsWanted--
	x.runs++
	x.spent += took + runFloor
	if counts != nil && len(input) > 0 && asm.NewBits(counts, x.terrain.unseen) {
		x.keep(input, len(x.stones), counts, took)
	}
}

// IsSpent reports whether it has stalled in its turn, or has no more room.
func (x *Explorer) IsSpent() bool {
	return !x.NeedsSeed() && (len(x.stones) == 0 || x.quiet >= x.patience || x.size >= explorerBytes)
}

func (x *Explorer) keep(input []byte, parent int, counts []byte, took time.Duration) {
	x.size += len(input)
	heap.Push(&x.order, ranked{math.Inf(1), len(x.stones)})
	x.stones = append(x.stones, stone{
		input: bytes.Clone(input), parent: parent, footprint: x.terrain.add(trace.FromCounts(counts)), runTime: took,
	})
}

// Advance aims at the most promising stone if the round is over, and reports whether it was.
func (x *Explorer) Advance() bool {
	if x.round.spent < x.round.limit {
		return false
	}
	last := &x.stones[x.round.stone]
	x.terrain.charge(last.rare, x.round.spent)
	if x.round.shorter != nil {
		last.input = x.round.shorter
	}

	number := x.round.number + 1
	for top := &x.order[0]; x.stones[top.stone].reviewedIn != number; {
		x.stones[top.stone].reviewedIn = number
		top.promise = x.promise(top.stone)
		heap.Fix(&x.order, 0)
	}
	best := x.order[0].stone
	s := &x.stones[best]
	x.round = round{number: number, stone: best, limit: min(firstRound+s.spent/2, longestRound)}

	var partners []Input
	for i, other := 0, s.parent; i < stonePartners; i, other = i+1, x.below(len(x.stones)) {
		if other != best {
			partners = append(partners, Input{other, x.stones[other].input})
		}
	}
	x.Aim(Input{best, s.input}, partners)
	return true
}

// promise is about the fifth power of the daemon's. With whole powers it is the same number in C.
func (x *Explorer) promise(index int) float64 {
	s := &x.stones[index]
	squaredFreshness, unreached := x.terrain.measure(s.rare, s.spent)
	spent, runTime := float64(firstRound+s.spent), float64(runFloor+s.runTime)
	if s.runs > 0 {
		runTime = float64(s.spent) / float64(s.runs)
	}
	promise := unreached * unreached * unreached * squaredFreshness /
		(spent * spent * spent * spent * runTime * runTime * float64(len(s.input)))
	if s.hasNewEdge && s.parent != index {
		return pioneerFactor * promise
	}
	return promise
}

// Donor returns the stone to cross the next mutant with.
func (x *Explorer) Donor() []byte {
	if x.round.steps%StepsPerDonor == 0 {
		x.DrawDonor(false)
		x.round.donor = x.stones[x.below(len(x.stones))].input
	}
	x.round.steps++
	return x.round.donor
}

// Judge takes the hit counts of the latest mutant's run. They are nil if the run has failed.
func (x *Explorer) Judge(counts []byte, took time.Duration) {
	isSlow := took > slowTimes*x.spent/time.Duration(x.runs)
	parent, cost := &x.stones[x.round.stone], took+runFloor
	parent.runs++
	parent.spent += cost
	x.runs++
	x.spent += cost
	x.round.spent += cost
	x.quiet++
	x.NoteRun(took)

	shortest := parent.input
	if x.round.shorter != nil {
		shortest = x.round.shorter
	}
	switch {
	case counts == nil || isSlow:
	case asm.NewBits(counts, x.terrain.unseen):
		find := len(x.stones)
		x.keep(x.data, x.round.stone, counts, took)
		x.NoteFind(find, x.stones[find].hasNewEdge)
		if x.stones[find].hasNewEdge {
			x.quiet = 0
		}
	case len(x.data) < len(shortest) && parent.isKeptBy(counts):
		x.round.shorter = bytes.Clone(x.data)
	}
}

// order is a heap of the stones. A promise falls as others are fuzzed, so one that is stale does no
// harm below the top.
type order []ranked

type ranked struct {
	promise float64
	stone   int
}

func (o *order) Len() int      { return len(*o) }
func (o *order) Swap(a, b int) { (*o)[a], (*o)[b] = (*o)[b], (*o)[a] }
func (o *order) Push(r any)    { *o = append(*o, r.(ranked)) }
func (o *order) Pop() any      { panic("no stone leaves the order") }

func (o *order) Less(i, j int) bool {
	a, b := (*o)[i], (*o)[j]
	return a.promise > b.promise || (a.promise == b.promise && a.stone < b.stone)
}

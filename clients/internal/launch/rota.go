package launch

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	// fading is the power by which early finds lose their weight: those at half of a harness's
	// time count an eighth. So what any start finds in its first moments is soon forgotten.
	fading = 3
	// hope is the edges with which a harness is credited although it finds none.
	hope = 0.5
	// revisitEvery is how often a turn is a short one for the harness that has waited longest.
	revisitEvery = 6
	// rebuiltAge is the most that the time before a rebuild counts, since new code may have much to find.
	rebuiltAge = time.Minute

	// A turn grows with a harness's time, and is long enough to be worth its fuzzers' start.
	briefestTurn, usualTurn, longestTurn = 500 * time.Millisecond, 4 * time.Second, 2 * time.Minute
	startsPerTurn                        = 10
)

// A rota decides which harness is fuzzed next, and for how long. It reads no clock, and any
// goroutine may use it.
type rota struct {
	// share is what each harness would have of the run's time if all had the same, or 0 if it has no end.
	share time.Duration

	mu     sync.Mutex
	rows   []status.Harness
	choice int // counts the turns for which the promise could decide
}

// promise estimates, up to a common factor, how many new edges a harness's next second will find.
// As with a seed under `auto`, it rises with the finds and falls with the time spent.
func promise(h *status.Harness) float64 { return (h.RecentEdges + hope) / (h.TotalSeconds + 1) }

// credit adds some fuzzing to a harness's history, and the edges that it had at the end of that.
func credit(h *status.Harness, spent time.Duration, edges int, now time.Time) {
	before := h.TotalSeconds
	h.Seconds += spent.Seconds()
	h.TotalSeconds += spent.Seconds()
	if h.TotalSeconds > 0 {
		weight := func(at float64) float64 { return math.Pow(at/h.TotalSeconds, fading) }
		h.RecentEdges = h.RecentEdges*weight(before) + float64(max(edges-h.Edges, 0))*weight((before+h.TotalSeconds)/2)
	}
	if edges > h.Edges {
		h.Edges, h.LastEdge = edges, now
	}
}

// inherit takes up the history that an earlier run has left.
func inherit(h *status.Harness, old status.Harness) {
	h.Edges, h.LastEdge, h.LastTurn = old.Edges, old.LastEdge, old.LastTurn
	h.TotalSeconds, h.RecentEdges = max(old.TotalSeconds, 0), max(old.RecentEdges, 0)
	if h.Build != "" && h.Build != old.Build {
		h.Edges, h.TotalSeconds = 0, min(h.TotalSeconds, rebuiltAge.Seconds())
	}
}

// next marks a harness as fuzzing and returns its index, or -1 if none is free.
//
// Each first gets one short turn. After that the highest promise wins, but for the revisits. If
// some harnesses are at a change, the others get only revisits.
func (r *rota) next(now time.Time) (index int, isBrief bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	var free []int
	for i, h := range r.rows {
		if isFree(h) {
			free = append(free, i)
		}
	}
	if len(free) == 0 {
		return -1, false
	}
	slices.SortStableFunc(free, func(a, b int) int { return r.rows[a].LastTurn.Compare(r.rows[b].LastTurn) })
	wanted := slices.DeleteFunc(slices.Clone(free), func(i int) bool { return !r.rows[i].AtChange })
	if len(wanted) == 0 {
		wanted = free
	}
	if first := slices.IndexFunc(wanted, func(i int) bool { return r.rows[i].Turns == 0 }); first >= 0 {
		index, isBrief = wanted[first], true
	} else if r.choice++; r.choice%revisitEvery == 0 && len(free) > 1 {
		index, isBrief = free[0], true
	} else {
		index = slices.MaxFunc(wanted, func(a, b int) int { return cmp.Compare(promise(&r.rows[a]), promise(&r.rows[b])) })
	}
	h := &r.rows[index]
	h.State, h.LastTurn = status.HarnessFuzzing, now
	h.Turns++
	return index, isBrief
}

// extends reports whether a harness would get the next turn too, and if so gives it that. Its fuzzers
// then need not start again.
func (r *rota) extends(index int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	own := &r.rows[index]
	isAhead := func(h status.Harness) bool {
		isRival := h.AtChange && !own.AtChange || h.AtChange == own.AtChange && (h.Turns == 0 || promise(&h) > promise(own))
		return isFree(h) && isRival
	}
	if (r.choice+1)%revisitEvery == 0 || slices.ContainsFunc(r.rows, isAhead) {
		return false
	}
	r.choice++
	own.Turns++
	return true
}

func isFree(h status.Harness) bool {
	return h.State == status.HarnessWaiting || h.State == status.HarnessPaused
}

// length returns how long a turn lasts, once its fuzzers have taken so long to start.
func (r *rota) length(index int, isBrief bool, start time.Duration) time.Duration {
	length := usualTurn
	if !isBrief {
		total := time.Duration(r.row(index).TotalSeconds * float64(time.Second))
		length = min(max(total/2, usualTurn), longestTurn)
	}
	length = max(length, startsPerTurn*start)
	switch {
	case r.share == 0:
		return length
	case isBrief: // so that all have had one when a third of the time is gone
		return min(length, max(r.share/3, start, briefestTurn))
	}
	return min(length, max(r.share/2, usualTurn, start))
}

func (r *rota) change(index int, do func(*status.Harness)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do(&r.rows[index])
}

func (r *rota) row(index int) (row status.Harness) {
	r.change(index, func(h *status.Harness) { row = *h })
	return row
}

func (r *rota) all() []status.Harness {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.rows)
}

// lanesFor returns how many harnesses are fuzzed at once. Each gets an equal part of the jobs, and at
// least half of the harnesses wait, or else there would be nothing to choose.
func lanesFor(harnesses, jobs int) int {
	lanes := max(min(harnesses/2, jobs), 1)
	for jobs%lanes != 0 {
		lanes--
	}
	return lanes
}

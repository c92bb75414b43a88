// Package rota decides which of several harnesses is fuzzed next, and for how long.
//
// The edges in all are the most when every harness's last second was as fruitful as any other's.
// So a turn goes to the harness whose next second promises the most.
package rota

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

	briefestTurn, briefTurn, longestTurn = 500 * time.Millisecond, 2 * time.Second, time.Minute
	// growth is the part of a harness's time so far that its next turn lasts.
	growth = 0.25
	// A turn is at least so many times as long as it took to get its fuzzers going.
	overheadsPerTurn = 10
)

// A Rota has a row for each harness. It reads no clock, and any goroutine may use it.
type Rota struct {
	share time.Duration

	mu     sync.Mutex
	rows   []status.Harness
	choice int // counts the turns for which the promise could decide
}

// New returns a rota in which all wait. The share is what each would have of the run's time if all had
// the same, or 0 if the run has no end.
func New(names []string, share time.Duration) *Rota {
	r := &Rota{share: share}
	for _, name := range names {
		r.rows = append(r.rows, status.Harness{Name: name, State: status.HarnessWaiting})
	}
	return r
}

// promise estimates, up to a common factor, how many new edges a harness's next second will find.
// As with a seed under `auto`, it rises with the finds and falls with the time spent.
func promise(h *status.Harness) float64 { return (h.RecentEdges + hope) / (h.TotalSeconds + 1) }

// Compare is positive if a would get a turn before b.
func Compare(a, b *status.Harness) int {
	switch {
	case a.AtChange == b.AtChange:
		return cmp.Compare(promise(a), promise(b))
	case a.AtChange:
		return 1
	}
	return -1
}

// Credit adds some fuzzing to a harness's history, and the edges that it had at the end of that.
func Credit(h *status.Harness, spent time.Duration, edges int, now time.Time) {
	before := h.TotalSeconds
	h.Seconds += spent.Seconds()
	h.TotalSeconds += spent.Seconds()
	if h.TotalSeconds > 0 {
		weight := func(at float64) float64 { return math.Pow(at/h.TotalSeconds, fading) }
		found := float64(max(edges-h.Edges, 0))
		h.RecentEdges = h.RecentEdges*weight(before) + found*weight((before+h.TotalSeconds)/2)
	}
	if edges > h.Edges {
		h.Edges, h.LastEdge = edges, now
	}
}

// Inherit takes up the history that an earlier run has left.
func Inherit(h *status.Harness, old status.Harness) {
	h.Edges, h.LastEdge, h.LastTurn = old.Edges, old.LastEdge, old.LastTurn
	h.TotalSeconds, h.RecentEdges = max(old.TotalSeconds, 0), max(old.RecentEdges, 0)
	if h.Build != "" && h.Build != old.Build {
		h.Edges, h.TotalSeconds = 0, min(h.TotalSeconds, rebuiltAge.Seconds())
	}
}

// Next marks a harness as fuzzing and returns its index, or -1 if none is free.
//
// Each first gets one short turn. After that the highest promise wins, but for the revisits. If
// some harnesses are at a change, the others get only revisits.
func (r *Rota) Next(now time.Time) (index int, isBrief bool) {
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
		index = slices.MaxFunc(wanted, func(a, b int) int { return Compare(&r.rows[a], &r.rows[b]) })
	}
	h := &r.rows[index]
	h.State, h.LastTurn = status.HarnessFuzzing, now
	h.Turns++
	return index, isBrief
}

func isFree(h status.Harness) bool {
	return h.State == status.HarnessWaiting || h.State == status.HarnessPaused
}

// Length returns how long a turn lasts, if so much time was lost in getting to it.
func (r *Rota) Length(index int, isBrief bool, overhead time.Duration) time.Duration {
	length := max(briefTurn, overheadsPerTurn*overhead)
	if !isBrief {
		grown := time.Duration(growth * r.Row(index).TotalSeconds * float64(time.Second))
		length = max(length, min(grown, longestTurn))
	}
	switch {
	case r.share == 0:
		return length
	case isBrief: // so that all have had one when a third of the time is gone
		return min(length, max(r.share/3, overhead, briefestTurn))
	}
	return min(length, max(r.share/2, briefTurn, overhead))
}

// Change lets do alter a row.
func (r *Rota) Change(index int, do func(*status.Harness)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do(&r.rows[index])
}

// Row returns a copy of one.
func (r *Rota) Row(index int) (row status.Harness) {
	r.Change(index, func(h *status.Harness) { row = *h })
	return row
}

// All returns a copy of the rows.
func (r *Rota) All() []status.Harness {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.rows)
}

// Lanes returns how many harnesses are fuzzed at once. Each gets an equal part of the jobs, and at
// least half of the harnesses wait, or else there would be nothing to choose.
func Lanes(harnesses, jobs int) int {
	lanes := max(min(harnesses/2, jobs), 1)
	for jobs%lanes != 0 {
		lanes--
	}
	return lanes
}

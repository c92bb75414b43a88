package corpus

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/policy"
)

// An effort says how hard settle looks for edges that a run can miss.
type effort struct {
	// everyInput runs each input again, even if a sample shows no instability.
	everyInput bool
	// An unstable target gets passes over all the inputs until so many in a row have shown no new edge,
	quietPasses int
	// and until each input has had enoughRuns, or this much time has passed.
	patience time.Duration
}

var (
	toDescribe = effort{quietPasses: 1, patience: time.Second}
	toLeaveOut = effort{quietPasses: 3, patience: 15 * time.Second}
	toRemove   = effort{quietPasses: 3, patience: 15 * time.Second, everyInput: true}
)

const (
	// enoughRuns miss an edge that half of an input's runs take once in 16 million times.
	enoughRuns = 24
	maxPasses  = 40
	// A pass that would take less than passTime runs each input up to maxRepeats times.
	passTime   = 500 * time.Millisecond
	maxRepeats = 8
)

// settle runs the files that are wanted again, to learn for each input and edge whether every run takes it.
// It brings all the files up to date, also if it fails.
func (t *Tracer) settle(ctx context.Context, files []File, e effort, wanted func(*File) bool) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// How far a hang gets is up to the clock.
	eligible := func(f *File) bool { return f.Err == nil && f.Outcome != forkserver.TimedOut && wanted(f) }
	inputs := distinct(filter(files, eligible))
	defer t.refresh(files)

	sample := inputs
	if !e.everyInput && totalTime(inputs) > passTime {
		sample = witnesses(inputs, policy.Classes)
	}
	err := t.run(ctx, repeated(sample, passTime))
	t.refresh(inputs)
	if err != nil || !slices.ContainsFunc(inputs, func(f File) bool { return !f.isSteady() }) {
		return err
	}

	started, edges := time.Now(), edgesOf(inputs).size
	for pass, quiet := 0, 0; pass < maxPasses; pass++ {
		lacksRuns := slices.ContainsFunc(inputs, func(f File) bool { return f.runs < enoughRuns && !f.erratic })
		if quiet >= e.quietPasses && (!lacksRuns || time.Since(started) > e.patience) {
			break
		}
		if err := t.run(ctx, repeated(inputs, passTime)); err != nil {
			return err
		}
		t.refresh(inputs)
		quiet++
		if now := edgesOf(inputs).size; now > edges {
			edges, quiet = now, 0
		}
	}
	return nil
}

// keepTheirEdges runs the files again, briefly, and reports whether each run of each has taken the same edges.
func (t *Tracer) keepTheirEdges(ctx context.Context, files []File) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := t.run(ctx, repeated(files, passTime/5))
	t.refresh(files)
	return err == nil && !slices.ContainsFunc(files, func(f File) bool { return len(f.Sometimes) > 0 || f.erratic })
}

func (t *Tracer) refresh(files []File) {
	for i := range files {
		if f := &files[i]; f.Err == nil {
			f.Run = t.runs[f.Digest]
		}
	}
}

func totalTime(files []File) (total time.Duration) {
	for i := range files {
		total += files[i].Time
	}
	return total
}

// repeated returns the files as often as they can be run in some time, and at least once.
func repeated(files []File, budget time.Duration) []File {
	return slices.Repeat(files, int(min(max(budget/max(totalTime(files), 1), 1), maxRepeats)))
}

// witnesses returns files that between them have every edge, or every (edge, class) pair, of all.
// Looking at long traces first keeps them few.
func witnesses(files []File, bits policy.Bits) []File {
	order := make([]int, len(files))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(len(files[b].Trace)-len(files[a].Trace), a-b) })
	var seen set
	return pick(files, filter(order, func(i *int) bool { return seen.add(bits.Positions(files[*i].Trace)) }))
}

// unstableEdges returns the edges on which the runs of any one of the files differed, in ascending order.
func unstableEdges(files []File) []uint32 {
	var (
		seen  set
		edges []uint32
	)
	for i := range files {
		if own := files[i].unstable(); seen.add(own) {
			edges = union(edges, own)
		}
	}
	return edges
}

package main

import (
	"context"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/afl"
)

// resultFormat changes whenever saved results must be measured again.
const resultFormat = 3

// A method is how a saved measurement was taken. One that was taken otherwise is taken again.
type method struct {
	Format    int
	TriagedOn string
}

func (t target) method() method { return method{resultFormat, t.triageCommand()[0]} }

// A start is what a target's starting corpus holds, reaches and shows.
type start struct {
	method
	Inputs int
	Edges  map[uint32]bool
	Bugs   []sighting
}

// A result is what one trial achieved, over all of its fuzzers.
type result struct {
	method
	Edges int // that the queue reaches on replay
	// NewEdgeTimes has, for each of those that the starting corpus does not reach, the
	// second at which it was first reached, in ascending order.
	NewEdgeTimes   []float64
	ExecsPerSecond float64
	Crashes        int        // as the fuzzer counts them
	Bugs           []sighting // but for those of the starting corpus
	Steering       *steering  // nil without a daemon
}

// started is false if the trial ended before any fuzzer had written its statistics.
func (r result) started() bool { return r.Edges > 0 }

func (r result) newEdgesAt(second float64) int {
	return sort.Search(len(r.NewEdgeTimes), func(i int) bool { return r.NewEdgeTimes[i] > second })
}

// measureStart replays the starting corpus once, so that all trials share one meaning of "new".
func (e *experiment) measureStart(ctx context.Context, t target) (s start, err error) {
	file := filepath.Join(e.folder, t.name, "start.json")
	if readJSON(file, &s) == nil && s.method == t.method() {
		return s, nil
	}
	inputs, err := listInputs(e.startingCorpus(t))
	if err != nil {
		return s, err
	}
	s = start{method: t.method(), Inputs: len(inputs), Edges: map[uint32]bool{}}
	if err := t.replay(ctx, inputs, func(_ int, edge uint32) { s.Edges[edge] = true }); err != nil {
		return s, err
	}
	seeds := make([]find, len(inputs))
	for i, input := range inputs {
		seeds[i].path = input
	}
	suspects, err := t.suspects(ctx, seeds)
	if err != nil {
		return s, err
	}
	shown, err := e.sightings(ctx, t, suspects)
	if err != nil {
		return s, err
	}
	s.Bugs = shown[0]
	return s, writeJSON(file, s)
}

// measureTrials returns the results of complete trials on one target. Each is measured once.
func (e *experiment) measureTrials(ctx context.Context, t target, from start, trials []trial) ([]result, error) {
	results := make([]result, len(trials))
	failures := make([][]find, len(trials))
	var measured []int
	group, replaying := errgroup.WithContext(ctx)
	group.SetLimit(len(e.cpus))
	for i, one := range trials {
		if readJSON(one.resultFile(), &results[i]) == nil && results[i].method == t.method() {
			continue
		}
		measured = append(measured, i)
		group.Go(func() (err error) {
			results[i], failures[i], err = one.measure(replaying, from)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	shown, err := e.sightings(ctx, t, failures...)
	if err != nil {
		return nil, err
	}
	for _, i := range measured {
		results[i].Bugs = slices.DeleteFunc(shown[i], func(s sighting) bool {
			_, old := sightingOf(from.Bugs, s.ID)
			return old
		})
		if err := writeJSON(trials[i].resultFile(), results[i]); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (t trial) resultFile() string { return filepath.Join(t.folder, "result.json") }

// measure returns a trial's result without its bugs, and the inputs that may show one.
func (t trial) measure(ctx context.Context, from start) (r result, failures []find, err error) {
	var done completion
	if err := readJSON(t.completionFile(), &done); err != nil {
		return r, nil, err
	}
	r = result{method: t.target.method(), Steering: done.Steering}
	if t.arm.steered() && r.Steering == nil {
		r.Steering = &steering{Failure: "the trial has no record of it"}
	}
	var queue, crashes []afl.Entry
	for _, fuzzer := range startedFuzzers(t.out()) {
		stats, _ := fuzzer.Stats() // unreadable ones count nothing
		r.ExecsPerSecond += float64(stats.Int("execs_done")) / t.length.Seconds()
		for kind, all := range map[afl.Kind]*[]afl.Entry{afl.Queue: &queue, afl.Crashes: &crashes} {
			entries, err := fuzzer.Entries(kind)
			if err != nil {
				return r, nil, err
			}
			*all = append(*all, entries...)
		}
	}
	r.Crashes = len(crashes)
	if r.Edges, r.NewEdgeTimes, err = t.coverage(ctx, from, queue, done.Started); err != nil {
		return r, nil, err
	}
	// The seeds were screened with the start.
	queue = slices.DeleteFunc(queue, func(entry afl.Entry) bool { return entry.Original != "" })
	finds := t.finds(crashes, done.Started)
	for i := range finds {
		finds[i].crashed = true
	}
	failures, err = t.target.suspects(ctx, append(finds, t.finds(queue, done.Started)...))
	return r, failures, err
}

// finds prefers the time in an entry's name to its file's, which trimming changes.
func (t trial) finds(entries []afl.Entry, started time.Time) (finds []find) {
	for _, entry := range entries {
		after := entry.Time
		if !entry.Timed {
			after = max(entry.Found(nil).Sub(started), 0)
		}
		finds = append(finds, find{path: entry.Path, second: min(after, t.length).Seconds()})
	}
	return finds
}

func (t trial) coverage(
	ctx context.Context, from start, queue []afl.Entry, started time.Time,
) (edges int, newEdgeTimes []float64, err error) {
	finds := t.finds(queue, started)
	paths := make([]string, len(queue))
	for i, entry := range queue {
		paths[i] = entry.Path
	}
	firstReached := map[uint32]float64{}
	// In a target that keeps state, a seed may reach other edges in the order of the queue.
	// Those are no finds either.
	bySeed := map[uint32]bool{}
	err = t.target.replay(ctx, paths, func(i int, edge uint32) {
		if earlier, known := firstReached[edge]; !known || finds[i].second < earlier {
			firstReached[edge] = finds[i].second
		}
		if queue[i].Original != "" {
			bySeed[edge] = true
		}
	})
	for edge, second := range firstReached {
		if !from.Edges[edge] && !bySeed[edge] {
			newEdgeTimes = append(newEdgeTimes, second)
		}
	}
	slices.Sort(newEdgeTimes)
	return len(firstReached), newEdgeTimes, err
}

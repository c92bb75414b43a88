package main

import (
	"context"
	"path/filepath"
	"slices"
	"sort"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
)

// resultFormat changes whenever saved results must be measured again.
const resultFormat = 2

// A result is what one trial achieved, over all of its fuzzers.
type result struct {
	Format int
	Edges  int // that the queue reaches on replay
	// NewEdgeTimes has, for each of those that the starting corpus does not reach, the
	// second at which it was first reached, in ascending order.
	NewEdgeTimes   []float64
	ExecsPerSecond float64
	Crashes        int // as the fuzzer counts them
	Bugs           int
	TriagedOn      string
	Steering       *steering // nil without a daemon
}

// started is false if the trial ended before any fuzzer had written its statistics.
func (r result) started() bool { return r.Edges > 0 }

func (r result) newEdgesAt(second float64) int {
	return sort.Search(len(r.NewEdgeTimes), func(i int) bool { return r.NewEdgeTimes[i] > second })
}

// A start is what a target's starting corpus holds and reaches.
type start struct {
	Inputs int
	Edges  map[string]bool
}

// measureStart replays the starting corpus once, so that all trials share one meaning of "new".
func (e *experiment) measureStart(ctx context.Context, t target) (s start, err error) {
	file := filepath.Join(e.folder, t.name, "start.json")
	if readJSON(file, &s) == nil {
		return s, nil
	}
	corpus := e.startingCorpus(t)
	inputs, err := listInputs(corpus)
	if err != nil {
		return s, err
	}
	s = start{Inputs: len(inputs), Edges: map[string]bool{}}
	if err := t.replay(ctx, corpus, inputs, func(_ int, edge string) { s.Edges[edge] = true }); err != nil {
		return s, err
	}
	return s, writeJSON(file, s)
}

// measure replays a complete trial, once.
func (t trial) measure(ctx context.Context, from start) (r result, err error) {
	file := filepath.Join(t.folder, "result.json")
	if readJSON(file, &r) == nil && r.Format == resultFormat && r.TriagedOn == t.target.triageBuild() {
		return r, nil
	}
	var done completion
	if err := readJSON(t.completionFile(), &done); err != nil {
		return r, err
	}
	r = result{Format: resultFormat, TriagedOn: t.target.triageBuild(), Steering: done.Steering}
	if t.arm.steered() && r.Steering == nil {
		r.Steering = &steering{Failure: "the trial has no record of it"}
	}
	var crashes []string
	for _, fuzzer := range startedFuzzers(t.out()) {
		stats, _ := fuzzer.Stats() // unreadable ones count nothing
		r.ExecsPerSecond += float64(stats.Int("execs_done")) / t.length.Seconds()
		saved, err := fuzzer.Entries(afl.Crashes)
		if err != nil {
			return r, err
		}
		crashes = append(crashes, pathsOf(saved)...)
	}
	r.Crashes = len(crashes)
	if r.Edges, r.NewEdgeTimes, err = t.coverage(ctx, from, done.Started); err != nil {
		return r, err
	}
	if r.Bugs, err = t.target.countBugs(ctx, crashes); err != nil {
		return r, err
	}
	return r, writeJSON(file, r)
}

func pathsOf(entries []afl.Entry) (paths []string) {
	for _, entry := range entries {
		paths = append(paths, entry.Path)
	}
	return paths
}

func (t trial) coverage(ctx context.Context, from start, started time.Time) (edges int, newEdgeTimes []float64, err error) {
	firstReached := map[string]float64{}
	// In a target that keeps state, a seed may reach other edges in the order of the queue.
	// Those are no finds either.
	bySeed := map[string]bool{}
	for _, fuzzer := range startedFuzzers(t.out()) {
		queue, err := fuzzer.Entries(afl.Queue)
		if err != nil {
			return 0, nil, err
		}
		seconds := make([]float64, len(queue))
		for i, entry := range queue {
			seconds[i] = min(foundAfter(entry, started), t.length).Seconds()
		}
		folder := filepath.Join(fuzzer.Folder, string(afl.Queue))
		err = t.target.replay(ctx, folder, pathsOf(queue), func(i int, edge string) {
			if earlier, known := firstReached[edge]; !known || seconds[i] < earlier {
				firstReached[edge] = seconds[i]
			}
			bySeed[edge] = bySeed[edge] || queue[i].Original != ""
		})
		if err != nil {
			return 0, nil, err
		}
	}
	for edge, second := range firstReached {
		if !from.Edges[edge] && !bySeed[edge] {
			newEdgeTimes = append(newEdgeTimes, second)
		}
	}
	slices.Sort(newEdgeTimes)
	return len(firstReached), newEdgeTimes, nil
}

// foundAfter prefers the time in an entry's name to its file's, which trimming changes.
func foundAfter(entry afl.Entry, started time.Time) time.Duration {
	if entry.Timed {
		return entry.Time
	}
	return max(entry.Found(nil).Sub(started), 0)
}

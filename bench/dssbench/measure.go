package main

import (
	"context"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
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
	if e.grow == 0 && !exists(corpus) { // earlier releases made no copy
		if err := e.copySeeds(t); err != nil {
			return s, err
		}
	}
	inputs, err := listInputs(corpus)
	if err != nil {
		return s, err
	}
	s = start{Inputs: len(inputs), Edges: map[string]bool{}}
	if err := t.replay(ctx, corpus, inputs, func(_, edge string) { s.Edges[edge] = true }); err != nil {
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
	crashes := saved(t.out(), "crashes")
	r = result{Format: resultFormat, ExecsPerSecond: t.executions() / t.length.Seconds(), Crashes: len(crashes), TriagedOn: t.target.triageBuild()}
	if r.Edges, r.NewEdgeTimes, err = t.coverage(ctx, from); err != nil {
		return r, err
	}
	if r.Bugs, err = t.target.countBugs(ctx, crashes); err != nil {
		return r, err
	}
	if t.arm.steered() {
		if r.Steering, err = t.steering(); err != nil {
			return r, err
		}
	}
	return r, writeJSON(file, r)
}

var execsDone = regexp.MustCompile(`(?m)^execs_done *: (\d+)`)

func (t trial) executions() (total float64) {
	for _, folder := range fuzzerFolders(t.out()) {
		stats, _ := os.ReadFile(filepath.Join(folder, "fuzzer_stats")) // unreadable ones count nothing
		if match := execsDone.FindSubmatch(stats); match != nil {
			executions, _ := strconv.ParseFloat(string(match[1]), 64)
			total += executions
		}
	}
	return total
}

func (t trial) coverage(ctx context.Context, from start) (edges int, newEdgeTimes []float64, err error) {
	var done completion
	if err := readJSON(t.completionFile(), &done); err != nil {
		return 0, nil, err
	}
	firstReached := map[string]float64{}
	// In a target that keeps state, a seed may reach other edges in the order of the queue.
	// Those are no finds either.
	bySeed := map[string]bool{}
	for _, folder := range fuzzerFolders(t.out()) {
		queue := filepath.Join(folder, "queue")
		inputs := entries(queue, "id:")
		seconds := map[string]float64{}
		for _, input := range inputs {
			seconds[input] = min(foundAt(input, done), t.length.Seconds())
		}
		err := t.target.replay(ctx, queue, inputs, func(input, edge string) {
			if earlier, known := firstReached[edge]; !known || seconds[input] < earlier {
				firstReached[edge] = seconds[input]
			}
			bySeed[edge] = bySeed[edge] || isSeed(input)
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

func isSeed(entry string) bool { return strings.Contains(filepath.Base(entry), ",orig:") }

var timeInName = regexp.MustCompile(`,time:(\d+)`)

// foundAt prefers the time in an entry's name to its file's, which trimming changes.
func foundAt(path string, done completion) float64 {
	if match := timeInName.FindStringSubmatch(filepath.Base(path)); match != nil {
		milliseconds, _ := strconv.ParseFloat(match[1], 64)
		return milliseconds / 1000
	}
	info, err := os.Stat(path)
	if err != nil {
		return 0
	}
	return max(info.ModTime().Sub(done.Started).Seconds(), 0)
}

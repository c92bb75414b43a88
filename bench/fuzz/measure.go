package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A result is what one trial achieved, over all of its fuzzers.
type result struct {
	// EdgeTimes has, for each edge that the queue reaches on replay, the second at
	// which it was first reached, in ascending order.
	EdgeTimes      []float64
	ExecsPerSecond float64
	Crashes        int // as the fuzzer counts them
	Stacks         int // distinct ones among those; -1 without gdb
}

func (r result) edgesAt(second float64) int {
	n, _ := slices.BinarySearchFunc(r.EdgeTimes, second, func(t, second float64) int {
		if t <= second {
			return -1
		}
		return 1
	})
	return n
}

var execsDone = regexp.MustCompile(`(?m)^execs_done *: (\d+)`)

// measure replays a complete trial, once.
func (t trial) measure(ctx context.Context) (r result, err error) {
	saved := filepath.Join(t.folder, "result.json")
	if readJSON(saved, &r) == nil {
		return r, nil
	}
	var done completion
	if err := readJSON(t.completionFile(), &done); err != nil {
		return r, err
	}
	firstReached := map[string]float64{}
	var crashes []string
	out := filepath.Join(t.folder, "out")
	for _, folder := range append(entries(out, ""), out) { // AFL 2.x has no folder for each name
		stats, _ := os.ReadFile(filepath.Join(folder, "fuzzer_stats"))
		match := execsDone.FindSubmatch(stats)
		if match == nil {
			continue
		}
		execs, _ := strconv.ParseFloat(string(match[1]), 64)
		r.ExecsPerSecond += execs / t.length.Seconds()
		crashes = append(crashes, entries(filepath.Join(folder, "crashes"), "id:")...)
		if err := t.replay(ctx, filepath.Join(folder, "queue"), done, firstReached); err != nil {
			return r, err
		}
	}
	if len(firstReached) == 0 {
		return r, fmt.Errorf("the trial in %s left no fuzzer_stats or no coverage; see its logs", t.folder)
	}
	r.EdgeTimes, r.Crashes = slices.Sorted(maps.Values(firstReached)), len(crashes)
	if r.Stacks, err = distinctStacks(ctx, t.target.command, crashes); err != nil {
		return r, err
	}
	return r, writeJSON(saved, r)
}

// entries lists the paths in a folder whose names start with prefix.
func entries(folder, prefix string) (paths []string) {
	files, _ := os.ReadDir(folder) // a missing folder has none
	for _, file := range files {
		if strings.HasPrefix(file.Name(), prefix) {
			paths = append(paths, filepath.Join(folder, file.Name()))
		}
	}
	return paths
}

// replay counts every arm's edges with one tool, and not by the arm's own word.
func (t trial) replay(ctx context.Context, queue string, done completion, firstReached map[string]float64) error {
	scratch, err := os.MkdirTemp("", "bench-fuzz")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// Without -r, Debian's afl-showmap leaves out edges with certain hit counts.
	showmap := exec.CommandContext(ctx, "afl-showmap", append([]string{"-q", "-r", "-t", "2000", "-i", queue, "-o", scratch, "--"}, t.target.command...)...)
	showmap.Env = append(os.Environ(), "TMPDIR="+scratch)
	log, err := showmap.CombinedOutput()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for _, input := range entries(queue, "id:") {
		// The exit status is that of the last input; a missing map is what matters.
		edges, readErr := os.ReadFile(filepath.Join(scratch, filepath.Base(input)))
		if readErr != nil {
			return fmt.Errorf("afl-showmap (%s) made no map of %s\n%s", ending(err), input, log)
		}
		second := min(foundAt(input, done), t.length.Seconds())
		for line := range strings.Lines(string(edges)) {
			edge, _, _ := strings.Cut(line, ":")
			if earlier, known := firstReached[edge]; !known || second < earlier {
				firstReached[edge] = second
			}
		}
	}
	return nil
}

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

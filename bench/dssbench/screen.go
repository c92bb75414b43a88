package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	executor "github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
)

const (
	// Triage tells bugs apart by their first frame and a helper's callers, so crashes that agree
	// in this many frames are one bug.
	tellingFrames = 4
	// examplesOfStack leaves a second example in case the first does not recur.
	examplesOfStack = 2
)

// A find is an input that a trial has saved, and when.
type find struct {
	path    string
	second  float64
	crashed bool // by the fuzzer's word
}

func (f find) read() ([]byte, error) {
	data, err := afl.ReadInput(f.path, executor.MaxInput)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return data, nil
}

func byTime(a, b find) int { return cmp.Compare(a.second, b.second) }

// suspects returns the finds that triage must see. It gives each a traced process, which for all
// of them would take longer than a short trial.
func (t target) suspects(ctx context.Context, finds []find) (suspects []find, err error) {
	build, err := executor.Open(executor.Settings{Command: t.triageCommand()})
	if err != nil {
		return nil, err
	}
	defer build.Close()
	if build.Instrumented() {
		suspects, finds, err = t.firstCrashes(ctx, build, finds)
		if err != nil {
			return nil, err
		}
	}
	var unsure []find
	for _, f := range finds {
		if f.crashed {
			suspects = append(suspects, f)
		} else if !build.Instrumented() || build.Detects(crash.LeakSanitizer) { // a fork server shows no leak
			unsure = append(unsure, f)
		}
	}
	failing, err := t.screen(ctx, build, unsure)
	return append(suspects, failing...), err
}

// firstCrashes runs the finds in a fork server. It returns the earliest that crash with each stack,
// and the rest that neither crash nor hang.
func (t target) firstCrashes(ctx context.Context, build *executor.Build, finds []find) (first, rest []find, err error) {
	server, err := build.Serve(ctx, executor.ServerOptions{Persistent: true, Explain: true})
	if err != nil {
		return nil, nil, err
	}
	defer server.Close()
	examples := map[string]int{}
	for _, f := range slices.SortedStableFunc(slices.Values(finds), byTime) {
		data, err := f.read()
		if err != nil {
			return nil, nil, err
		}
		result, err := server.Run(data[:min(len(data), forkserver.MaxInput)], t.replayTimeout())
		if err != nil {
			return nil, nil, fmt.Errorf("replaying %s: %w", f.path, err)
		}
		switch result.Outcome {
		case forkserver.Finished:
			rest = append(rest, f)
		case forkserver.Crashed:
			stack := stackOf(server.Crash())
			examples[stack]++
			if stack == "" || examples[stack] <= examplesOfStack {
				first = append(first, f)
			}
		default: // hangs do not count
		}
	}
	return first, rest, nil
}

// stackOf is "" if the build has printed none.
func stackOf(c *crash.Crash) string {
	if c == nil || len(c.Frames) == 0 {
		return ""
	}
	return fmt.Sprint(c.Kind, c.Detail, c.Frames[:min(len(c.Frames), tellingFrames)])
}

func (t target) screen(ctx context.Context, build *executor.Build, finds []find) (failing []find, err error) {
	const mostAtOnce = 512 // bounds the memory
	for batch := range slices.Chunk(finds, mostAtOnce) {
		inputs := make([]executor.Input, len(batch))
		for i, f := range batch {
			if inputs[i].Data, err = f.read(); err != nil {
				return nil, err
			}
		}
		indexes, err := build.Screen(ctx, inputs, t.replayTimeout())
		if err != nil {
			return nil, err
		}
		for _, i := range indexes {
			failing = append(failing, batch[i])
		}
	}
	return failing, nil
}

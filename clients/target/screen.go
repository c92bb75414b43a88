package target

import (
	"context"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Screen returns, in order, the indexes of the inputs that may crash, hang or leak. Only Run can
// tell. It is much quicker than Run, most of all when it is given a hundred inputs or so.
func (b *Build) Screen(ctx context.Context, inputs []Input, timeout time.Duration) (suspects []int, err error) {
	if len(inputs) > 0 && b.Program.Runtime == "" && !b.Instrumented() {
		// Only a traced run shows whether it is a wrapper, with a sanitizer behind it.
		b.unwrapping.Do(func() { _, _ = b.execute(ctx, job{inputs: inputs[:1], timeout: timeout}) })
	}
	// LeakSanitizer looks when a process exits, which a persistent one under a fork server does not.
	leaks := b.Detects(crash.LeakSanitizer)
	inBatches := b.takesFiles() && b.InputFile == ""
	serverMissesLeaks := leaks && b.Program.Persistent
	// If each input needs a fresh process of its own anyway, a fork server saves nothing.
	useServer := b.Instrumented() && (!serverMissesLeaks || inBatches)
	var unsure []int // the inputs that need a fresh process
	for i, input := range inputs {
		if !useServer || len(input.Data) > forkserver.MaxInput {
			unsure = append(unsure, i)
			continue
		}
		kind := serverKind{screening: true, checks: b.screeningChecks(leaks && !serverMissesLeaks)}
		switch result, err := b.runOnServer(ctx, kind, input, timeout, nil); {
		case err != nil: // it may still run by hand
			unsure = append(unsure, i)
			if ctx.Err() == nil {
				b.note(safetext.Line(err.Error()) + "; inputs are screened in fresh processes, which is slower")
			}
		case result.Outcome != forkserver.Finished:
			suspects = append(suspects, i)
		case serverMissesLeaks:
			unsure = append(unsure, i)
		}
	}
	size := 1
	if inBatches {
		size = batchSize
	}
	for batch := range slices.Chunk(unsure, size) {
		found, err := b.screenFresh(ctx, inputs, batch, timeout)
		if err != nil {
			return nil, err
		}
		suspects = append(suspects, found...)
	}
	slices.Sort(suspects)
	return suspects, context.Cause(ctx)
}

func (b *Build) screeningChecks(leaks bool) checks {
	return checks{leaks: leaks, strict: leaks && !b.suspects.misleads(), useAfterReturn: true}
}

const (
	batchSize = 128
	// smallestBatch is the size at which halving a batch that fails saves nothing.
	smallestBatch = 2
)

// screenFresh runs some of the inputs in one process, and halves them until it has the suspects.
func (b *Build) screenFresh(ctx context.Context, inputs []Input, batch []int, timeout time.Duration) ([]int, error) {
	// All get the time of one, so that one slow input cannot hide among quick ones.
	j := job{timeout: timeout, checks: b.screeningChecks(b.Detects(crash.LeakSanitizer))}
	if b.Instrumented() && len(batch) > 1 { // the fork server has shown that none is slow
		j.timeout += leakCheckTime
	}
	for _, i := range batch {
		j.inputs = append(j.inputs, inputs[i])
	}
	ended, err := b.execute(ctx, j)
	if err != nil {
		return nil, err
	}
	result, _, err := b.resultOf(ended, j)
	// A harness may end the process at some input, and so never reach the last.
	if err == nil && result.passed() && (len(batch) == 1 || !result.Unread) {
		return nil, nil
	}
	if len(batch) <= smallestBatch {
		return batch, nil // and Run returns any error
	}
	first, err := b.screenFresh(ctx, inputs, batch[:len(batch)/2], timeout)
	if err != nil {
		return nil, err
	}
	second, err := b.screenFresh(ctx, inputs, batch[len(batch)/2:], timeout)
	return slices.Concat(first, second), err
}

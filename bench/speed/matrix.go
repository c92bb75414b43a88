package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/dsssched/dsssched/asm"
)

const (
	denseSeeds      = 10_000
	insertRounds    = 11
	insertsPerRound = 100
)

// warmingInserts are not timed. They fill the matrix's cache of recent rows.
const warmingInserts = 50

// startMatrix starts the matrix as a worker. A pass is one insert, on one core.
func startMatrix(ctx context.Context, kernel string, seeds int, traces string) (*worker, error) {
	cmd := command(ctx, "/proc/self/exe", inserterCommand, fmt.Sprint(seeds), traces)
	cmd.Env = append(os.Environ(), "DSSSCHED_KERNEL="+kernel)
	return start(cmd)
}

// warm takes the matrix from its last batch to a complete index, as the daemon would. It
// returns the time of the insert that asks for the index, and those of the steps that build it.
func warm(matrix *worker) (first float64, steps series, err error) {
	first, err = matrix.time(1) // this also waits for the batches
	for err == nil {
		var step float64
		if step, err = matrix.time(stepRequest); step == 0 {
			break
		}
		steps = append(steps, step)
	}
	if err == nil {
		_, err = matrix.time(warmingInserts - 1)
	}
	return first, steps, err
}

// raceMatrix times the peer's scan and a round of inserts in turn.
func raceMatrix(scan, matrix *worker, inserts int, target float64) error {
	first, steps, err := warm(matrix)
	if err != nil {
		return err
	}
	ours, theirs := make(series, insertRounds), make(series, insertRounds)
	for round := range insertRounds {
		if theirs[round], err = scan.time(1); err != nil {
			return err
		}
		if ours[round], err = matrix.time(inserts); err != nil {
			return err
		}
	}
	if _, err := matrix.time(checkRequest); err != nil {
		return fmt.Errorf("checking the distances: %w", err)
	}
	show("dense croaring scan", theirs.times(milliseconds), " ms")
	show("the first insert after the batches, with no index", series{first * milliseconds}, " ms")
	showAtMost("the index, built between inserts", series{steps.sum() * seconds}, " s", 3)
	show("its longest step, for which an insert may wait", series{slices.Max(steps) * milliseconds}, " ms")
	show("insert, one core", ours.times(milliseconds), " ms")
	showAtLeast("insert, checked exact, against croaring", theirs.over(ours), "x", target)
	return nil
}

func measureInsert(ctx context.Context) error {
	traces, err := newSplicer(ctx)
	if err != nil {
		return err
	}
	if err := traces.writeTraces(); err != nil {
		return err
	}
	scan, err := startPeer(ctx, manySeeds, func(bitmap []byte) {
		for _, position := range traces.next() {
			bitmap[position/8] |= 1 << (position % 8)
		}
	})
	if err != nil {
		return err
	}
	defer scan.stop()
	matrix, err := startMatrix(ctx, asm.Kernel(), manySeeds, traceFile)
	if err != nil {
		return err
	}
	defer matrix.stop()
	return raceMatrix(scan, matrix, insertsPerRound, 1500)
}

func measureDense(ctx context.Context) error {
	scan, err := startPeer(ctx, denseSeeds, fillRandom) // its speed does not depend on the bits
	if err != nil {
		return err
	}
	defer scan.stop()
	matrix, err := startMatrix(ctx, asm.Kernel(), denseSeeds, "dense")
	if err != nil {
		return err
	}
	defer matrix.stop()
	return raceMatrix(scan, matrix, 3, 1)
}

package main

import (
	"context"
	"fmt"
	"os"

	"github.com/dsssched/dsssched/asm"
)

const (
	denseSeeds      = 10_000
	insertRounds    = 11
	insertsPerRound = 100
)

// warmingInserts are not timed. They build the index, which batches leave behind.
const warmingInserts = 50

// startMatrix starts the matrix as a worker. A pass is one insert, on one core.
func startMatrix(ctx context.Context, kernel string, seeds int, traces string) (*worker, error) {
	cmd := command(ctx, "/proc/self/exe", inserterCommand, fmt.Sprint(seeds), traces)
	cmd.Env = append(os.Environ(), "DSSSCHED_KERNEL="+kernel)
	return start(cmd)
}

// raceMatrix times the peer's scan and a round of inserts in turn.
func raceMatrix(scan, matrix *worker, inserts int, target float64) error {
	// The first request also waits for the matrix to be built.
	warming, err := matrix.time(warmingInserts)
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
	if _, err := matrix.time(0); err != nil {
		return fmt.Errorf("checking the distances: %w", err)
	}
	show("dense croaring scan", theirs.times(milliseconds), " ms")
	show(fmt.Sprintf("the first %d inserts, which build the index, in all", warmingInserts), series{warmingInserts * warming * milliseconds}, " ms")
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
	return raceMatrix(scan, matrix, insertsPerRound, 1000)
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

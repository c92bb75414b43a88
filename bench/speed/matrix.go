package main

import (
	"context"
	"fmt"
)

const (
	matrixTests     = workDir + "/matrix.test"
	insertRounds    = 11
	insertsPerRound = 100
)

// startMatrix starts the matrix's test binary as a contestant, since the package
// is internal to the daemon. A pass is one insert, on one core.
func startMatrix(ctx context.Context, seeds string) (*contestant, error) {
	if _, err := output(command(ctx, "go", "test", "-c", "-o", matrixTests, "./daemon/internal/matrix")); err != nil {
		return nil, err
	}
	c, err := start(command(ctx, matrixTests, "-contestant", seeds))
	if err != nil {
		return nil, err
	}
	if _, err := c.time(1); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

// compareWithScan times the peer's scan and a round of inserts in turn, and
// returns the ratios.
func compareWithScan(scan *contestant, label string, inserts func() (float64, error)) (series, error) {
	ours, theirs := make(series, insertRounds), make(series, insertRounds)
	for round := range insertRounds {
		var err error
		if theirs[round], err = scan.time(1); err != nil {
			return nil, err
		}
		if ours[round], err = inserts(); err != nil {
			return nil, err
		}
	}
	show("dense croaring scan", theirs.times(milliseconds), " ms")
	show(label, ours.times(milliseconds), " ms")
	return theirs.over(ours), nil
}

// raceMatrix compares inserts into a matrix of the given seeds with the scan.
func raceMatrix(ctx context.Context, scan *contestant, seeds string, inserts int, target float64) error {
	matrix, err := startMatrix(ctx, seeds)
	if err != nil {
		return err
	}
	defer matrix.stop()
	ratios, err := compareWithScan(scan, "insert, one core", func() (float64, error) { return matrix.time(inserts) })
	if err != nil {
		return err
	}
	if _, err := matrix.time(0); err != nil {
		return fmt.Errorf("checking the distances: %w", err)
	}
	showAtLeast("insert, checked exact, against croaring", ratios, "x", target)
	return nil
}

func measureInsert(ctx context.Context) error {
	traces, err := newSplicer(ctx)
	if err != nil {
		return err
	}
	if err := traces.writeTraces(savedTraces); err != nil {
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
	if err := raceMatrix(ctx, scan, traceFile, insertsPerRound, 1000); err != nil {
		return err
	}
	d, err := startDaemon(ctx, traces.restarted())
	if err != nil {
		return err
	}
	defer d.stop()
	if err := d.growTo(ctx, manySeeds); err != nil {
		return err
	}
	ratios, err := compareWithScan(scan, "round trip through the daemon", func() (float64, error) { return d.timeInserts(ctx) })
	if err == nil {
		show("round trip against croaring", ratios, "x")
	}
	return err
}

func measureDense(ctx context.Context) error {
	scan, err := startPeer(ctx, 10_000, fillRandom) // its speed does not depend on the bits
	if err != nil {
		return err
	}
	defer scan.stop()
	return raceMatrix(ctx, scan, "dense", 3, 1)
}

package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"github.com/dsssched/dsssched/asm"
)

const (
	traceFile       = workDir + "/traces"
	matrixTests     = workDir + "/matrix.test"
	insertRounds    = 6
	insertsPerRound = 200
)

var nanosecondsPerOp = regexp.MustCompile(`([0-9.]+) ns/op`)

// benchmarkMatrix runs one of the matrix's own benchmarks, since the package is
// internal to the daemon.
func benchmarkMatrix(ctx context.Context, kernel, benchmark string, inserts int, flags ...string) (times series, err error) {
	if _, err := output(command(ctx, "go", "test", "-c", "-o", matrixTests, "./daemon/internal/matrix")); err != nil {
		return nil, err
	}
	cmd := command(ctx, matrixTests, append(flags, "-test.run=^$", "-test.bench="+benchmark,
		fmt.Sprintf("-test.benchtime=%dx", inserts), fmt.Sprint("-test.count=", insertRounds))...)
	cmd.Env = append(os.Environ(), "DSSSCHED_KERNEL="+kernel)
	text, err := output(cmd)
	if err != nil {
		return nil, err
	}
	for _, match := range nanosecondsPerOp.FindAllStringSubmatch(text, -1) {
		t, _ := strconv.ParseFloat(match[1], 64)
		times = append(times, t)
	}
	if len(times) != insertRounds {
		return nil, fmt.Errorf("%s printed %d times, not %d:\n%s", cmd, len(times), insertRounds, text)
	}
	return times, nil
}

// compareWithScan times inserts between two halves of the peer's rounds.
func compareWithScan(scan *contestant, label string, target float64, inserts func() (series, error)) error {
	var ours, theirs series
	for round := range insertRounds {
		var err error
		if round == insertRounds/2 {
			if ours, err = inserts(); err != nil {
				return err
			}
		}
		t, err := scan.time(1)
		if err != nil {
			return err
		}
		theirs = append(theirs, t)
	}
	show("dense croaring scan", theirs.times(milliseconds), " ms")
	show(label, ours.times(milliseconds), " ms")
	showAtLeast(label+" against croaring", theirs.over(ours), "x", target)
	return nil
}

func measureInsert(ctx context.Context) error {
	traces, err := newSplicer(ctx)
	if err != nil {
		return err
	}
	if err := traces.writeTraces(manySeeds + insertRounds*insertsPerRound); err != nil {
		return err
	}
	scan, err := startContestant(ctx, croaring, mapBytes, manySeeds, traceFile)
	if err != nil {
		return err
	}
	defer scan.stop()
	for _, kernel := range kernels() {
		err := compareWithScan(scan, "matrix, "+kernel, 1000, func() (series, error) {
			return benchmarkMatrix(ctx, kernel, "AddTrace", insertsPerRound, "-traces", traceFile)
		})
		if err != nil {
			return err
		}
	}
	return compareWithScan(scan, "round trip through the daemon", 1000, func() (series, error) {
		d, err := startDaemon(ctx, traces.restarted())
		if err != nil {
			return nil, err
		}
		defer d.stop()
		if err := d.growTo(ctx, manySeeds); err != nil {
			return nil, err
		}
		return d.timeInserts(ctx)
	})
}

func measureDense(ctx context.Context) error {
	scan, err := startContestant(ctx, croaring, mapBytes, 10_000)
	if err != nil {
		return err
	}
	defer scan.stop()
	return compareWithScan(scan, "matrix, checked exact", 1, func() (series, error) {
		return benchmarkMatrix(ctx, asm.Kernel(), "AddDense", 5)
	})
}

package main

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// smallProgram sets about meanBits in a run: 28 functions.
var smallProgram = program{edgesInRun: 560, mapEdges: mapBytes}

func measureScale(ctx context.Context) error {
	const half, million = 500_000, 1_000_000
	d, err := startDaemon(ctx, smallProgram.finds(16, 256))
	if err != nil {
		return err
	}
	defer d.stop()
	if _, err := d.timeGrowth(ctx, half); err != nil {
		return err
	}
	if err := d.timeRestart(ctx); err != nil {
		return err
	}
	s, err := d.timeGrowth(ctx, million)
	if err != nil {
		return err
	}
	showAtMost("daemon's resident memory", series{float64(s.MemoryBytes) * mebibytes}, " MiB", 4096)
	show("of which the matrix", series{float64(s.Campaigns[0].MatrixBytes) * mebibytes}, " MiB")
	picks, err := d.duringBurst(ctx, func() (series, error) { return d.timePicks(ctx) })
	if err == nil {
		showPicks(picks, 50)
	}
	return err
}

func (d *daemon) timeGrowth(ctx context.Context, seeds int) (*status.Document, error) {
	start := time.Now()
	s, err := d.growTo(ctx, seeds)
	if err == nil {
		show(fmt.Sprintf("growing to %d seeds", seeds), series{time.Since(start).Seconds()}, " s")
	}
	return s, err
}

var pickBenchmark = regexp.MustCompile(`(?m)^Benchmark(\S+?)(?:-\d+)?\s.*\s([\d.]+) median-ns`)

// measureInnerPick runs a benchmark of the daemon's own, since a client cannot
// tell a pick from the way there and back.
func measureInnerPick(ctx context.Context) error {
	text, err := output(command(ctx, "go", "test", "-run", "^$", "-bench", "Pick", "./daemon/internal/campaign"))
	if err != nil {
		return err
	}
	results := pickBenchmark.FindAllStringSubmatch(text, -1)
	if len(results) == 0 {
		return fmt.Errorf("no benchmark reported median-ns:\n%s", text)
	}
	for _, result := range results {
		median, err := strconv.ParseFloat(result[2], 64)
		if err != nil {
			return err
		}
		showAtMost(result[1]+", median", series{median * microseconds}, " us", 50)
	}
	return nil
}

package main

import (
	"context"
	"fmt"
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

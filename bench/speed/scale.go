package main

import (
	"context"
	"time"
)

// smallProgram sets about meanBits in a run: 28 functions.
var smallProgram = program{edgesInRun: 560, mapEdges: mapBytes}

// measureResume keeps its state for the next run, because growing it takes minutes.
func measureResume(ctx context.Context) error {
	d, err := startDaemonOn(ctx, workDir+"/resume.state", smallProgram.finds(16, 256))
	if err != nil {
		return err
	}
	defer d.stop()
	if _, err := d.growTo(ctx, 500_000); err != nil {
		return err
	}
	return d.timeRestart(ctx)
}

func measureScale(ctx context.Context) error {
	d, err := startDaemon(ctx, smallProgram.finds(16, 256))
	if err != nil {
		return err
	}
	defer d.stop()
	start := time.Now()
	s, err := d.growTo(ctx, 1_000_000)
	if err != nil {
		return err
	}
	show("growing", series{time.Since(start).Seconds()}, " s")
	showAtMost("daemon's resident memory", series{float64(s.MemoryBytes) * mebibytes}, " MiB", 4096)
	show("of which the matrix", series{float64(s.Campaigns[0].MatrixBytes) * mebibytes}, " MiB")
	picks, err := d.duringBurst(ctx, func() (series, error) { return d.timePicks(ctx) })
	if err == nil {
		showPicks(picks, 50)
	}
	return err
}

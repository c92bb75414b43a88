package main

import (
	"context"
	"os"
	"time"
)

func measureRestart(ctx context.Context) error {
	d, err := startDaemon(ctx, largeProgram.start())
	if err != nil {
		return err
	}
	defer d.stop()
	if _, err := d.growTo(ctx, largeProgram.seeds); err != nil {
		return err
	}
	return d.timeRestart(ctx)
}

// timeRestart starts the daemon again under its feeder, which then sends all its
// entries anew, as a fuzzer does.
func (d *daemon) timeRestart(ctx context.Context) error {
	cpu, err := d.end()
	if err != nil {
		return err
	}
	show("CPU before the restart", series{cpu}, " s")
	_ = os.Remove(d.socket())
	start := time.Now()
	elapsed := func() series { return series{time.Since(start).Seconds()} }
	if err := d.serve(ctx); err != nil {
		return err
	}
	// The feeder looks for the daemon only now and then, so another client times the greeting.
	caller, err := d.attach("caller")
	if err != nil {
		return err
	}
	defer caller.Close()
	if err := await(ctx, "the greeting", time.Millisecond, func() bool { return caller.Stats().Attached }); err != nil {
		return err
	}
	showAtMost("restart: greeting", elapsed(), " s", 1)

	err = await(ctx, "the first pick", 10*time.Millisecond, func() bool {
		pick, err := d.client.Next(ctx)
		return err == nil && d.client.Refuse(ctx, pick) == nil
	})
	if err != nil {
		return err
	}
	showAtMost("restart: the feeder's first pick", elapsed(), " s", 1)
	if err := d.flush(ctx); err != nil {
		return err
	}
	show("restart: all its entries sent again", elapsed(), " s")
	s, err := d.settled(ctx)
	if err != nil {
		return err
	}
	show("restart: all distances in memory", elapsed(), " s")
	show("restart: CPU until then", series{s.CPUSeconds}, " s")
	return nil
}

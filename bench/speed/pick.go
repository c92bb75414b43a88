package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/dss"
)

const (
	picker       = workDir + "/picker"
	pickRounds   = 5
	picksInRound = 1000
)

// fallback is the time of a pick that was not answered.
var fallback = math.Inf(1)

func measurePick(ctx context.Context) error {
	if err := compile(ctx, picker, "-O2", "-Iclients/c/src", "bench/speed/c/picker.c",
		"clients/c/src/dsssched.c"); err != nil {
		return err
	}
	traces, err := newSplicer(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(traces.writeTraces(), writeInputs()); err != nil {
		return err
	}
	d, err := startDaemon(ctx, traces.seeds())
	if err != nil {
		return err
	}
	defer d.stop()
	cmd := command(ctx, picker, inputDir, traceFile, fmt.Sprint(manySeeds))
	cmd.Env = append(os.Environ(), "DSSSCHED_SOCKET="+d.socket(), "DSSSCHED_BUILD="+build)
	c, err := start(cmd)
	if err != nil {
		return err
	}
	defer c.stop()
	for d.seeds < manySeeds { // the picker brings these
		d.nextSeed()
	}
	if _, err := d.settled(ctx); err != nil {
		return err
	}
	picks, err := d.duringBurst(ctx, func() (series, error) {
		times, err := c.ask(pickRounds*picksInRound, pickRounds*picksInRound)
		for i, t := range times {
			if t < 0 {
				times[i] = fallback
			}
		}
		return times, err
	})
	if err == nil {
		showPicks(picks, 1)
	}
	return err
}

// duringBurst publishes a seed every millisecond for as long as measure runs.
func (d *daemon) duringBurst(ctx context.Context, measure func() (series, error)) (series, error) {
	burst, end := context.WithCancel(ctx)
	start, first := time.Now(), d.seeds
	var feeder errgroup.Group
	feeder.Go(func() error {
		for burst.Err() == nil {
			if err := d.client.Publish(ctx, d.nextSeed()); err != nil {
				return err
			}
			time.Sleep(time.Until(start.Add(time.Duration(d.seeds-first) * time.Millisecond)))
		}
		return d.flush(ctx)
	})
	times, err := measure()
	end()
	if err := errors.Join(err, feeder.Wait()); err != nil {
		return nil, err
	}
	show("seeds taken in meanwhile", series{float64(d.seeds-first) / time.Since(start).Seconds()}, "/s")
	return times, nil
}

// timePicks is c/picker.c for a queue too large to keep as files.
func (d *daemon) timePicks(ctx context.Context) (times series, err error) {
	for range 2 * picksInRound {
		start := time.Now()
		pick, err := d.client.Next(ctx)
		times = append(times, float64(time.Since(start)))
		if err != nil {
			times[len(times)-1] = fallback
		}
		time.Sleep(time.Millisecond)
		if err := d.client.Done(ctx, pick, dss.Round{Execs: 1}); err != nil {
			return nil, err
		}
	}
	return times, nil
}

func showPicks(picks series, limit float64) {
	var medians, tails series
	for round := range slices.Chunk(picks.times(milliseconds), picksInRound) {
		medians, tails = append(medians, round.median()), append(tails, round.quantile(0.99))
	}
	show("pick, median", medians, " ms")
	showAtMost("pick, 99th percentile", tails, " ms", limit)
	answered := slices.DeleteFunc(slices.Clone(picks), func(t float64) bool { return t == fallback })
	show("pick, slowest answered", series{slices.Max(append(answered, 0)) * milliseconds}, " ms")
	showAtMost(fmt.Sprintf("fallbacks in %d picks", len(picks)), series{float64(len(picks) - len(answered))}, "", 0)
}

package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
)

var errOutOfTime = errors.New("out of time")

// plan lists the trials so that whatever else affects the machine affects all
// arms alike: they take turns, and each repetition moves them to other CPUs.
func (e *experiment) plan() (trials []trial) {
	for number := range e.trials {
		for _, target := range e.targets {
			target.seeds = e.startingCorpus(target)
			for turn := range e.arms {
				arm := e.arms[(turn+number)%len(e.arms)]
				folder := filepath.Join(e.folder, target.name, arm.folder(), strconv.Itoa(number+1))
				trials = append(trials, trial{target, arm, e.length, folder})
			}
		}
	}
	return trials
}

// waves packs trials, in order, into groups that fit the CPUs together.
func waves(trials []trial, cpus int) (all [][]trial) {
	free := 0
	for _, t := range trials {
		if t.arm.fuzzers > free {
			all, free = append(all, nil), cpus
		}
		all[len(all)-1], free = append(all[len(all)-1], t), free-t.arm.fuzzers
	}
	return all
}

// pending returns the waves of the trials that are not complete.
func (e *experiment) pending(trials []trial) [][]trial {
	return waves(slices.DeleteFunc(trials, trial.complete), len(e.cpus))
}

func (e *experiment) runTrials(ctx context.Context) error {
	if err := e.preflight(ctx); err != nil {
		return err
	}
	lock, err := e.lockFolder()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := e.recordSettings(); err != nil {
		return err
	}
	var growths []trial
	for _, t := range e.targets {
		if err := e.copySeeds(t); err != nil {
			return err
		}
		growths = append(growths, e.growths(t)...)
	}
	growing, trying := e.pending(growths), e.pending(e.plan())
	growingTime := time.Duration(len(growing)) * e.grow
	tryingTime := time.Duration(len(trying)) * e.length
	e.announce(growingTime, tryingTime)

	started := time.Now()
	if err := e.runWaves(ctx, growing, "growing with", growingTime+tryingTime, started); err != nil {
		return err
	}
	for _, t := range e.targets {
		if err := e.harvest(ctx, t); err != nil {
			return err
		}
	}
	return e.runWaves(ctx, trying, "trying", tryingTime, started)
}

func (e *experiment) announce(growing, trying time.Duration) {
	if growing+trying == 0 {
		return
	}
	var names []string
	for _, a := range e.arms {
		names = append(names, a.name)
	}
	e.note("%s of %v for each of %s, on %s and %s",
		counted(e.trials, "trial"), e.length, strings.Join(names, ", "),
		counted(len(e.targets), "target"), counted(len(e.cpus), "CPU"))
	growth := ""
	if growing > 0 {
		growth = fmt.Sprintf(", of which %v grows the corpus", growing)
	}
	e.note("this will take about %v%s; keep the machine otherwise idle", growing+trying, growth)
}

func (e *experiment) runWaves(
	ctx context.Context, pending [][]trial, doing string, left time.Duration, started time.Time,
) error {
	for _, wave := range pending {
		length := wave[0].length
		if e.limit > 0 && time.Since(started)+length > e.limit {
			return errOutOfTime
		}
		group, ctx := errgroup.WithContext(ctx)
		cpus := e.cpus
		var names []string
		for _, t := range wave {
			own := cpus[:t.arm.fuzzers]
			cpus = cpus[len(own):]
			names = append(names, t.arm.name+" on "+t.target.name)
			group.Go(func() error { return t.run(ctx, own) })
		}
		e.note("%v to go: %s %s", left, doing, strings.Join(names, ", "))
		if err := group.Wait(); err != nil {
			return err
		}
		left -= length
	}
	return nil
}

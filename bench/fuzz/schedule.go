package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
)

var errOutOfTime = errors.New("out of time")

// plan lists the trials so that whatever else affects the machine affects all
// arms alike: they take turns, and each repetition moves them to other CPUs.
func (e *experiment) plan() (trials []trial) {
	for number := range e.trials {
		for _, target := range e.targets {
			if e.grow > 0 {
				target.seeds = e.grownSeeds(target)
			}
			for turn := range e.arms {
				arm := e.arms[(turn+number)%len(e.arms)]
				folder := filepath.Join(e.folder, target.name, arm.folder(), strconv.Itoa(number+1))
				trials = append(trials, trial{target, arm, e.length, folder})
			}
		}
	}
	return trials
}

// growth is the run that makes a target's grown queue, once for all arms.
func (e *experiment) growth(t target) trial {
	stock := arm{name: "afl", command: []string{"afl-fuzz"}, fuzzers: 1}
	return trial{t, stock, e.grow, filepath.Join(e.folder, t.name, ".grown")}
}

func (e *experiment) grownSeeds(t target) string { return filepath.Join(e.growth(t).folder, "seeds") }

// harvest copies the grown queue under plain names. Given the names of a queue,
// afl-fuzz would keep some, with their times of finding, and act as if resuming.
func (e *experiment) harvest(t target) error {
	seeds := e.grownSeeds(t)
	if _, err := os.Stat(seeds); err == nil {
		return nil
	}
	if err := os.MkdirAll(seeds+".partial", 0o755); err != nil {
		return err
	}
	for i, path := range entries(filepath.Join(e.growth(t).folder, "out", "default", "queue"), "id:") {
		input, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(seeds+".partial", fmt.Sprintf("%06d", i)), input, 0o644); err != nil {
			return err
		}
	}
	return os.Rename(seeds+".partial", seeds)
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

func (e *experiment) runTrials(ctx context.Context) error {
	lock, err := e.lockFolder()
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := e.recordSettings(); err != nil {
		return err
	}
	started := time.Now()
	if e.grow > 0 {
		var growths []trial
		for _, t := range e.targets {
			growths = append(growths, e.growth(t))
		}
		if err := e.runPending(ctx, growths, started); err != nil {
			return err
		}
		for _, t := range e.targets {
			if err := e.harvest(t); err != nil {
				return err
			}
		}
	}
	return e.runPending(ctx, e.plan(), started)
}

func (e *experiment) runPending(ctx context.Context, trials []trial, started time.Time) error {
	pending := waves(slices.DeleteFunc(trials, trial.complete), len(e.cpus))
	for i, wave := range pending {
		length := wave[0].length
		if e.limit > 0 && time.Since(started)+length > e.limit {
			return errOutOfTime
		}
		fmt.Fprintf(os.Stderr, "%v to go:", time.Duration(len(pending)-i)*length)
		group, ctx := errgroup.WithContext(ctx)
		cpus := e.cpus
		for _, t := range wave {
			own := cpus[:t.arm.fuzzers]
			cpus = cpus[len(own):]
			fmt.Fprintf(os.Stderr, "  %s on %s", t.arm.name, t.target.name)
			group.Go(func() error { return t.run(ctx, own) })
		}
		fmt.Fprintln(os.Stderr)
		if err := group.Wait(); err != nil {
			return err
		}
	}
	return nil
}

package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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
				target.seeds = filepath.Join(e.growth(target).folder, "out", "default", "queue")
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
	if err := e.checkSettings(); err != nil {
		return err
	}
	var growths []trial
	for _, t := range e.targets {
		if e.grow > 0 {
			growths = append(growths, e.growth(t))
		}
	}
	started := time.Now()
	for _, stage := range [][]trial{growths, e.plan()} {
		pending := waves(slices.DeleteFunc(stage, trial.complete), len(e.cpus))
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
	}
	return nil
}

// checkSettings refuses to mix new trials with ones made under other conditions.
// More trials, arms and targets may be added to a folder.
func (e *experiment) checkSettings() error {
	now := map[string]string{"--time": e.length.String(), "--grow": e.grow.String()}
	programs := map[string]string{}
	for _, t := range e.targets {
		now["target "+t.name], programs["the program of "+t.name] = fmt.Sprint(t.seeds, t.command), t.command[0]
	}
	for _, a := range e.arms {
		if a.fuzzers > len(e.cpus) {
			return fmt.Errorf("arm %s needs %d CPUs, and there are %d", a.name, a.fuzzers, len(e.cpus))
		}
		now["arm "+a.name], programs["the program of arm "+a.name] = fmt.Sprint(a.command), a.command[0]
		if a.policy != "" {
			programs["the daemon of arm "+a.name] = locate("dsssched")
		}
	}
	for key, path := range programs {
		image, err := os.ReadFile(path)
		if err != nil {
			return fmt.Errorf("%s is missing; build or install it: %w", key, err)
		}
		now[key] = fmt.Sprintf("SHA-256 %.6x", sha256.Sum256(image))
	}

	path, before := filepath.Join(e.folder, "settings.json"), map[string]string{}
	if err := readJSON(path, &before); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(before) == 0 {
		if files, _ := os.ReadDir(e.folder); len(files) > 0 {
			return fmt.Errorf("%s holds files that are not a benchmark's; choose another --out", e.folder)
		}
	}
	for key, value := range now {
		if old, known := before[key]; known && old != value {
			return fmt.Errorf("%s has trials for which %s was %s, and now it is %s; choose another --out", e.folder, key, old, value)
		}
		before[key] = value
	}
	if err := os.MkdirAll(e.folder, 0o755); err != nil {
		return err
	}
	return writeJSON(path, before)
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// writeJSON replaces a file in one step, since its presence marks work as done.
func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".partial", text, 0o644); err != nil {
		return err
	}
	return os.Rename(path+".partial", path)
}

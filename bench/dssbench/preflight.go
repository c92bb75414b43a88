package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// preflight finds what it can of the mistakes that would otherwise show only after the trials.
func (e *experiment) preflight(ctx context.Context) error {
	if err := e.checkPrograms(ctx); err != nil {
		return err
	}
	for _, t := range e.targets {
		seeds, err := t.seedFiles()
		if err != nil {
			return err
		}
		if folder, err := filepath.Abs(t.seeds); err == nil && strings.HasPrefix(e.folder+"/", folder+"/") {
			return fmt.Errorf("%s is inside the seeds' folder; choose another --out", e.folder)
		}
		if _, err := e.soundSanitizer(ctx, t, seeds); err != nil {
			return err
		}
		if !e.noReport {
			if err := t.checkCoverage(ctx, seeds[0]); err != nil {
				return err
			}
		}
	}
	if !slices.ContainsFunc(e.arms, arm.usesPlugin) {
		return nil
	}
	// The plug-in is compiled on first use, which must not count against a trial.
	_, err := dsssched(ctx, "afl", "plugin")
	return err
}

func (e *experiment) checkPrograms(ctx context.Context) error {
	programs := []string{"taskset"}
	for _, a := range e.arms {
		programs = append(programs, a.programs()...)
	}
	for _, t := range e.targets {
		for _, growth := range e.growths(t) {
			programs = append(programs, growth.arm.command[0], locate("dsssched"))
		}
	}
	if !e.noReport {
		programs = append(programs, locate("afl-showmap"), locate("dsssched"))
	}
	for _, program := range programs {
		if err := requireProgram(program); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(e.arms, arm.needsZ); i >= 0 && aflLacksZ(ctx) {
		return fmt.Errorf("arm %s needs -z, and %s is too old to have it; leave the arm out, or put a newer AFL++ first on PATH", e.arms[i].name, locate("afl-fuzz"))
	}
	return nil
}

func (t target) checkCoverage(ctx context.Context, seed string) error {
	scratch, err := os.MkdirTemp("", "dssbench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	folder := filepath.Join(scratch, "seeds")
	if err := copyInputs([]string{seed}, folder); err != nil {
		return err
	}
	reached := 0
	err = t.replay(ctx, folder, []string{filepath.Join(folder, copyName(0))}, func(int, string) { reached++ })
	advice := fmt.Sprintf("%s gives no coverage on %s; check that it runs, and that it was built with afl-clang-fast or another of AFL's compilers", t.title, seed)
	switch {
	case err != nil:
		return fmt.Errorf("%s\n%w", advice, err)
	case reached == 0:
		return errors.New(advice)
	}
	return nil
}

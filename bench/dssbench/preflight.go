package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	executor "github.com/dsssched/dsssched/clients/target"
)

// preflight finds what it can of the mistakes that would otherwise show only after the trials.
func (e *experiment) preflight(ctx context.Context) error {
	needsPlugin := false
	for _, t := range e.targets {
		for _, a := range e.arms {
			if err := a.checkFit(t); err != nil {
				return err
			}
			needsPlugin = needsPlugin || (a.steered() && a.runsAFL(t))
		}
		if err := e.checkPrograms(t); err != nil {
			return err
		}
	}
	if i := slices.IndexFunc(e.arms, arm.needsZ); i >= 0 && aflLacksZ(ctx) {
		return fmt.Errorf("arm %s needs -z, and %s is too old to have it; "+
			"leave the arm out, or put a newer AFL++ first on PATH", e.arms[i].name, locate("afl-fuzz"))
	}
	for _, t := range e.targets {
		if err := e.checkTarget(ctx, t); err != nil {
			return err
		}
	}
	if !needsPlugin {
		return nil
	}
	// The plug-in is compiled on first use, which must not count against a trial.
	_, err := dsssched(ctx, "afl", "plugin")
	return err
}

func (a arm) checkFit(t target) error {
	switch {
	case a.kind == libFuzzerArm && !t.isLibFuzzer:
		return fmt.Errorf("arm %s needs a libFuzzer binary, and %s is none; build it with clang -fsanitize=fuzzer",
			a.name, t.title)
	case t.isLibFuzzer && (a.runsAFL(t) || a.needsCmpLog()):
		return fmt.Errorf("arm %s cannot run %s, which is a libFuzzer binary; "+
			"libfuzzer, dssfuzz, dssfuzz+auto and 2xfuzz can", a.name, t.title)
	case a.needsCmpLog() && t.cmpLog == "":
		return fmt.Errorf("arm %s needs the target's CmpLog build; name it with --cmplog", a.name)
	}
	return nil
}

func (e *experiment) checkPrograms(t target) error {
	arms := slices.Clone(e.arms)
	for _, growth := range e.growths(t) {
		arms = append(arms, growth.arm)
	}
	programs := []string{"taskset"}
	for _, a := range arms {
		programs = append(programs, slices.Sorted(maps.Values(a.programs(t)))...)
	}
	if !e.noReport || len(arms) > len(e.arms) { // for triage and cmin
		programs = append(programs, locate("dsssched"))
	}
	for _, program := range programs {
		if err := requireProgram(program); err != nil {
			return err
		}
	}
	return nil
}

func (e *experiment) checkTarget(ctx context.Context, t target) error {
	seeds, err := t.seedFiles()
	if err != nil {
		return err
	}
	if folder, err := filepath.Abs(t.seeds); err == nil && strings.HasPrefix(e.folder+"/", folder+"/") {
		return fmt.Errorf("%s is inside the seeds' folder; choose another --out", e.folder)
	}
	if err := t.checkSanitizer(ctx, seeds[0]); err != nil || e.noReport {
		return err
	}
	reached := false
	if err := t.replay(ctx, seeds[:1], func(int, uint32) { reached = true }); err != nil || !reached {
		return errors.Join(fmt.Errorf("%s gives no coverage on %s; check that it runs, and that it was built with "+
			"afl-clang-fast, another of AFL's compilers or -fsanitize=fuzzer", t.title, seeds[0]), err)
	}
	return nil
}

// checkSanitizer refuses a build on which each crash would wait out the timeout, and count as no bug.
func (t target) checkSanitizer(ctx context.Context, seed string) error {
	if t.sanitizer == "" {
		return nil
	}
	input, err := os.ReadFile(seed)
	if err != nil {
		return err
	}
	build, err := executor.Open(executor.Settings{Command: t.triageCommand()})
	if err != nil {
		return err
	}
	defer build.Close()
	result, err := build.Run(ctx, executor.Input{Data: input}, executor.Limits{Timeout: t.replayTimeout()})
	if err == nil && result.TimedOut {
		err = fmt.Errorf("%s hangs on %s; check that this build runs, or raise --timeout", t.sanitizer, seed)
	}
	return err
}

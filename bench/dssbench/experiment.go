package main

import (
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/cpus"
)

const checkoutFolder = "build/bench-fuzz"

// An experiment is every arm on every target, several times. Its folder holds
// <target>/<arm>/<trial>/ for each trial.
type experiment struct {
	options
	targets []target
	arms    []arm // the baselines first
	notes   io.Writer
}

func newExperiment(ctx context.Context, o options, notes io.Writer) (e *experiment, err error) {
	e = &experiment{options: o, notes: notes}
	if err := useSuite(e.suite); err != nil {
		return nil, err
	}
	if len(e.cpus) == 0 {
		e.cpus = cpus.Allowed()
	}
	if e.folder == "" {
		e.folder = e.defaultFolder()
	}
	if e.folder, err = filepath.Abs(e.folder); err != nil {
		return nil, err
	}
	e.grow = e.growingTime()
	if err := e.adoptFromFolder(); err != nil {
		return nil, err
	}
	if !e.hasOwnTarget() && !exists(builtInFolder) {
		return nil, errNoTarget
	}
	if err := e.chooseArms(ctx); err != nil {
		return nil, err
	}
	if err := e.checkRoom(); err != nil {
		return nil, err
	}
	if e.hasOwnTarget() {
		e.targets, err = e.ownTarget()
	} else {
		e.targets, err = e.builtInTargets(ctx)
	}
	return e, err
}

func (e *experiment) note(format string, args ...any) {
	fmt.Fprintf(e.notes, "dssbench: "+format+"\n", args...)
}

func (e *experiment) defaultFolder() string {
	if !e.hasOwnTarget() {
		return checkoutFolder
	}
	return "dssbench-" + filepath.Base(e.own.command[0])
}

func (e *experiment) growingTime() time.Duration {
	switch {
	case e.given("grow") || e.corpora != "":
		return e.grow
	case e.limit > 0 && e.limit <= 2*e.length:
		return e.length
	}
	return 2 * e.length
}

// chooseArms applies the defaults: dsssched against the stock fuzzer at its best.
func (e *experiment) chooseArms(ctx context.Context) (err error) {
	baselines, others := e.baselineTexts, e.armTexts
	variant := ""
	if e.own.cmpLog != "" {
		variant = "-cmplog"
	}
	ours := "afl" + variant + "+auto"
	if e.hasLibFuzzerTarget() {
		ours = "dssfuzz+auto"
	}
	switch {
	case len(baselines) > 0:
	case len(others) > 0:
		baselines = others[:1]
		others = others[1:]
	case e.hasLibFuzzerTarget():
		baselines = []string{"libfuzzer"}
	case aflLacksZ(ctx):
		e.note("this afl-fuzz is too old to have -z, so its default alone is the baseline")
		baselines = []string{"afl" + variant}
	default:
		baselines = []string{"afl" + variant, "afl-z" + variant}
	}
	if len(e.armTexts) == 0 {
		others = []string{ours}
	}
	// So that adding --baseline to a command is enough for a report against another of its arms.
	others = slices.DeleteFunc(slices.Clone(others), func(text string) bool {
		return slices.Contains(e.baselineTexts, text) || slices.Contains(e.baselineTexts, armName(text))
	})
	baselines = slices.Clone(baselines)
	for i, name := range baselines {
		if at := slices.IndexFunc(e.armTexts, func(text string) bool { return armName(text) == name }); at >= 0 {
			baselines[i] = e.armTexts[at]
		}
	}
	if e.arms, err = parseArms(slices.Concat(baselines, others)); err != nil {
		return err
	}
	for i := range baselines {
		e.arms[i].baseline = true
	}
	return nil
}

func (e *experiment) checkRoom() error {
	if e.onlyReport {
		return nil
	}
	if longest := max(e.length, e.grow); e.limit > 0 && e.limit <= longest {
		return fmt.Errorf("--limit %v leaves no room for a run of %v", e.limit, longest)
	}
	for _, a := range e.arms {
		if a.fuzzers > len(e.cpus) {
			return fmt.Errorf("arm %s needs %d CPUs, and there are %d", a.name, a.fuzzers, len(e.cpus))
		}
	}
	return nil
}

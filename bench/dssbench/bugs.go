package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

func (t target) triageBuild() string { return cmp.Or(t.sanitizer, t.command[0]) }

// A triageReport is the part of `dsssched triage --json` that is counted.
type triageReport struct{ Bugs, Hangs []json.RawMessage }

// triage runs on a copy of the inputs. Given a fuzzer's own folder, it would replay the queue too.
func (t target) triage(ctx context.Context, inputs []string) (report triageReport, err error) {
	scratch, err := os.MkdirTemp("", "dssbench")
	if err != nil {
		return report, err
	}
	defer os.RemoveAll(scratch)
	folder := filepath.Join(scratch, "inputs")
	if err := copyInputs(inputs, folder); err != nil {
		return report, err
	}
	args := []string{
		"triage", "--json", "--shrink-time", "0", "--cause-time", "0", "--jobs", "1", "--timeout", t.replayTimeout(),
		"--inputs", folder, "--", t.triageBuild(),
	}
	printed, err := dsssched(ctx, slices.Concat(args, t.command[1:])...)
	if err == nil {
		err = json.Unmarshal(printed, &report)
	}
	if err != nil {
		return report, fmt.Errorf("running %s on the inputs in %s: %w", t.triageBuild(), filepath.Dir(inputs[0]), err)
	}
	return report, nil
}

func (t target) countBugs(ctx context.Context, crashes []string) (int, error) {
	if len(crashes) == 0 {
		return 0, nil
	}
	report, err := t.triage(ctx, crashes)
	return len(report.Bugs), err
}

// soundSanitizer returns the target's sanitizer build, or "" if that hangs on a mere seed.
// On such a build each crash would wait out the timeout, and then count as no bug.
func (e *experiment) soundSanitizer(ctx context.Context, t target, seeds []string) (string, error) {
	if t.sanitizer == "" || len(seeds) == 0 {
		return t.sanitizer, nil
	}
	report, err := t.triage(ctx, seeds[:1])
	if err != nil || len(report.Hangs) == 0 {
		return t.sanitizer, err
	}
	e.note("warning: %s hangs on %s, so bugs are counted on %s; check that this build runs", t.sanitizer, seeds[0], t.command[0])
	return "", nil
}

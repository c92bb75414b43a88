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

// countBugs hands triage a copy of the crashes. In their own folder it would replay the queue too.
func (t target) countBugs(ctx context.Context, crashes []string) (int, error) {
	if len(crashes) == 0 {
		return 0, nil
	}
	scratch, err := os.MkdirTemp("", "dssbench")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	folder := filepath.Join(scratch, "inputs")
	if err := copyInputs(crashes, folder); err != nil {
		return 0, err
	}
	args := []string{"triage", "--json", "--shrink-time", "0", "--jobs", "1", "--timeout", t.replayTimeout(), "--inputs", folder, "--", t.triageBuild()}
	printed, err := dsssched(ctx, slices.Concat(args, t.command[1:])...)
	if err != nil {
		return 0, fmt.Errorf("sorting the crashes in %s: %w", filepath.Dir(crashes[0]), err)
	}
	var report struct{ Bugs []json.RawMessage }
	if err := json.Unmarshal(printed, &report); err != nil {
		return 0, fmt.Errorf("the report of dsssched triage: %w", err)
	}
	return len(report.Bugs), nil
}

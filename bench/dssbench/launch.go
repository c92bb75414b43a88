package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// launchCommands returns `dsssched fuzz` on a trial's CPUs, or for a stock arm the commands
// of the fuzzers that it would start.
func (t trial) launchCommands(ctx context.Context, cpus []int, socket string) ([][]string, error) {
	// The campaign adds its finds to the corpus, so each trial needs its own.
	corpus := filepath.Join(t.folder, "corpus")
	if err := os.CopyFS(corpus, os.DirFS(t.target.seeds)); err != nil {
		return nil, err
	}
	confined := onCPUs(cpus...)
	folders := []string{"--corpus", corpus, "--output", t.out()}
	launch := slices.Concat(confined, t.arm.command, folders, t.target.flags("--dict", "--timeout"))
	if t.target.cmpLog != "" {
		launch = append(launch, "--cmplog", t.target.cmpLog)
	}
	if t.target.sanitizer != "" {
		launch = append(launch, "--sanitizer", t.target.sanitizer)
	}
	program := slices.Concat([]string{"--"}, t.target.command)
	if t.arm.kind == campaignArm {
		return [][]string{slices.Concat([]string{"env", "DSSSCHED_SOCKET=" + socket}, launch, program)}, nil
	}

	launch = slices.Concat(launch, []string{"--dry-run", "--json"}, program)
	dryRun := exec.CommandContext(ctx, launch[0], launch[1:]...)
	dryRun.Env = t.environment()
	printed, err := dryRun.Output()
	if failure := new(exec.ExitError); errors.As(err, &failure) {
		return nil, fmt.Errorf("arm %s: %s", t.arm.name, failure.Stderr)
	} else if err != nil {
		return nil, err
	}
	var plan struct {
		Fuzzers []struct{ Environment, Command []string }
	}
	if err := json.Unmarshal(printed, &plan); err != nil {
		return nil, fmt.Errorf("arm %s: reading its dry run: %w", t.arm.name, err)
	}
	var commands [][]string
	for _, fuzzer := range plan.Fuzzers {
		commands = append(commands, slices.Concat(confined, []string{"env"}, fuzzer.Environment, fuzzer.Command))
	}
	return commands, nil
}

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// launchCommands returns `dsssched fuzz` on a trial's CPUs, or for a stock arm the commands
// of the fuzzers that it would start.
func (t trial) launchCommands(ctx context.Context, cpus []int) ([][]string, error) {
	// The campaign adds its finds to the corpus, so each trial needs its own.
	corpus := filepath.Join(t.folder, "corpus")
	if err := os.CopyFS(corpus, os.DirFS(t.target.seeds)); err != nil {
		return nil, err
	}
	var list []string
	for _, cpu := range cpus {
		list = append(list, strconv.Itoa(cpu))
	}
	confined := []string{"taskset", "-c", strings.Join(list, ",")}
	launch := slices.Concat(confined, t.arm.command, []string{"--corpus", corpus, "--output", t.out()}, t.target.flags("--dict", "--timeout"))
	if t.target.cmpLog != "" {
		launch = append(launch, "--cmplog", t.target.cmpLog)
	}
	if t.target.sanitizer != "" {
		launch = append(launch, "--sanitizer", t.target.sanitizer)
	}
	if !t.arm.stock {
		return [][]string{slices.Concat(launch, []string{"--"}, t.target.command)}, nil
	}

	dryRun := exec.CommandContext(ctx, launch[0], slices.Concat(launch[1:], []string{"--dry-run", "--"}, t.target.command)...)
	dryRun.Env = t.environment()
	script, err := dryRun.Output()
	if failure := new(exec.ExitError); errors.As(err, &failure) {
		return nil, fmt.Errorf("arm %s: %s", t.arm.name, failure.Stderr)
	}
	return stockCommands(string(script), confined, corpus), err
}

// seedFlag names a folder that only the launcher fills. A shell may need its path quoted.
var seedFlag = regexp.MustCompile(` -i .*? -o `)

// stockCommands turns the lines of a dry run into commands that start from the given seeds.
func stockCommands(script string, prefix []string, seeds string) (commands [][]string) {
	for line := range strings.Lines(script) {
		if flag := seedFlag.FindString(line); flag != "" && !strings.HasPrefix(line, "#") {
			line = strings.Replace(strings.TrimSpace(line), flag, ` -i "$1" -o `, 1)
			commands = append(commands, slices.Concat(prefix, []string{"bash", "-c", "exec env " + line, "bash", seeds}))
		}
	}
	return commands
}

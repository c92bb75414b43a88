package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var ownPrograms = []string{"dsssched", "dssfuzz"}

// locate looks beside this executable, in a checkout's bin, and then on PATH. Only our own
// programs are taken from beside it: an afl-fuzz in /usr/bin must not override PATH's choice.
func locate(program string) string {
	if strings.Contains(program, "/") {
		return program
	}
	built := filepath.Join("bin", program)
	builtInfo, builtErr := os.Stat(built)
	if self, err := os.Executable(); err == nil && slices.Contains(ownPrograms, program) {
		beside := filepath.Join(filepath.Dir(self), program)
		// A folder's settings know the checkout's build by its short name.
		if info, err := os.Stat(beside); err == nil && !os.SameFile(info, builtInfo) {
			return beside
		}
	}
	if builtErr == nil {
		return built
	}
	if path, err := exec.LookPath(program); err == nil {
		return path
	}
	return program
}

// requireProgram says how to get a program that is missing.
func requireProgram(path string) error {
	if _, err := exec.LookPath(path); err == nil {
		return nil
	}
	switch {
	case strings.HasPrefix(path, "afl-"):
		return fmt.Errorf("%s is not on PATH; install AFL++ (Debian and Ubuntu: apt install afl++)", path)
	case slices.Contains(ownPrograms, path):
		return fmt.Errorf("%s is neither beside dssbench nor on PATH; "+
			"install the whole package, or run `make build` in the checkout", path)
	}
	return fmt.Errorf("%s is missing or not executable; build or install it", path)
}

// useSuite puts the afl-fuzz of a Debian suite first on PATH.
func useSuite(suite string) error {
	if suite == "" {
		return nil
	}
	folder, err := filepath.Abs(filepath.Join("build", "afl", suite, "bin"))
	if err == nil {
		_, err = os.Stat(filepath.Join(folder, "afl-fuzz"))
	}
	if err != nil {
		return fmt.Errorf("--suite: %w; run `.ci/debian-afl %s` at the top of the checkout", err, suite)
	}
	return os.Setenv("PATH", folder+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

var zInHelp = regexp.MustCompile(`(?m)^ +-z +- skip`)

// aflLacksZ is false for a missing afl-fuzz, which is another error.
func aflLacksZ(ctx context.Context) bool {
	help, _ := exec.CommandContext(ctx, locate("afl-fuzz"), "-h").Output() // it exits with 1
	return len(help) > 0 && !zInHelp.Match(help)
}

// dsssched runs one of its commands, and returns what that prints.
func dsssched(ctx context.Context, args ...string) ([]byte, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, locate("dsssched"), args...)
	cmd.Stderr = &complaints
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopPatience
	printed, err := cmd.Output()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil:
		return nil, fmt.Errorf("dsssched %s failed (%w)%s", args[0], err, lastWords(complaints.Bytes()))
	}
	return printed, nil
}

var terminalCode = regexp.MustCompile(`\x1b(\[[0-9;?]*[A-Za-z]|[()].)|[\x00-\x08\x0b-\x1f]`)

func plainText(log []byte) string { return terminalCode.ReplaceAllString(string(log), "") }

// lastWords quotes the end of a log, for the end of an error. afl-fuzz gives its
// remedy in a paragraph above its last lines, so a few would not do.
func lastWords(log []byte) string {
	const most = 16
	var lines []string
	for line := range strings.Lines(plainText(log)) {
		if line = strings.TrimSpace(line); line != "" {
			lines = append(lines, "\n  | "+line)
		}
	}
	if len(lines) == 0 {
		return ""
	}
	return "; its last words:" + strings.Join(lines[max(len(lines)-most, 0):], "")
}

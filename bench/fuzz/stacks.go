package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const (
	stackDepth  = 3
	stackMarker = "=== next crash"
	crashLimit  = 10 * time.Second
)

// distinctStacks replays crashes under gdb, and counts those that differ in
// their top frames. It returns -1 if gdb is not installed.
func distinctStacks(ctx context.Context, command, crashes []string) (int, error) {
	if len(crashes) == 0 {
		return 0, nil
	}
	if _, err := exec.LookPath("gdb"); err != nil {
		return -1, nil
	}
	// One session runs them all: loading the program takes longer than a crash.
	script := []string{"set print frame-arguments none", "set print frame-info location-and-address"}
	for _, crash := range crashes {
		run := "run"
		for _, arg := range command[1:] {
			run += " " + shellQuote(strings.ReplaceAll(arg, "@@", crash))
		}
		script = append(script, run+" <"+shellQuote(crash)+" >/dev/null 2>&1", `echo \n`+stackMarker+`\n`, "backtrace 24")
	}
	args := []string{"-nx", "-batch", "-iex", "set debuginfod enabled off"}
	for _, line := range script {
		args = append(args, "-ex", line)
	}
	limited, cancel := context.WithTimeout(ctx, time.Duration(len(crashes)+1)*crashLimit)
	defer cancel()
	gdb := exec.CommandContext(limited, "gdb", append(args, command[0])...)
	gdb.Env = append(os.Environ(), "ASAN_OPTIONS=abort_on_error=1:detect_leaks=0:symbolize=0", "SHELL=/bin/sh")
	output, _ := gdb.Output() // it fails if the last input no longer crashes
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}
	if limited.Err() != nil {
		return 0, fmt.Errorf("gdb hung on a crash in %s", filepath.Dir(crashes[0]))
	}
	return countStacks(string(output)), nil
}

func shellQuote(s string) string { return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'" }

var (
	frameLine = regexp.MustCompile(`(?m)^#\d+ +(?:0x[0-9a-f]+ in )?(.+?) \(`)
	// These frames are how any bug is reported, and say nothing of which it is.
	reportingFrame = regexp.MustCompile(`^(__|\?\?|raise$|abort$|pthread_kill|malloc_printerr$)`)
)

// countStacks ignores a crash that did not happen again, which has no frames.
func countStacks(output string) int {
	stacks := map[string]bool{}
	for _, backtrace := range strings.Split(output, stackMarker)[1:] {
		frames := frameLine.FindAllStringSubmatch(backtrace, -1)
		var top []string
		for _, frame := range frames {
			if len(top) < stackDepth && !reportingFrame.MatchString(frame[1]) {
				top = append(top, frame[1])
			}
		}
		if len(frames) > 0 {
			stacks[strings.Join(top, "\n")] = true
		}
	}
	return len(stacks)
}

package target

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// underGDB makes c run the stop's program in gdb, which writes what it finds to the run's log.
// It gives only addresses. The symbolizer names them, as it does a sanitizer's.
func (c *command) underGDB(gdb string, s *stop, folder string) {
	script := []string{
		"set disable-randomization off",
		"handle all nostop noprint pass",
		"handle " + unix.SignalName(s.signal) + " stop print",
	}
	// The loader's settings are for the target, and gdb starts that through $SHELL.
	c.env = slices.DeleteFunc(c.env, func(setting string) bool {
		isLoaders := strings.HasPrefix(setting, "LD_") && !strings.Contains(setting, "\n")
		if isLoaders {
			script = append(script, "set environment "+setting)
		}
		return isLoaders || strings.HasPrefix(setting, "SHELL=") || strings.HasPrefix(setting, "DEBUGINFOD_URLS=")
	})
	c.env = append(c.env, "SHELL=/bin/sh")
	script = append(script,
		"run",
		"set language c",
		"set backtrace past-main on",
		"set logging file "+filepath.Join(folder, logName+".gdb"),
		"set logging on",
		"info proc mappings",
		fmt.Sprintf(`frame apply %d -q printf "frame %%lx %%lx\n", $pc, $sp`, maxFrames),
	)

	c.path = gdb
	// Loading libc's separate debug information would triple gdb's time.
	c.args = []string{gdb, "-nx", "-batch", "-iex", "set auto-load off", "-iex", "set debug-file-directory"}
	for _, line := range script {
		c.args = append(c.args, "-ex", line)
	}
	c.args = append(c.args, "--args", s.program)
	input := filepath.Join(folder, filepath.Base(s.inputPath))
	for _, arg := range s.args[1:] {
		c.args = append(c.args, strings.ReplaceAll(arg, s.inputPath, input))
	}
}

var gdbFrame = regexp.MustCompile(`(?m)^frame ([0-9a-f]+) ([0-9a-f]+)$`)

func parseGDB(log string) []call {
	memory := parseMaps(log)
	var calls []call
	var innermost uint64
	for i, frame := range gdbFrame.FindAllStringSubmatch(log, -1) {
		pc, _ := strconv.ParseUint(frame[1], 16, 64)
		sp, _ := strconv.ParseUint(frame[2], 16, 64)
		if i == 0 {
			innermost = sp
		}
		calls = append(calls, call{address: memory.code(pc), depth: sp - innermost})
	}
	return calls
}

package forkserver

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/libfuzzer"
	"github.com/dsssched/dsssched/clients/internal/sanitizer"
)

// A Target is a command, what its executable says about itself, and what the
// AFL_* variables say about running it. Start makes its own. Inspect is for a
// caller that starts the processes itself, and wants to treat them as Start would.
type Target struct {
	binary.Program

	// Env is the target's whole environment, with AFL_PRELOAD, AFL_TARGET_ENV
	// and the sanitizers' options applied.
	Env []string
	// TempDir is the folder for input files: AFL_TMPDIR, or the system's.
	TempDir string
	// KillSignal ends a run that takes too long: AFL_KILL_SIGNAL, or SIGKILL.
	KillSignal syscall.Signal
	// Flags is what the arguments of a libFuzzer binary say.
	Flags libfuzzer.Flags
	// UsesFutex says that a persistent process is woken directly, and not by its fork server.
	UsesFutex bool

	variables
	command    []string
	crashExits []int
}

// Inspect finds the program of options.Command, which need not be instrumented,
// and reads the AFL_* variables from this process's environment and options.Env.
func Inspect(options Options) (*Target, error) {
	if len(options.Command) == 0 {
		return nil, errors.New("no target: name the program to run and its arguments")
	}
	path, err := binary.Find(options.Command[0])
	if err != nil {
		return nil, err
	}
	file, err := binary.Open(path)
	if err != nil {
		return nil, fmt.Errorf("reading the target %s: %w", path, err)
	}
	defer file.Close()
	t := &Target{Program: file.Program(), command: options.Command}
	if t.Foreign != "" {
		return nil, fmt.Errorf("target %s %s", path, t.Foreign)
	}
	env, err := newEnvironment(options.Env)
	if err != nil {
		return nil, err
	}
	if err := t.readVariables(env); err != nil {
		return nil, err
	}
	if t.IsLibFuzzer() {
		if t.Flags, err = libfuzzer.ParseFlags(t.command[1:], t.placeholder); err != nil {
			return nil, fmt.Errorf("the arguments of %s: %w", path, err)
		}
		// Our driver is its only fork server, and has one way to be persistent.
		t.noForkServer, t.pipesOnly = false, false
		t.crashExits = append(t.crashExits, libfuzzer.CrashExits...)
	}
	t.UsesFutex = t.Persistent && !t.noForkServer && !t.pipesOnly && !options.Isolate &&
		(t.IsLibFuzzer() || file.Mentions(syncVariable))
	sanitizers := sanitizer.Read(file, t.Runtime, env)
	t.Env = compact(slices.Concat(env, loaderSettings(env), sanitizers.ForFuzzing()))
	if t.Runtime != "" && sanitizers.FuzzerChecksLeaks() {
		t.crashExits = append(t.crashExits, sanitizer.LeakExit)
	}
	// These two runtimes can go on after a report, and then tell of it in their exit status.
	if (t.Runtime == binary.MSan || t.Runtime == binary.TSan) && !sanitizers.IsOn("halt_on_error", true) {
		t.crashExits = append(t.crashExits, sanitizer.ReportExit)
	}
	return t, nil
}

// IsCrashExit reports whether exiting with this status is a crash. It is if
// AFL_CRASH_EXITCODE says so, or if the target's sanitizer is set to report in that way.
func (t *Target) IsCrashExit(status int) bool { return slices.Contains(t.crashExits, status) }

// TakesFile reports whether an argument stands for the input file.
func (t *Target) TakesFile() bool {
	return slices.ContainsFunc(t.command[1:], func(arg string) bool { return strings.Contains(arg, t.placeholder) })
}

// Arguments returns the command, with its name first and inputPath in place of "@@".
func (t *Target) Arguments(inputPath string) []string {
	args := slices.Clone(t.command)
	for i := 1; i < len(args); i++ {
		args[i] = strings.ReplaceAll(args[i], t.placeholder, inputPath)
	}
	return args
}

package forkserver

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A Target is a command, what its executable says about itself, and what the
// AFL_* variables say about running it. Start makes its own. Inspect is for a
// caller that starts the processes itself, and wants to treat them as Start would.
type Target struct {
	Path         string // the executable, as found through $PATH
	Instrumented bool   // by one of AFL's compilers
	Script       bool   // it starts with "#!", so the rest may be true of what it runs
	Sanitized    bool   // it has a sanitizer's runtime
	LibFuzzer    bool   // linked with libFuzzer, so it fuzzes by itself unless it is given a file
	Driver       bool   // linked with AFL++'s driver for libFuzzer harnesses, which outside a fuzzer needs a file too

	// Env is the target's whole environment, with AFL_PRELOAD, AFL_TARGET_ENV
	// and the sanitizers' options applied.
	Env []string
	// TempDir is the folder for input files: AFL_TMPDIR, or the system's.
	TempDir string
	// KillSignal ends a run that takes too long: AFL_KILL_SIGNAL, or SIGKILL.
	KillSignal syscall.Signal

	variables
	command    []string
	persistent bool
	deferred   bool
	sanitizer  sanitizer
	crashExits []int
}

// Inspect finds the program of options.Command, which need not be instrumented,
// and reads the AFL_* variables from this process's environment and options.Env.
//
// Each of sanitizerFlags, such as "symbolize=1", replaces a default that suits
// fuzzing. What the user has put in ASAN_OPTIONS and its like wins over both.
func Inspect(options Options, sanitizerFlags ...string) (*Target, error) {
	if len(options.Command) == 0 {
		return nil, errors.New("no target: name the program to run and its arguments")
	}
	path, err := findProgram(options.Command[0])
	if err != nil {
		return nil, err
	}
	t := &Target{Path: path, command: options.Command}
	if err := t.readExecutable(); err != nil {
		return nil, fmt.Errorf("reading the target %s: %w", path, err)
	}
	env, err := newEnvironment(options.Env)
	if err != nil {
		return nil, err
	}
	if err := t.readVariables(env); err != nil {
		return nil, err
	}
	t.crashExits = append(t.crashExits, t.sanitizer.configure(env, sanitizerFlags)...)
	t.Env = env.list()
	return t, nil
}

func findProgram(name string) (string, error) {
	path, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("target %s is not in $PATH; for a program in this folder write ./%[1]s", name)
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("target %s does not exist; check the path, or build it first", name)
	case err != nil:
		return "", fmt.Errorf("target %s is not an executable file: %w", name, errors.Unwrap(err))
	}
	return path, nil
}

// readExecutable looks for the strings that runtimes leave in a program, which
// survive stripping. It maps the file, because a sanitizer build can take gigabytes.
func (t *Target) readExecutable() error {
	file, err := os.Open(t.Path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return err
	}
	image, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	has := func(marker string) bool { return bytes.Contains(image, []byte(marker)) }
	t.Script = bytes.HasPrefix(image, []byte("#!"))
	t.Instrumented = has("__AFL_SHM_ID\x00")
	t.LibFuzzer = !t.Script && has("ERROR: libFuzzer: ")
	t.Driver = !t.Script && has("AFL_DRIVER_STDERR_DUPLICATE_FILENAME")
	t.persistent = has("##SIG_AFL_PERSISTENT##\x00")
	t.deferred = has("##SIG_AFL_DEFER_FORKSRV##\x00")
	t.sanitizer = findSanitizer(has)
	t.Sanitized = len(t.sanitizer.reads) > 0
	return unix.Munmap(image)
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

// Persistent reports whether a Server can run many inputs in one process of the target.
func (t *Target) Persistent() bool { return t.persistent && !t.noForkServer }

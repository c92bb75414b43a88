package forkserver

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

const (
	filePlaceholder = "@@"
	// These sanitizers report through an exit status in place of a signal.
	msanExit = 86
	lsanExit = 23
)

// A target is a command and what its executable says about itself.
type target struct {
	path    string
	command []string

	instrumented, script bool
	persistent, deferred bool
	msan, lsan           bool
}

func inspect(command []string) (*target, error) {
	if len(command) == 0 {
		return nil, errors.New("no target: name the program to run and its arguments")
	}
	name := command[0]
	path, err := exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("target %s is not in $PATH; for a program in this folder write ./%[1]s", name)
	case errors.Is(err, fs.ErrNotExist):
		return nil, fmt.Errorf("target %s does not exist; check the path, or build it first", name)
	case err != nil:
		return nil, fmt.Errorf("target %s is not an executable file: %w", name, errors.Unwrap(err))
	}
	image, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the target: %w", err)
	}
	has := func(marker string) bool { return bytes.Contains(image, []byte(marker)) }
	return &target{
		path:         path,
		command:      command,
		script:       bytes.HasPrefix(image, []byte("#!")),
		instrumented: has("__AFL_SHM_ID\x00"),
		// As with afl-fuzz, the variables are for a target behind a wrapper.
		persistent: has("##SIG_AFL_PERSISTENT##\x00") || os.Getenv("AFL_PERSISTENT") != "",
		deferred:   has("##SIG_AFL_DEFER_FORKSRV##\x00") || os.Getenv("AFL_DEFER_FORKSRV") != "",
		msan:       has("__msan_init"),
		lsan:       has("__lsan_init") || has("__asan_init"),
	}, nil
}

func (t *target) isSanitizerExit(status int) bool {
	return t.msan && status == msanExit || t.lsan && status == lsanExit
}

func (t *target) takesFile() bool {
	return slices.ContainsFunc(t.command[1:], func(arg string) bool { return strings.Contains(arg, filePlaceholder) })
}

func (t *target) arguments(inputPath string) []string {
	args := slices.Clone(t.command)
	for i := 1; i < len(args); i++ {
		args[i] = strings.ReplaceAll(args[i], filePlaceholder, inputPath)
	}
	return args
}

// sanitizerDefaults make a report end the process at once, in a way that shows,
// and leave out the work that only serves a human reader.
var sanitizerDefaults = map[string]string{
	"ASAN_OPTIONS":  sanitizerCommon + ":detect_leaks=0:detect_odr_violation=0",
	"UBSAN_OPTIONS": sanitizerCommon + ":halt_on_error=1",
	"MSAN_OPTIONS":  sanitizerCommon + ":exit_code=" + strconv.Itoa(msanExit),
	// AddressSanitizer reads this one too, and last, so it must not undo the
	// user's ASAN_OPTIONS.
	"LSAN_OPTIONS": "exitcode=" + strconv.Itoa(lsanExit),
}

const sanitizerCommon = "abort_on_error=1:symbolize=0:malloc_context_size=0:allocator_may_return_null=1:" +
	"handle_segv=0:handle_sigbus=0:handle_abort=0:handle_sigfpe=0:handle_sigill=0"

func (t *target) environment(extra []string, coverageID, inputID int) []string {
	// Binding symbols once, in the fork server, saves doing it in every child.
	settings := map[string]string{"LD_BIND_NOW": "1"}
	for _, setting := range slices.Concat(os.Environ(), extra) {
		if name, value, _ := strings.Cut(setting, "="); !strings.HasPrefix(name, "__AFL_") {
			settings[name] = value
		}
	}
	for name, defaults := range sanitizerDefaults {
		// A sanitizer takes the last value of a flag, so the user's own win.
		settings[name] = strings.TrimSuffix(defaults+":"+settings[name], ":")
	}
	if preload := settings["AFL_PRELOAD"]; preload != "" {
		settings["LD_PRELOAD"] = preload
	}
	settings["__AFL_SHM_ID"] = strconv.Itoa(coverageID)
	settings["__AFL_SHM_FUZZ_ID"] = strconv.Itoa(inputID)
	settings["AFL_MAP_SIZE"] = strconv.Itoa(maxMapSize)
	if t.persistent {
		settings["__AFL_PERSISTENT"] = "1"
	}
	if t.deferred {
		settings["__AFL_DEFER_FORKSRV"] = "1"
	}
	env := make([]string, 0, len(settings))
	for name, value := range settings {
		env = append(env, name+"="+value)
	}
	slices.Sort(env)
	return env
}

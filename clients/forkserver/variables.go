package forkserver

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
)

// obeyed lists the AFL_* variables that take effect wherever this package runs a target.
var obeyed = []string{
	// Read in this file.
	"AFL_ALLOW_CORES", "AFL_CRASH_EXITCODE", "AFL_DEBUG_CHILD", "AFL_DEFER_FORKSRV", "AFL_FORKSRV_INIT_TMOUT",
	"AFL_INPUT_PLACEHOLDER", "AFL_KILL_SIGNAL", "AFL_MAP_SIZE", "AFL_MAPSIZE", "AFL_NO_FORKSRV", "AFL_PERSISTENT",
	"AFL_OLD_CHILD_SYNC", "AFL_PRELOAD", "AFL_TARGET_ENV", "AFL_TMPDIR",
	// Read by the runtime, the driver or a preloaded library, inside the target.
	"AFL_ALIGNED_ALLOC", "AFL_CMPLOG_MAX_LEN", "AFL_DEBUG",
	"AFL_DRIVER_STDERR_DUPLICATE_FILENAME", "AFL_FUZZER_LOOPCOUNT",
	"AFL_LD_HARD_FAIL", "AFL_LD_LIMIT_MB", "AFL_LD_NO_CALLOC_OVER", "AFL_LD_VERBOSE", "AFL_NO_C11", "AFL_NO_IJON",
	"AFL_OLD_FORKSERVER", "AFL_QUIET", "AFL_RANDOM_ALLOC_CANARY", "AFL_TOKEN_FILE",
	// These turn off checks that are never made here.
	"AFL_ALLOW_TMP", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_SKIP_BIN_CHECK", "AFL_SKIP_CPUFREQ",
}

// IgnoredVariables returns the sorted names of the AFL_* variables that are set
// but have no effect: those that neither this package nor the caller obeys.
// A program should show them to its user once.
func IgnoredVariables(obeyedByCaller ...string) []string {
	return afl.Environ().Ignored(slices.Concat(obeyed, obeyedByCaller)...)
}

// variables holds the settings that only a Server needs.
type variables struct {
	placeholder  string
	startTimeout time.Duration // 0 if it is not set
	silentMap    int           // the map's size if the target announces none
	noForkServer bool
	pipesOnly    bool
	showOutput   bool
	allowCores   bool
}

func (t *Target) readVariables(env afl.Environment) error {
	t.placeholder = cmp.Or(env.Get("AFL_INPUT_PLACEHOLDER"), "@@")
	t.noForkServer = env.IsOn("AFL_NO_FORKSRV")
	t.pipesOnly = env.IsOn("AFL_OLD_CHILD_SYNC") || env.IsOn("AFL_OLD_FORKSERVER")
	t.showOutput = env.IsOn("AFL_DEBUG_CHILD")
	t.allowCores = env.IsOn("AFL_ALLOW_CORES")
	// As with afl-fuzz, these two are for a target behind a wrapper.
	t.Persistent = t.Persistent || env.IsOn("AFL_PERSISTENT")
	t.Deferred = t.Deferred || env.IsOn("AFL_DEFER_FORKSRV")

	t.TempDir = cmp.Or(env.Get("AFL_TMPDIR"), os.TempDir())
	if info, err := os.Stat(t.TempDir); env.Get("AFL_TMPDIR") != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("AFL_TMPDIR is %q, which is not a folder; create it, or unset the variable", t.TempDir)
	}
	return t.readNumbers(env)
}

func (t *Target) readNumbers(env afl.Environment) error {
	t.KillSignal = syscall.SIGKILL
	t.silentMap = classicMapSize
	setMap := func(n int) { t.silentMap = min(max(n, classicMapSize), maxMapSize) }
	setStart := func(n int) { t.startTimeout = time.Duration(n) * time.Millisecond }
	for _, v := range []struct {
		name, meaning string
		least, most   int
		set           func(int)
	}{
		// AFL takes the status for a signed byte, so -1 means 255.
		{"AFL_CRASH_EXITCODE", "an exit status", -128, 255, func(n int) { t.crashExits = []int{n & 0xff} }},
		{"AFL_FORKSRV_INIT_TMOUT", "a time in milliseconds", 0, math.MaxInt32, setStart},
		{"AFL_KILL_SIGNAL", "a signal's number", 1, 64, func(n int) { t.KillSignal = syscall.Signal(n) }},
		{"AFL_MAPSIZE", "a size in bytes", 1, math.MaxInt32, setMap},
		{"AFL_MAP_SIZE", "a size in bytes", 1, math.MaxInt32, setMap},
	} {
		n, isSet, err := env.Number(v.name, v.meaning, v.least, v.most)
		if err != nil {
			return err
		}
		if isSet {
			v.set(n)
		}
	}
	return nil
}

// newEnvironment is this process's environment, then AFL_TARGET_ENV, then extra. It leaves out
// the variables by which a fuzzer above us would claim the target.
func newEnvironment(extra []string) (afl.Environment, error) {
	env := append(afl.Environ(), extra...)
	forTarget, err := env.ForTarget()
	return slices.DeleteFunc(slices.Concat(env, forTarget, extra), func(setting string) bool {
		return strings.HasPrefix(setting, "__AFL_") || strings.HasPrefix(setting, syncVariable+"=")
	}), err
}

func loaderSettings(env afl.Environment) (settings []string) {
	if preload := env.Get("AFL_PRELOAD"); preload != "" {
		settings = append(settings, "LD_PRELOAD="+preload)
	}
	// Binding symbols once, in the fork server, saves doing it in every child.
	chosen := slices.ContainsFunc(env, func(setting string) bool { return strings.HasPrefix(setting, "LD_BIND_NOW=") })
	if !chosen && env.Get("LD_BIND_LAZY") == "" {
		settings = append(settings, "LD_BIND_NOW=1")
	}
	return settings
}

// compact keeps the last setting of each variable, since a program would see the first.
func compact(settings []string) []string { return (&exec.Cmd{Env: settings}).Environ() }

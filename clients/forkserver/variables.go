package forkserver

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// obeyed lists the AFL_* variables that take effect wherever this package runs a target.
var obeyed = []string{
	// Read in this file.
	"AFL_ALLOW_CORES", "AFL_CRASH_EXITCODE", "AFL_DEBUG_CHILD", "AFL_DEFER_FORKSRV", "AFL_FORKSRV_INIT_TMOUT",
	"AFL_INPUT_PLACEHOLDER", "AFL_KILL_SIGNAL", "AFL_MAP_SIZE", "AFL_MAPSIZE", "AFL_NO_FORKSRV", "AFL_PERSISTENT",
	"AFL_OLD_CHILD_SYNC", "AFL_PRELOAD", "AFL_TARGET_ENV", "AFL_TMPDIR",
	// Read by the runtime, the driver or a preloaded library, inside the target.
	"AFL_ALIGNED_ALLOC", "AFL_CMPLOG_MAX_LEN", "AFL_DEBUG", "AFL_DRIVER_STDERR_DUPLICATE_FILENAME", "AFL_FUZZER_LOOPCOUNT",
	"AFL_LD_HARD_FAIL", "AFL_LD_LIMIT_MB", "AFL_LD_NO_CALLOC_OVER", "AFL_LD_VERBOSE", "AFL_NO_C11", "AFL_NO_IJON",
	"AFL_OLD_FORKSERVER", "AFL_QUIET", "AFL_RANDOM_ALLOC_CANARY", "AFL_TOKEN_FILE",
	// These turn off checks that are never made here.
	"AFL_ALLOW_TMP", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES", "AFL_SKIP_BIN_CHECK", "AFL_SKIP_CPUFREQ",
}

// IgnoredVariables returns the sorted names of the AFL_* variables that are set
// but have no effect: those that neither this package nor the caller obeys.
// A program should show them to its user once.
func IgnoredVariables(obeyedByCaller ...string) []string {
	var ignored []string
	for _, setting := range os.Environ() {
		name, value, _ := strings.Cut(setting, "=")
		if strings.HasPrefix(name, "AFL_") && value != "" && !slices.Contains(obeyed, name) && !slices.Contains(obeyedByCaller, name) {
			ignored = append(ignored, name)
		}
	}
	slices.Sort(ignored)
	return slices.Compact(ignored)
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

// readVariables fills in t, and changes env into what the target should get.
func (t *Target) readVariables(env environment) error {
	t.placeholder = cmp.Or(env["AFL_INPUT_PLACEHOLDER"], "@@")
	t.noForkServer = env.isOn("AFL_NO_FORKSRV")
	t.pipesOnly = env.isOn("AFL_OLD_CHILD_SYNC") || env.isOn("AFL_OLD_FORKSERVER")
	t.showOutput = env.isOn("AFL_DEBUG_CHILD")
	t.allowCores = env.isOn("AFL_ALLOW_CORES")
	// As with afl-fuzz, these two are for a target behind a wrapper.
	t.persistent = t.persistent || env.isOn("AFL_PERSISTENT")
	t.deferred = t.deferred || env.isOn("AFL_DEFER_FORKSRV")

	t.TempDir = cmp.Or(env["AFL_TMPDIR"], os.TempDir())
	if info, err := os.Stat(t.TempDir); env["AFL_TMPDIR"] != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("AFL_TMPDIR is %q, which is not a folder; create it, or unset the variable", t.TempDir)
	}
	if preload := env["AFL_PRELOAD"]; preload != "" {
		env["LD_PRELOAD"] = preload
	}
	// Binding symbols once, in the fork server, saves doing it in every child.
	if _, chosen := env["LD_BIND_NOW"]; !chosen && env["LD_BIND_LAZY"] == "" {
		env["LD_BIND_NOW"] = "1"
	}
	return t.readNumbers(env)
}

func (t *Target) readNumbers(env environment) error {
	t.KillSignal = syscall.SIGKILL
	t.silentMap = classicMapSize
	setMap := func(n int) { t.silentMap = min(max(n, classicMapSize), maxMapSize) }
	for _, v := range []struct {
		name, meaning string
		least, most   int
		set           func(int)
	}{
		// AFL takes the status for a signed byte, so -1 means 255.
		{"AFL_CRASH_EXITCODE", "an exit status", -128, 255, func(n int) { t.crashExits = []int{n & 0xff} }},
		{"AFL_FORKSRV_INIT_TMOUT", "a time in milliseconds", 0, math.MaxInt32, func(n int) { t.startTimeout = time.Duration(n) * time.Millisecond }},
		{"AFL_KILL_SIGNAL", "a signal's number", 1, 64, func(n int) { t.KillSignal = syscall.Signal(n) }},
		{"AFL_MAPSIZE", "a size in bytes", 1, math.MaxInt32, setMap},
		{"AFL_MAP_SIZE", "a size in bytes", 1, math.MaxInt32, setMap},
	} {
		text := strings.TrimSpace(env[v.name])
		if text == "" {
			continue
		}
		n, err := strconv.Atoi(text)
		if err != nil || n < v.least || n > v.most {
			return fmt.Errorf("%s is %q, but must be %s, from %d to %d", v.name, text, v.meaning, v.least, v.most)
		}
		v.set(n)
	}
	return nil
}

// An environment maps the names of variables to their values.
type environment map[string]string

// targetSetting matches the start of AFL_TARGET_ENV: NAME=value, NAME='value' or NAME="value".
var targetSetting = regexp.MustCompile(`^([A-Za-z_]\w*)=(?:'([^']*)'|"([^"]*)"|([^\s'"]\S*|))(?:\s+|$)`)

// newEnvironment is this process's environment, then AFL_TARGET_ENV, then extra.
func newEnvironment(extra []string) (environment, error) {
	env := environment{}
	env.add(os.Environ())
	env.add(extra)
	for rest := strings.TrimSpace(env["AFL_TARGET_ENV"]); rest != ""; {
		match := targetSetting.FindStringSubmatch(rest)
		if match == nil {
			return nil, fmt.Errorf(`AFL_TARGET_ENV cannot be read from %q on; write it as "A=1 B='two words'"`, rest)
		}
		env[match[1]] = match[2] + match[3] + match[4]
		rest = rest[len(match[0]):]
	}
	env.add(extra)
	return env, nil
}

// add leaves out the variables by which a fuzzer above us would claim the target.
func (e environment) add(settings []string) {
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		if !strings.HasPrefix(name, "__AFL_") && name != syncVariable {
			e[name] = value
		}
	}
}

func (e environment) isOn(name string) bool { return e[name] != "" && e[name] != "0" }

func (e environment) list() []string {
	settings := make([]string, 0, len(e))
	for name, value := range e {
		settings = append(settings, name+"="+value)
	}
	slices.Sort(settings)
	return settings
}

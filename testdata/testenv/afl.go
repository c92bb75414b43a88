package testenv

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// AFL is one of Debian's builds of AFL++: the installed one, or that of a suite which
// .ci/debian-afl has unpacked. Its methods skip a test if it is missing; in CI they fail it.
type AFL string

// The versions are those of Debian 12, on which CI runs.
const (
	InstalledAFL AFL = "installed" // 4.04c
	TrixieAFL    AFL = "trixie"    // 4.21c
	SidAFL       AFL = "sid"       // 5.02c or later
)

// EachAFL runs a subtest for each build, oldest first. It is for what differs between versions.
func EachAFL(t *testing.T, test func(t *testing.T, afl AFL)) {
	for _, afl := range []AFL{InstalledAFL, TrixieAFL, SidAFL} {
		t.Run(string(afl), func(t *testing.T) { test(t, afl) })
	}
}

// Run runs a subtest for this build, or with DSSSCHED_LONG_TESTS for each.
func (a AFL) Run(t *testing.T, test func(t *testing.T, afl AFL)) {
	if Scale(false, true) {
		EachAFL(t, test)
	} else {
		t.Run(string(a), func(t *testing.T) { test(t, a) })
	}
}

// EachPatchedAFL runs a subtest for each afl-fuzz in DSSSCHED_PATCHED_AFL, a list like PATH.
// The checkout holds no source of AFL, so without that variable the subtest is skipped, even in CI.
func EachPatchedAFL(t *testing.T, test func(t *testing.T, program string)) {
	t.Run("patched", func(t *testing.T) {
		programs := filepath.SplitList(os.Getenv("DSSSCHED_PATCHED_AFL"))
		if len(programs) == 0 {
			t.Skip("DSSSCHED_PATCHED_AFL names no patched afl-fuzz; see CONTRIBUTING.md")
		}
		for _, program := range programs {
			t.Run(filepath.Base(filepath.Dir(program)), func(t *testing.T) { test(t, program) })
		}
	})
}

// Patient is the setting under which afl-fuzz waits for each pick, however busy the machine is.
const Patient = "DSSSCHED_PATIENCE_MS=60000"

// QuietAFL returns the settings that spare a fuzzer its screen, and its demands on the
// kernel's set-up and on a free core.
func QuietAFL() []string {
	return []string{"AFL_NO_UI=1", "AFL_NO_AFFINITY=1", "AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1"}
}

// Fuzz returns the path of its afl-fuzz.
func (a AFL) Fuzz(t testing.TB) string { return a.tool(t, "afl-fuzz") }

// Showmap returns the path of its afl-showmap.
func (a AFL) Showmap(t testing.TB) string { return a.tool(t, "afl-showmap") }

// OnPath returns a setting of PATH under which its tools are found first.
func (a AFL) OnPath(t testing.TB) string {
	return "PATH=" + filepath.Dir(a.Fuzz(t)) + ":" + os.Getenv("PATH")
}

// Version returns what afl-fuzz calls itself, such as "4.21c". Versions compare as text.
func (a AFL) Version(t testing.TB) string {
	t.Helper()
	help, _ := exec.Command(a.Fuzz(t), "-h").CombinedOutput() // some versions exit with 1
	version := regexp.MustCompile(`afl-fuzz\+\+(\d\.\d+[a-z])`).FindSubmatch(help)
	if version == nil {
		t.Fatalf("%s names no version:\n%s", a.Fuzz(t), help)
	}
	return string(version[1])
}

// Target compiles a C file of the checkout with the installed afl-clang-fast, links it
// with this version's runtime, and returns the executable's path.
func (a AFL) Target(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return a.Variant(t, source, nil, flags...)
}

// CmpLog is like Target, for the build that afl-fuzz takes with -c.
func (a AFL) CmpLog(t testing.TB, source string, flags ...string) string {
	t.Helper()
	return a.Variant(t, source, []string{"AFL_LLVM_CMPLOG=1"}, flags...)
}

// Variant is like Target, with settings such as AFL_LLVM_LAF_ALL=1 in the compiler's environment.
func (a AFL) Variant(t testing.TB, source string, settings []string, flags ...string) string {
	t.Helper()
	return a.link(t, instrument(t, source, settings, flags), flags)
}

func (a AFL) tool(t testing.TB, name string) string {
	t.Helper()
	if a != InstalledAFL {
		name = Path("build", "afl", string(a), "bin", name)
	}
	Need(t, name)
	path, err := exec.LookPath(name)
	Must(t, err)
	return path
}

// instrument returns an object file, which all versions share.
func instrument(t testing.TB, source string, settings, flags []string) string {
	t.Helper()
	Need(t, "afl-clang-fast")
	return buildIfMissing(t, recipeName(t, source, settings, flags)+".o", func(output string) *exec.Cmd {
		cmd := exec.Command("afl-clang-fast", append([]string{"-O1", "-c", "-o", output, source}, flags...)...)
		cmd.Env = append(os.Environ(), settings...)
		return cmd
	})
}

func (a AFL) link(t testing.TB, object string, flags []string) string {
	t.Helper()
	linker := "afl-clang-fast"
	arguments := []string{object}
	if a != InstalledAFL {
		linker = "clang"
		runtime := Path("build", "afl", string(a), "runtime.flags")
		Need(t, linker, runtime)
		arguments = append(arguments, "@"+runtime)
	}
	arguments = append(arguments, flags...)
	name := strings.TrimSuffix(filepath.Base(object), ".o") + "-" + a.Version(t)
	return buildIfMissing(t, name, func(output string) *exec.Cmd {
		return exec.Command(linker, append(arguments, "-lm", "-o", output)...)
	})
}

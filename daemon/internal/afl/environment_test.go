package afl

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// build compiles C text into folder/name.
func build(t *testing.T, folder, name, text string, flags ...string) string {
	path := filepath.Join(folder, name)
	cmd := exec.Command("cc", append([]string{"-xc", "-", "-o", path}, flags...)...)
	cmd.Stdin = strings.NewReader(text)
	if log, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	return path
}

func TestEnvironment(t *testing.T) {
	testenv.Need(t, "cc", "afl-fuzz", "afl-showmap")
	t.Setenv("XDG_CACHE_HOME", testenv.Path("build", "test", "cache"))
	plugin, err := Plugin()
	check(t, err)

	folder := t.TempDir()
	mentioning := func(name, words string) string {
		return build(t, folder, name, fmt.Sprintf("const char words[] = %q; int main(void) {}", words))
	}
	const classicWords, plusWords = "fuzzer_stats AFL_SKIP_CPUFREQ __AFL_SHM_ID ", libraryVariable + " afl_custom_fuzz_count "
	classic := mentioning("classic", classicWords)
	older := mentioning("older", classicWords+plusWords)
	newer := mentioning("newer", classicWords+plusWords+"AFL_NO_FASTRESUME")
	patched := mentioning("patched", classicWords+plusWords+"DSSSCHED_SOCKET")
	mutator := build(t, folder, "mutator.so", "void afl_custom_fuzz(void) {}", "-shared")
	repairer := build(t, folder, "repairer.so", "void afl_custom_post_process(void) {}", "-shared")
	const only = "AFL_CUSTOM_MUTATOR_ONLY=1"
	loading := func(libraries ...string) string { return libraryVariable + "=" + strings.Join(libraries, ";") }

	for _, c := range []struct {
		command, environ, want string
	}{
		{older + " -i in -- ./target", "HOME=/h", "HOME=/h " + loading(plugin)},
		{"timeout 5 env A=b " + older + " -L -1 ./target -L 0", "", loading(plugin)},
		{older + " -T -Lucky -- -L", "AFL_NO_STARTUP_CALIBRATION=1", loading(plugin)},
		{newer, "", loading(plugin) + " AFL_NO_FASTRESUME=1"},
		{older, loading("a.so,/old/" + pluginName + ":b.so"), loading(plugin, "a.so", "b.so")},
		{older, only + " " + loading(mutator), only + " " + loading(plugin, mutator)},
		{older, only + " AFL_PYTHON_MODULE=m", only + " AFL_PYTHON_MODULE=m " + loading(plugin)},
		{older, only + " " + loading(repairer), loading(plugin, repairer)},
		{patched + " -L 0", "HOME=/h", "HOME=/h"},
		{patched, loading(plugin, "a.so"), loading("a.so")},
		{patched, loading(plugin), ""},
	} {
		got, err := Environment(strings.Fields(c.command), strings.Fields(c.environ))
		if err != nil || !slices.Equal(got, strings.Fields(c.want)) {
			t.Errorf("%s %s:\n got %q, %v\nwant %q", c.environ, c.command, got, err, c.want)
		}
	}

	for _, command := range []string{"afl-fuzz", "afl-showmap", "sh fuzz.sh", "no-such-program"} {
		got, err := Environment(strings.Fields(command), []string{only})
		if err != nil || !slices.Contains(got, loading(plugin)) || slices.Contains(got, only) == (command == "afl-fuzz") {
			t.Errorf("%s: got %q, %v", command, got, err)
		}
	}

	for command, want := range map[string]string{
		classic:                                "dsssched afl patch",
		older + " -i in -L 0 -- ./target":      "-L 0 (MOpt)",
		older + " -DL5 ./target":               "-L 5 (MOpt)",
		"env " + loading("a.so") + " " + older: "in front of dsssched",
	} {
		if _, err := Environment(strings.Fields(command), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", command, err, want)
		}
	}
}

func TestPluginIsBuiltOnceAndWhole(t *testing.T) {
	testenv.Need(t, "cc")
	t.Setenv("XDG_CACHE_HOME", filepath.Join(t.TempDir(), "a cache"))
	t.Setenv("CC", "afl-clang-fast")
	var paths [3]string
	var users sync.WaitGroup
	for i := range paths {
		users.Go(func() {
			var err error
			if paths[i], err = Plugin(); err != nil || !exports(paths[i], "afl_custom_init") {
				t.Errorf("%s: %v", paths[i], err)
			}
		})
	}
	users.Wait()
	if left, err := os.ReadDir(filepath.Dir(paths[0])); err != nil || len(left) != 1 || paths[0] != paths[1] || paths[0] != paths[2] {
		t.Errorf("%q, beside %v: %v", paths, left, err)
	}
	if exports(paths[0], "dss_open") {
		t.Error("the client's names could clash with another mutator's")
	}

	t.Setenv("PATH", "")
	if again, err := Plugin(); again != paths[0] || err != nil {
		t.Errorf("a second use needs a compiler: %v", err)
	}
}

func TestPluginErrorsNameTheRemedy(t *testing.T) {
	broken := files{"bin/cc": "#!/bin/sh\necho no stdio.h; exit 1", "file": "in the way"}.plant(t)
	check(t, os.Chmod(filepath.Join(broken, "bin", "cc"), 0o700))
	for _, c := range []struct{ cache, path, want string }{
		{t.TempDir(), "", "apt install gcc"},
		{t.TempDir(), filepath.Join(broken, "bin"), "libc6-dev)\nno stdio.h"},
		{filepath.Join(broken, "file"), filepath.Join(broken, "bin"), "set XDG_CACHE_HOME"},
		{filepath.Join(broken, "a,b"), "", "would split"},
	} {
		t.Setenv("XDG_CACHE_HOME", c.cache)
		t.Setenv("PATH", c.path)
		if _, err := Plugin(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func exports(library, name string) bool {
	names, _ := dynamicSymbols(library) // none, if it is not a whole library
	return slices.Contains(names, name)
}

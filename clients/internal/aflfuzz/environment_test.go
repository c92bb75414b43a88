package aflfuzz

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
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

// Programs with the strings by which fuzzers are known.
type pretenders struct{ classic, older, newer, newest, patched string }

func pretend(t *testing.T) pretenders {
	testenv.Need(t, "cc")
	folder := t.TempDir()
	mentioning := func(name, words string) string {
		return build(t, folder, name, fmt.Sprintf("const char words[] = %q; int main(void) {}", words))
	}
	const classic = "fuzzer_stats AFL_SKIP_CPUFREQ __AFL_SHM_ID "
	const plus = classic + libraryVariable + " afl_custom_fuzz_count "
	return pretenders{
		classic: mentioning("classic", classic),
		older:   mentioning("older", plus+moptExcludesMutators),
		newer:   mentioning("newer", plus+noFastResume),
		newest:  mentioning("newest", plus+frameShiftShare),
		patched: mentioning("patched", plus+moptExcludesMutators+" DSSSCHED_SOCKET"),
	}
}

func environmentOf(line, environ string) (env, said []string, err error) {
	command := ParseCommand(strings.Fields(line))
	env, err = command.Environment(strings.Fields(environ), func(line string) { said = append(said, line) })
	return env, said, err
}

func TestEnvironment(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", testenv.Path("build", "test", "cache"))
	afl := pretend(t)
	plugin, err := Plugin()
	testenv.Must(t, err)
	loading := func(libraries ...string) string { return libraryVariable + "=" + strings.Join(libraries, ";") }
	resumable := t.TempDir()
	testenv.Must(t, os.Mkdir(filepath.Join(resumable, "b"), 0o700))
	testenv.Must(t, os.WriteFile(filepath.Join(resumable, "b", "fastresume.bin"), nil, 0o600))
	t.Setenv("PATH", "")

	for _, c := range []struct{ command, environ, want string }{
		{afl.older + " -i in -- ./target", "HOME=/h", "HOME=/h " + loading(plugin)},
		{"timeout 5 env A=b " + afl.older + " -L -1 ./target -L 0", "", loading(plugin)},
		{afl.older + " -T -Lucky -- -L", "", loading(plugin)},
		{afl.newer + " -L -i in", "", loading(plugin) + " AFL_NO_FASTRESUME=1"},
		{afl.newest, "", loading(plugin) + " " + frameShiftShare + "=0.02"},
		{afl.newest, frameShiftShare + "=0.5", frameShiftShare + "=0.5 " + loading(plugin)},
		{afl.older, loading("a.so,/old/" + pluginName + ":b.so"), loading(plugin, "a.so", "b.so")},
		{afl.older, "AFL_CUSTOM_MUTATOR_ONLY=1", "AFL_CUSTOM_MUTATOR_ONLY=1 " + loading(plugin)},
		{afl.patched + " -L 0", "HOME=/h", "HOME=/h"},
		{afl.patched, loading(plugin, "a.so"), loading("a.so")},
		{afl.patched, loading(plugin), ""},
		{"sh fuzz.sh", "", loading(plugin)},
		{"cargo afl fuzz -i - -o " + t.TempDir() + " ./x", "", loading(plugin)},
		{"cargo afl fuzz -i - -S b -o " + resumable + " ./x", "", loading(plugin) + " AFL_NO_FASTRESUME=1"},
	} {
		got, said, err := environmentOf(c.command, c.environ)
		if err != nil || !slices.Equal(got, strings.Fields(c.want)) || len(said) > 0 {
			t.Errorf("%s %s:\n got %q, %q, %v\nwant %q", c.environ, c.command, got, said, err, c.want)
		}
	}

	got, said, _ := environmentOf(afl.older, noCalibration+"=1")
	if !slices.Equal(got, []string{loading(plugin)}) {
		t.Errorf("got %q", got)
	}
	testenv.ExpectText(t, fmt.Sprint(said), noCalibration+" is ignored")

	for command, want := range map[string]string{
		afl.classic:                                "dsssched afl patch",
		afl.older + " -i in -L 0 -- ./target":      "-L 0 (MOpt)",
		afl.older + " -DL5 ./target":               "-L 5 (MOpt)",
		"env " + loading("a.so") + " " + afl.older: "in front of dsssched",
	} {
		_, _, err := environmentOf(command, "")
		testenv.ExpectText(t, fmt.Sprint(err), want)
	}
}

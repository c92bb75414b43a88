package forkserver

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// printed returns what quirks.c prints for each input, a line for each.
func printed(t *testing.T, options Options, inputs ...string) []string {
	t.Helper()
	output, err := os.Create(filepath.Join(t.TempDir(), "output"))
	testenv.Must(t, err)
	defer output.Close()
	options.Output = output
	s := start(t, options)
	for _, input := range inputs {
		run(t, s, input)
	}
	text, err := os.ReadFile(output.Name())
	testenv.Must(t, err)
	return strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
}

func TestCrashExitCode(t *testing.T) {
	for setting, crashing := range map[string]int{"42": 42, "-1": 255, "0": 0, "": -1} {
		s := start(t, Options{Command: []string{quirks(t)}, Env: []string{"AFL_CRASH_EXITCODE=" + setting}})
		for _, status := range []int{0, 1, 23, 42, 86, 255} {
			if got := run(t, s, fmt.Sprint("exit ", status)); (got.Outcome == Crashed) != (status == crashing) {
				t.Errorf("with AFL_CRASH_EXITCODE=%s, status %d %v", setting, status, got.Outcome)
			}
		}
	}
}

func TestTargetsEnvironment(t *testing.T) {
	t.Setenv("AFL_TARGET_ENV", ` A=1=2  B='two words' C="it's" D= E=target `)
	t.Setenv("AFL_PRELOAD", "libm.so.6")
	t.Setenv("LD_BIND_LAZY", "1")
	t.Setenv("__AFL_CMPLOG_SHM_ID", "1")
	t.Setenv("F", "\xff")
	names := strings.Fields("A B C D E F LD_PRELOAD LD_BIND_NOW __AFL_CMPLOG_SHM_ID")
	for i := range names {
		names[i] = "print " + names[i]
	}
	got := printed(t, Options{Command: []string{quirks(t)}, Env: []string{"E=caller"}}, names...)
	want := []string{"1=2", "two words", "it's", "", "caller", "\xff", "libm.so.6", "unset", "unset"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestInputFilesName(t *testing.T) {
	folder := t.TempDir()
	env := []string{"AFL_TMPDIR=" + folder, "AFL_INPUT_PLACEHOLDER=%%"}
	for _, extension := range []string{"png", ".png"} {
		path := printed(t, Options{Command: []string{quirks(t), "%%"}, Env: env, InputExtension: extension}, "path")[0]
		if !strings.HasPrefix(path, folder+"/") || filepath.Base(path) != "input.png" {
			t.Errorf("the input is at %s", path)
		}
	}
}

func TestNoForkServer(t *testing.T) {
	for setting, want := range map[string]string{"1": "other", "": "fork server"} {
		got := printed(t, Options{Command: []string{quirks(t)}, Env: []string{"AFL_NO_FORKSRV=" + setting}}, "parent")
		if got[0] != want {
			t.Errorf("with AFL_NO_FORKSRV=%s the parent is %q", setting, got)
		}
	}
	s := start(t, Options{Command: []string{maze(t, "-DPERSISTENT")}, Env: []string{"AFL_NO_FORKSRV=1"}})
	bad, good := run(t, s, "FUZ!"), run(t, s, "FUZ.")
	if bad.Outcome != Crashed || good.Outcome != Finished || s.Persistent() {
		t.Errorf("a persistent target %v and %v", bad.Outcome, good.Outcome)
	}
}

func TestKillSignal(t *testing.T) {
	s := start(t, Options{Command: []string{quirks(t)}, Env: []string{"AFL_KILL_SIGNAL=15"}})
	farewell := filepath.Join(t.TempDir(), "farewell")
	expectHang := func(input string) {
		t.Helper()
		if got, err := s.Run([]byte(input), 50*time.Millisecond); err != nil || got.Outcome != TimedOut {
			t.Fatalf("%s: %+v, %v", input, got, err)
		}
	}
	// On a busy machine the signal can come before its handler is set.
	testenv.Eventually(t, "the target has handled SIGTERM", func() bool {
		expectHang("polite " + farewell)
		_, err := os.Stat(farewell)
		return err == nil
	})
	expectHang("deaf")
	if got := run(t, s, "x"); got.Outcome != Finished {
		t.Errorf("the next run %v", got.Outcome)
	}
}

func TestStartTimeoutFromTheEnvironment(t *testing.T) {
	_, err := Start(t.Context(), Options{
		Command:      standIn(t, "idle"),
		Env:          []string{"AFL_FORKSRV_INIT_TMOUT=30"},
		StartTimeout: time.Hour,
	})
	testenv.ExpectText(t, fmt.Sprint(err), "within 30ms", "AFL_FORKSRV_INIT_TMOUT")
}

func TestMapSizeIsForATargetThatAnnouncesNone(t *testing.T) {
	for _, c := range []struct {
		script, setting string
		want            int
	}{
		{">0 serve", "262144", 262144},
		{">0 serve", "100000000", maxMapSize},
		{">c20007cf serve", "262144", 1000},
	} {
		s := start(t, Options{Command: standIn(t, c.script), Env: []string{"AFL_MAP_SIZE=" + c.setting}})
		if len(s.Map()) != c.want {
			t.Errorf("%+v: a map of %d", c, len(s.Map()))
		}
	}
}

func TestBadVariablesAreNamed(t *testing.T) {
	for _, setting := range []string{
		"AFL_CRASH_EXITCODE=256", "AFL_CRASH_EXITCODE=one",
		"AFL_KILL_SIGNAL=SIGTERM", "AFL_KILL_SIGNAL=0", "AFL_MAP_SIZE=64k",
		"AFL_FORKSRV_INIT_TMOUT=5s", "AFL_TMPDIR=/no/such/folder",
		"AFL_TARGET_ENV=A", "AFL_TARGET_ENV=A='open", "AFL_TARGET_ENV=1=2",
	} {
		name, _, _ := strings.Cut(setting, "=")
		_, err := Inspect(Options{Command: []string{"true"}, Env: []string{setting}})
		if err == nil || !strings.HasPrefix(err.Error(), name) {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

func TestIgnoredVariables(t *testing.T) {
	before := IgnoredVariables()
	for name, value := range map[string]string{
		"AFL_PRELOAD": "x", "AFL_TYPO": "1", "AFL_EMPTY": "", "AFL_MINE": "1", "AFLOAT": "1",
	} {
		t.Setenv(name, value)
	}
	added := slices.DeleteFunc(IgnoredVariables("AFL_MINE"), func(name string) bool {
		return slices.Contains(before, name)
	})
	if !slices.Equal(added, []string{"AFL_TYPO"}) {
		t.Errorf("named %q", added)
	}
}

func TestComparisonTable(t *testing.T) {
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		s := start(t, Options{Command: []string{afl.CmpLog(t, "testdata/targets/maze.c")}, ComparisonTable: 256 << 20})
		run(t, s, "FUZZ")
		headers := s.ComparisonTable()[:1<<20]
		if slices.Max(headers) == 0 {
			t.Error("no comparison is logged")
		}
	})
}

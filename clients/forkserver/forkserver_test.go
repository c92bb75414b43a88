package forkserver

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

const patience = time.Minute

func maze(t testing.TB, flags ...string) string {
	return testenv.Target(t, "testdata/targets/maze.c", flags...)
}

func quirks(t testing.TB, flags ...string) string {
	return testenv.Target(t, "testdata/targets/quirks.c", flags...)
}

// classicMaze has the fork server of AFL 2.x, which does not clean up after itself.
func classicMaze(t testing.TB) string {
	testenv.Need(t, "afl-gcc")
	path := filepath.Join(t.TempDir(), "maze")
	compile := exec.Command("afl-gcc", "-o", path, testenv.Path("testdata/targets/maze.c"))
	if log, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	return path
}

func start(t testing.TB, options Options) *Server {
	t.Helper()
	options.StartTimeout = patience
	s, err := Start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

func run(t testing.TB, s *Server, input string) Result {
	t.Helper()
	result, err := s.Run([]byte(input), patience)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func eachMode(t *testing.T, test func(t *testing.T, command []string)) {
	t.Run("stdin", func(t *testing.T) { test(t, []string{maze(t)}) })
	t.Run("file", func(t *testing.T) { test(t, []string{maze(t), "@@"}) })
	t.Run("deferred", func(t *testing.T) { test(t, []string{maze(t, "-DDEFERRED")}) })
	t.Run("persistent", func(t *testing.T) { test(t, []string{maze(t, "-DPERSISTENT")}) })
	t.Run("no fork server", func(t *testing.T) {
		t.Setenv("AFL_NO_FORKSRV", "1")
		test(t, []string{maze(t)})
	})
	t.Run("classic", func(t *testing.T) { test(t, []string{classicMaze(t)}) })
}

func TestOutcomes(t *testing.T) {
	eachMode(t, func(t *testing.T, command []string) {
		s := start(t, Options{Command: command})
		for range 2 {
			if got := run(t, s, "FUZ!"); got.Outcome != Crashed || got.Signal != syscall.SIGABRT {
				t.Errorf("the planted crash: %+v", got)
			}
			// The first would crash if the last byte of the input before it lingered.
			for _, input := range []string{"FUZ", "", "#gone", strings.Repeat("a", MaxInput)} {
				if got := run(t, s, input); got.Outcome != Finished || got.Time <= 0 {
					t.Errorf("%.10q: %+v", input, got)
				}
			}
			if got, err := s.Run([]byte("#hang"), 30*time.Millisecond); err != nil || got.Outcome != TimedOut {
				t.Errorf("a hang: %+v, %v", got, err)
			}
		}
	})
}

func TestEachRunHasItsOwnTimeout(t *testing.T) {
	s := start(t, Options{Command: []string{maze(t)}})
	for _, timeouts := range [][2]time.Duration{
		{time.Hour, 20 * time.Millisecond},
		{20 * time.Millisecond, 100 * time.Millisecond},
	} {
		if _, err := s.Run([]byte("quick"), timeouts[0]); err != nil {
			t.Fatal(err)
		}
		got, err := s.Run([]byte("#hang"), timeouts[1])
		if err != nil || got.Outcome != TimedOut || got.Time < timeouts[1] {
			t.Errorf("timeouts of %v: %+v, %v", timeouts, got, err)
		}
	}
}

func TestMapsEqualShowmaps(t *testing.T) {
	testenv.Need(t, "afl-showmap")
	inputs := []string{"a", "FU", "xxxxx", strings.Repeat("x", 200), "FUZx"}
	eachMode(t, func(t *testing.T, command []string) {
		// Isolated, since afl-showmap gets one input, and so one process, at a time.
		s := start(t, Options{Command: command, Isolate: true})
		for _, input := range inputs {
			in, out := t.TempDir(), t.TempDir()
			if err := os.WriteFile(filepath.Join(in, "input"), []byte(input), 0o600); err != nil {
				t.Fatal(err)
			}
			flags := []string{"-r", "-t", "60000", "-i", in, "-o", out, "--"}
			showmap := exec.Command("afl-showmap", append(flags, command...)...)
			showmap.Dir = t.TempDir()
			showmap.Env = []string{} // it refuses AFL_NO_FORKSRV
			if log, err := showmap.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, log)
			}
			want, err := os.ReadFile(filepath.Join(out, "input"))
			if err != nil {
				t.Fatal(err)
			}
			run(t, s, input)
			var got []byte
			for edge, hits := range s.Map() {
				if hits != 0 {
					got = fmt.Appendf(got, "%06d:%d\n", edge, hits)
				}
			}
			if len(got) == 0 || !bytes.Equal(got, want) {
				t.Errorf("%.10q: got\n%safl-showmap has\n%s", input, got, want)
			}
		}
	})
}

func TestPersistentTargetKeepsItsProcess(t *testing.T) {
	s := start(t, Options{Command: []string{maze(t, "-DPERSISTENT")}})
	run(t, s, "a")
	first := livingInSession(t, s.process.pid)
	run(t, s, "b")
	second := livingInSession(t, s.process.pid)
	if !s.Persistent() || len(first) != 2 || fmt.Sprint(first) != fmt.Sprint(second) {
		t.Errorf("processes %v, then %v", first, second)
	}
}

func TestRunDoesNotAllocate(t *testing.T) {
	eachMode(t, func(t *testing.T, command []string) {
		s := start(t, Options{Command: command})
		input := []byte("hello")
		if n := testing.AllocsPerRun(50, func() { _, _ = s.Run(input, patience) }); n != 0 {
			t.Errorf("%v allocations a run", n)
		}
	})
}

func TestMemoryLimit(t *testing.T) {
	const limit = 200 << 20
	for limit, want := range map[int64]Outcome{0: Finished, limit: Crashed} {
		s := start(t, Options{Command: []string{maze(t)}, MemoryLimit: limit})
		if greedy, modest := run(t, s, "#grab"), run(t, s, "a"); greedy.Outcome != want || modest.Outcome != Finished {
			t.Errorf("limit %d: a greedy run %v and a modest one %v", limit, greedy.Outcome, modest.Outcome)
		}
	}
	sanitized := quirks(t, "-g", "-fsanitize=address,undefined")
	_, err := Start(t.Context(), Options{Command: []string{sanitized}, MemoryLimit: limit})
	if err == nil || !strings.Contains(err.Error(), "has a sanitizer") {
		t.Error(err)
	}
}

func TestNamedInputFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "input.txt")
	s := start(t, Options{Command: []string{maze(t), path}, InputFile: path})
	if got := run(t, s, "FUZ!"); got.Outcome != Crashed {
		t.Errorf("the target did not see its input: %+v", got)
	}
	s.Close()
	if _, err := os.Stat(path); err == nil {
		t.Error("Close left the input file")
	}
}

func TestRunErrors(t *testing.T) {
	s := start(t, Options{Command: []string{maze(t)}})
	check := func(input []byte, timeout time.Duration, want string) {
		t.Helper()
		if _, err := s.Run(input, timeout); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	check(make([]byte, MaxInput+1), patience, "at most 1048576")
	check(nil, 0, "must be positive")
	run(t, s, "still usable")
	check([]byte("#kill"), patience, "it has exited")
	check(nil, patience, "it has exited")
	s.Close()
	check(nil, patience, "closed")
}

func BenchmarkRun(b *testing.B) {
	for name, command := range map[string][]string{
		"persistent": {maze(b, "-DPERSISTENT")},
		"stdin":      {maze(b)},
		"file":       {maze(b), "@@"},
	} {
		b.Run(name, func(b *testing.B) {
			s := start(b, Options{Command: command})
			input := []byte("hello")
			for i := 0; b.Loop(); i++ {
				if _, err := s.Run(input[:1+i%len(input)], time.Second); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

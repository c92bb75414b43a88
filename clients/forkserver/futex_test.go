package forkserver

import (
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestTakingTurnsGivesWhatThePipesGive(t *testing.T) {
	target := testenv.SidAFL.Target(t, "testdata/targets/maze.c", "-DPERSISTENT")
	launch := func(env ...string) *Server {
		s, err := Start(t.Context(), Options{Command: []string{target}, Env: env, StartTimeout: time.Minute})
		testenv.Must(t, err)
		t.Cleanup(func() { s.Close() })
		return s
	}
	quick, plain := launch(), launch("AFL_OLD_CHILD_SYNC=1")
	if quick.turns.word == nil || plain.turns.word != nil {
		t.Fatalf("the word is used by default: %v; when turned off: %v",
			quick.turns.word != nil, plain.turns.word != nil)
	}
	compare := func(input string, timeout time.Duration, want Outcome) {
		t.Helper()
		for _, s := range []*Server{quick, plain} {
			if result, err := s.Run([]byte(input), timeout); err != nil || result.Outcome != want {
				t.Fatalf("%q: %v, %v; want it %v", input, result.Outcome, err, want)
			}
		}
		if want == Finished && !slices.Equal(quick.Map(), plain.Map()) {
			t.Fatalf("%q: the maps differ", input)
		}
	}
	compare("FUZ!", time.Minute, Crashed)
	compare("FUxx", time.Minute, Finished)
	compare("FUZ!", time.Minute, Crashed)
	compare("#hang", 50*time.Millisecond, TimedOut)
	for i := range 1100 { // the child leaves its loop after 1,000
		compare([]string{"FUxx", "hello"}[i%2], time.Minute, Finished)
	}

	testenv.Must(t, unix.Kill(quick.turns.waiting, unix.SIGKILL))
	testenv.Eventually(t, "the server has seen the child's end", func() bool {
		return quick.turns.word.Load() == turnExited
	})
	if result, err := quick.Run([]byte("hello"), time.Minute); err != nil || result.Outcome != Finished {
		t.Errorf("after a child was killed between runs: %v, %v", result.Outcome, err)
	}
	testenv.Eventually(t, "the death of the server is an error", func() bool {
		_, err := quick.Run([]byte("#kill"), time.Minute)
		return err != nil
	})
}

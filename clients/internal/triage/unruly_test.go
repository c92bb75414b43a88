package triage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// eachUnruly runs a test on a build that is traced and on one that is not. It passes the
// file in which the target lists the processes that it has left running.
func eachUnruly(t *testing.T, test func(t *testing.T, s setup, pids string)) {
	for name, flag := range map[string]string{"plain": "-O1", "asan": "-fsanitize=address"} {
		t.Run(name, func(t *testing.T) {
			pids := filepath.Join(t.TempDir(), "pids")
			t.Setenv("PIDS", pids)
			test(t, on(compile(t, "unruly-"+name, "clang", "-g", "-pthread", flag, "testdata/unruly.c"), "@@"), pids)
		})
	}
}

func expectGone(t *testing.T, pids string) {
	t.Helper()
	listed := strings.Fields(testenv.ReadFiles(t, pids)[0])
	if len(listed) == 0 {
		t.Error("the target has started no process")
	}
	for _, pid := range listed {
		testenv.Eventually(t, "process "+pid+" is dead", func() bool {
			stat, err := os.ReadFile("/proc/" + pid + "/stat")
			return err != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestAHangsProcessesAreEnded(t *testing.T) {
	pids := filepath.Join(t.TempDir(), "pids")
	t.Setenv("PIDS", pids)
	s := on(compile(t, "unruly-plain", "clang", "-g", "-pthread", "-O1", "testdata/unruly.c"), "@@")
	s.Timeout = 100 * time.Millisecond
	expectBugs(t, s.run(t, writeInputs(t, "hangs", "prints")), "main: hang x1", "main: hang x1")
	expectGone(t, pids)
}

func TestChildrenNeitherDelayNorOutliveARun(t *testing.T) {
	eachUnruly(t, func(t *testing.T, s setup, pids string) {
		s.Timeout = 24 * time.Hour
		s.Tries = 1
		r := s.run(t, writeInputs(t, "forks"))
		expectFiles(t, "not reproduced", r.NotReproduced, "forks")
		expectGone(t, pids)
	})
}

func TestRunningOutOfMemory(t *testing.T) {
	eachUnruly(t, func(t *testing.T, s setup, _ string) {
		s.memory = 64 << 20
		s.shrink = time.Hour
		expectBugs(t, s.run(t, writeInputs(t, "memory")), "main: out-of-memory x1")
		expectBugs(t, s.run(t, writeInputs(t, "killed")), "main: killed x1")
	})
}

func TestOddEndings(t *testing.T) {
	eachUnruly(t, func(t *testing.T, s setup, _ string) {
		t.Setenv("AFL_CRASH_EXITCODE", "42")
		s.Tries = 3
		folder := writeInputs(t, "writes", "quotes a report", "thread", "3rd run", "x")
		r := s.run(t, folder)
		null := "SEGV-null"
		if strings.HasSuffix(t.Name(), "asan") {
			null += " (write)"
		}
		expectBugs(t, r, "in_thread: "+null+" x1", "on_third_run: abort x1", ": exit-status x1")
		if !bugIn(t, r, "on_third_run").Flaky || bugIn(t, r, "in_thread").Flaky {
			t.Error("only the crash on the third run is flaky")
		}
		expectFiles(t, "not reproduced", r.NotReproduced, "quotes a report", "writes")
		if tries := r.NotReproduced[0].Tries; tries != 3 {
			t.Errorf("a file is listed with %d tries", tries)
		}
		if content := testenv.ReadFiles(t, folder, "writes"); len(content) != 1 || content[0] != "writes" {
			t.Errorf("the target has changed an input to %q", content)
		}
	})
}

package steering

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func (j *job) untilItSays(words string) {
	j.t.Helper()
	j.until("run says "+words, func() bool { return strings.Contains(j.output(), words) })
}

func (j *job) expectRefusal(words ...string) {
	j.t.Helper()
	testenv.Eventually(j.t, "the run ends", j.hasEnded)
	testenv.ExpectText(j.t, j.output(), words...)
	if j.cmd.ProcessState.ExitCode() != 1 {
		j.t.Errorf("it ended with %v", j.cmd.ProcessState)
	}
}

func TestAFrozenFuzzerIsNamedOnceWhileItRuns(t *testing.T) {
	w := newWorkspace(t, "hello")
	w.set("PAINTER_PAUSE=5000")
	j := w.start(fuzzing(testenv.Program(t, "dssfuzz"), painter(t, testenv.InstalledAFL)))
	j.fuzzMore("default", 1)
	pid := w.fuzzer("default").PID
	testenv.Must(t, syscall.Kill(pid, syscall.SIGSTOP))
	j.untilItSays("dsssched: FAULT: dssfuzz default ")
	if w.fuzzer("default").Fault == "" {
		t.Error("status shows no fault")
	}
	testenv.Must(t, syscall.Kill(pid, syscall.SIGCONT))
	j.untilItSays("default is over its fault")
	if said := strings.Count(j.stop(), "FAULT"); said != 1 {
		t.Errorf("it said FAULT %d times", said)
	}
}

func TestADamagedStateIsSetAsideAndNamed(t *testing.T) {
	w := newWorkspace(t, "hello")
	w.set("PAINTER_PAUSE=1000")
	first := w.start(w.paint(testenv.InstalledAFL))
	first.fuzzMore("default", 1)
	first.stop()
	state := w.path("out", ".dsssched", "state.db")
	testenv.Must(t, os.Truncate(state, 20000))
	damaged := testenv.ReadFiles(t, state)[0]

	second := w.start(w.paint(testenv.InstalledAFL, "-i", "-"))
	second.fuzzMore("default", 2)
	paths, _ := filepath.Glob(state + "?*")
	kept := slices.Index(testenv.ReadFiles(t, state+"?*"), damaged)
	if kept < 0 {
		t.Fatalf("none of %q is the damaged file", paths)
	}
	testenv.ExpectText(t, second.output(), filepath.Base(paths[kept]))
}

func TestADeletedStateFolderComesBack(t *testing.T) {
	w := newWorkspace(t, member('A', 0), "hello")
	w.set("PAINTER_PAUSE=5000")
	j := w.start(w.paint(testenv.InstalledAFL))
	j.fuzzMore("default", 1)
	testenv.Must(t, os.RemoveAll(w.path("out", ".dsssched")))
	j.until("the state is back", func() bool {
		return len(testenv.ReadFiles(t, w.path("out", ".dsssched", "state.db"))) == 1
	})
	j.fuzzMore("default", 1)
	j.stop()
	w.expectQueueStored("default")
}

func TestARebuildIsAnnounced(t *testing.T) {
	w := newWorkspace(t, member('A', 0), "hello")
	w.set("PAINTER_PAUSE=1000")
	var outputs []string
	for _, build := range []struct{ flag, input string }{{"-O1", "in"}, {"-O0", "-"}} {
		target := w.path("target")
		testenv.Must(t, exec.Command("cp", painter(t, testenv.InstalledAFL, build.flag), target).Run())
		j := w.start(fuzzing("afl-fuzz", target, "-i", build.input))
		j.fuzzMore("default", 3)
		outputs = append(outputs, j.stop())
	}
	if strings.Contains(outputs[0], "a rebuild") {
		t.Error("the first build is called a rebuild")
	}
	testenv.ExpectText(t, outputs[1], "target: a rebuild of build ", "2 seeds took over their history")
}

func TestALibFuzzerBinaryGetsAdvice(t *testing.T) {
	testenv.Need(t, "clang", "afl-fuzz")
	w := newWorkspace(t, "hello")
	compile := exec.Command("clang", "-fsanitize=fuzzer", "-xc", "-", "-o", w.path("harness"))
	compile.Stdin = strings.NewReader("int LLVMFuzzerTestOneInput(const char *data, long size) { return 0; }")
	if log, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	for _, command := range [][]string{{"./harness", "-runs=1", "in"}, fuzzing("afl-fuzz", "./harness")} {
		w.start(command).expectRefusal("dssfuzz -i seeds -o out -- ./harness")
	}
}

func TestANoexecCacheIsNamed(t *testing.T) {
	testenv.Need(t, "unshare", "mount", "afl-fuzz")
	w := newWorkspace(t)
	// The mount is in a namespace of the command's own, and ends with it.
	cmd := exec.Command("unshare", "--map-root-user", "--mount", "sh", "-c",
		`mount -t tmpfs -o noexec none "$XDG_CACHE_HOME" && exec "$0" run -- afl-fuzz -i in -o out ./target`,
		testenv.Program(t, "dsssched"))
	cmd.Dir = w.folder
	cmd.Env = append(w.env, "XDG_CACHE_HOME="+t.TempDir())
	output, _ := cmd.CombinedOutput()
	if !strings.Contains(string(output), "dsssched:") && os.Getenv("CI") == "" {
		t.Skipf("this system allows no private mount: %s", output)
	}
	testenv.ExpectText(t, string(output), "compiling the AFL++ plug-in", "mounted noexec", "set XDG_CACHE_HOME")
}

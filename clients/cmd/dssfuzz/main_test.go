package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// A workspace is a folder with ./maze, its persistent build ./loop, ./quirks, ./standin and
// the seed folder "in", in which command lines run as a user would type them.
type workspace struct {
	t      *testing.T
	folder string
}

func newWorkspace(t *testing.T) workspace {
	t.Parallel()
	w := workspace{t, t.TempDir()}
	for name, path := range map[string]string{
		"maze":    testenv.Target(t, "testdata/targets/maze.c"),
		"loop":    testenv.Target(t, "testdata/targets/maze.c", "-DPERSISTENT"),
		"quirks":  testenv.Target(t, "testdata/targets/quirks.c"),
		"standin": testenv.Target(t, "testdata/targets/standin.c"),
	} {
		if err := os.Symlink(path, w.path(name)); err != nil {
			t.Fatal(err)
		}
	}
	w.seeds("in", "hello")
	return w
}

func (w workspace) path(name string) string { return filepath.Join(w.folder, name) }

func (w workspace) seeds(name string, inputs ...string) {
	testenv.WriteQueue(w.t, w.path(name), inputs...)
}

func (w workspace) read(pattern string) string {
	return strings.Join(testenv.ReadFiles(w.t, w.folder, pattern), "\n")
}

func (w workspace) await(pattern, text string) {
	w.t.Helper()
	testenv.Eventually(w.t, fmt.Sprintf("%s holds %q", pattern, text), func() bool {
		return strings.Contains(w.read(pattern), text)
	})
}

// command understands words, and variables before the program.
func (w workspace) command(line string) *exec.Cmd {
	env := append(os.Environ(), "DSSSCHED_SOCKET=", "TERM=xterm", "AFL_NO_UI=1", "AFL_NO_AFFINITY=1",
		"AFL_FORKSRV_INIT_TMOUT=60000",
		"AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1")
	words := strings.Fields(line)
	for strings.Contains(words[0], "=") {
		env, words = append(env, words[0]), words[1:]
	}
	for i, word := range words {
		if word == "dssfuzz" || word == "dsssched" {
			words[i] = testenv.Program(w.t, word)
		}
	}
	ctx, cancel := context.WithTimeout(w.t.Context(), 2*time.Minute)
	w.t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = w.folder, env, 10*time.Second
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}

func (w workspace) expect(line string, status int, messages ...string) {
	w.t.Helper()
	cmd := w.command(line)
	output, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		w.t.Errorf("%s: %v, want status %d\n%s", line, err, status, output)
	}
	for _, message := range messages {
		if !bytes.Contains(output, []byte(message)) {
			w.t.Errorf("%s: no %q in\n%s", line, message, output)
		}
	}
}

// start runs a command in the background, with its messages in the named file.
func (w workspace) start(logName, line string) *exec.Cmd {
	log, err := os.Create(w.path(logName))
	if err != nil {
		w.t.Fatal(err)
	}
	defer log.Close()
	cmd := w.command(line)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		if _ = cmd.Wait(); w.t.Failed() {
			w.t.Logf("%s:\n%s", line, w.read(logName))
		}
	})
	return cmd
}

func stop(cmd *exec.Cmd, signal syscall.Signal) (status int) {
	_ = cmd.Process.Signal(signal)
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode()
}

func TestEachMistakeHasItsOwnMessage(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("empty")
	w.seeds("crashing", "FUZ!", "FUZ!!")
	w.seeds("hanging", "#hang")
	const late = "AFL_DEFER_FORKSRV=1 " // lets ./standin act before any fork server
	for line, message := range map[string]string{
		"dssfuzz -i in -o out -- ./absent":               "target ./absent does not exist",
		"dssfuzz -i in -o out -- true":                   "is not instrumented; rebuild it",
		late + "dssfuzz -i in -o out -- ./standin abort": "crashed on start",
		late + "AFL_FORKSRV_INIT_TMOUT=50 dssfuzz -i in -o out -- ./standin idle": "did not answer the " +
			"fork-server handshake",
		"dssfuzz -i crashing -o out -- ./maze":      "crashes on every seed; run it",
		"dssfuzz -i hanging -o out -t 20 -- ./maze": "times out (after 20ms)",
		"dssfuzz -i empty -o out -- ./maze":         "seed folder empty is empty",
		"dssfuzz -i absent -o out -- ./maze":        "seed folder absent: no such file",
		"dssfuzz -i maze -o out -- ./maze":          "maze is a file",
		"dssfuzz -i - -o out -- ./maze":             "holds no earlier run",
		"dssfuzz -i in -o maze -- ./maze":           "creating the output folder",
		"dssfuzz -i in -o out -x absent -- ./maze":  "dictionary absent: no such file",
		"dssfuzz -i in -o out -G 9999999 -- ./maze": "1 to 1048576 are possible",
		"dssfuzz -i in -o out -b 1000 -- ./maze":    "binding to CPU 1000",
	} {
		w.expect(line, 1, message)
	}
	for line, message := range map[string]string{
		"dssfuzz":                                   "name a folder of seeds with -i",
		"dssfuzz -i in ./maze":                      "name an output folder",
		"dssfuzz -i in -o out":                      "name the target",
		"dssfuzz -i in -o out -M a -S b ./maze":     "either main (-M) or secondary",
		"dssfuzz -i in -o out -t 0 ./maze":          "must be at least 1 ms",
		"dssfuzz -i in -o out -m lots ./maze":       "must be a number of megabytes",
		"dssfuzz -i in -o out -p fast -- ./maze @@": "see dssfuzz --help",
	} {
		w.expect(line, 2, message)
	}
	// None of the failures has left anything that counts as a run.
	w.expect("dssfuzz -i in -o out -E 100 -m none -t 60000+ -- ./maze in/id:000000,test", 0,
		"seems to ignore its input", "put @@", "fuzzing alone, in plain order")
	w.expect("dssfuzz --help", 0, "dssfuzz -i SEEDS -o OUTPUT")
	w.expect("dssfuzz --version", 0, "dssfuzz version ")
	w.expect("dssfuzz __complete --stop", 0, "--stop-at-crash")
	w.expect("dssfuzz -i in -o none -E 20 -t none ./maze -p --help", 0, "stopped after") // these are the target's
}

func TestOutputFolderIsNeverOverwritten(t *testing.T) {
	w := newWorkspace(t)
	first := w.start("log", "dssfuzz -i in -o out -- ./maze")
	w.await("out/default/fuzzer_stats", "execs_done")
	w.expect("dssfuzz -i in -o out -- ./maze", 1, "is in use by another fuzzer")
	w.expect("dssfuzz -i - -o out -- ./maze", 1, "is in use by another fuzzer")
	stop(first, syscall.SIGKILL)

	before := w.read("out/default/*/id:*")
	w.expect("dssfuzz -i in -o out -- ./maze", 1, "holds an earlier run; resume it with -i -")
	if w.read("out/default/*/id:*") != before {
		t.Error("the earlier run has changed")
	}
	w.expect("dssfuzz -i - -o out -V 1 -- ./maze", 0, "stopped ")
	w.expect("AFL_AUTORESUME=1 dssfuzz -i in -o out -E 5000 -- ./loop", 0, "stopped after")
}

func TestRefusedSharedMemory(t *testing.T) {
	w := newWorkspace(t)
	testenv.Program(t, "dssfuzz")
	testenv.Forbid(t, unix.SYS_SHMGET, unix.ENOSPC)
	w.expect("dssfuzz -i in -o out -- ./maze", 1, "the kernel refused", "kernel.shmmni")
}

// running counts the processes of a target that work in the workspace.
func (w workspace) running(target string) (n int) {
	processes, _ := filepath.Glob("/proc/[0-9]*")
	folder, _ := filepath.EvalSymlinks(w.folder)
	for _, process := range processes {
		name, _ := os.ReadFile(process + "/comm") // the process may be gone
		if cwd, _ := os.Readlink(process + "/cwd"); cwd == folder && string(name) == target+"\n" {
			n++
		}
	}
	return n
}

func TestNothingIsLeftAfterASignal(t *testing.T) {
	w := newWorkspace(t)
	for signal, want := range map[syscall.Signal]int{syscall.SIGINT: 0, syscall.SIGTERM: 0, syscall.SIGKILL: -1} {
		cmd := w.start("log", fmt.Sprintf("dssfuzz -i in -o out%d -- ./loop", signal))
		w.await("log", "fuzzing ./loop (persistent)")
		testenv.Eventually(t, "the target runs", func() bool { return w.running("loop") == 2 })
		if n := testenv.SegmentsMadeBy(t, cmd.Process.Pid); n != 2 {
			t.Errorf("%d segments while fuzzing", n)
		}
		status := stop(cmd, signal)
		if status != want || status == 0 && !strings.Contains(w.read("log"), "stopped after") {
			t.Errorf("%v: status %d", signal, status)
		}
		testenv.Eventually(t, "nothing is left", func() bool {
			return w.running("loop") == 0 && testenv.SegmentsMadeBy(t, cmd.Process.Pid) == 0
		})
	}
}

func TestBindsItselfToOneCPU(t *testing.T) {
	w := newWorkspace(t)
	cpu := cpus.Allowed()[0]
	cmd := w.start("log", fmt.Sprintf("dssfuzz -b %d -i in -o out -- ./maze", cpu))
	w.await("log", "fuzzing")
	for _, status := range testenv.ReadFiles(t, fmt.Sprintf("/proc/%d/task/*/status", cmd.Process.Pid)) {
		if !strings.Contains(status, fmt.Sprintf("Cpus_allowed_list:\t%d\n", cpu)) {
			t.Errorf("a thread is not bound:\n%s", status)
		}
	}
}

package steering

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const sources = "daemon/scenario/steering/testdata/"

// workspace is a user's working folder, with seeds in "in" and output in "out".
type workspace struct {
	t      *testing.T
	folder string
	socket string
	env    []string
}

func newWorkspace(t *testing.T, seeds ...string) *workspace {
	t.Parallel()
	w := &workspace{t: t, folder: t.TempDir(), socket: testenv.Socket(t)}
	w.env = slices.Concat(os.Environ(), testenv.QuietAFL(), []string{
		"DSSSCHED_SOCKET=" + w.socket,
		testenv.Patient,
		"XDG_CACHE_HOME=" + testenv.Path("build", "test", "cache"),
	})
	testenv.WriteQueue(t, w.path("in"), seeds...)
	t.Cleanup(w.killStrays)
	return w
}

// killStrays ends the processes that still work in the workspace's folder. afl-fuzz leaves a
// persistent target behind, stopped, now and then.
func (w *workspace) killStrays() {
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if folder, _ := process.Cwd(); folder == w.folder {
			_ = syscall.Kill(process.PID, syscall.SIGKILL)
		}
	}
}

func (w *workspace) path(elements ...string) string {
	return filepath.Join(append([]string{w.folder}, elements...)...)
}

func (w *workspace) set(settings ...string) { w.env = append(w.env, settings...) }

func (w *workspace) writeScript(name, text string) {
	// A shell writes it. A descriptor of ours could leak into another test's fork, and the
	// script would then be too busy to run.
	cmd := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, w.path(name))
	cmd.Stdin = strings.NewReader("#!/bin/sh\n" + text + "\n")
	testenv.Must(w.t, cmd.Run())
}

// mutator compiles a custom mutator, and has afl-fuzz load it.
func (w *workspace) mutator(flags ...string) {
	library := w.path("mine.so")
	source := testenv.Path(sources, "mutator.c")
	flags = append(flags, "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", library, source)
	if log, err := exec.Command("cc", flags...).CombinedOutput(); err != nil {
		w.t.Fatalf("%v\n%s", err, log)
	}
	w.set("AFL_CUSTOM_MUTATOR_LIBRARY=" + library)
}

// painter builds the target that testdata/painter.c describes.
func painter(t *testing.T, afl testenv.AFL, flags ...string) string {
	return afl.Target(t, sources+"painter_main.c", append(flags, testenv.Object(t, sources+"painter.c"))...)
}

// member returns one of the inputs that the painter knows.
func member(family byte, number int) string {
	return strings.Repeat(fmt.Sprintf("%c%c#%%", family, 'a'+number), 16)
}

// fuzzing returns a fuzzer's command. The timeout is one that load does not reach.
func fuzzing(fuzzer, target string, flags ...string) []string {
	if !slices.Contains(flags, "-i") {
		flags = append(flags, "-i", "in")
	}
	return slices.Concat([]string{fuzzer, "-o", "out", "-t", "5000"}, flags, []string{"--", target})
}

// job is a `dsssched run`.
type job struct {
	*workspace
	cmd   *exec.Cmd
	log   string // of all that it and its fuzzer print
	ended chan struct{}
}

// start runs a fuzzer's command under `dsssched run` with the given flags.
func (w *workspace) start(command []string, flags ...string) *job {
	w.t.Helper()
	log, err := os.CreateTemp(w.folder, "log")
	testenv.Must(w.t, err)
	defer log.Close()
	arguments := slices.Concat([]string{"run", "--pick-log", w.path("picks")}, flags, []string{"--"}, command)
	cmd := exec.Command(testenv.Program(w.t, "dsssched"), arguments...)
	j := &job{workspace: w, cmd: cmd, log: log.Name(), ended: make(chan struct{})}
	j.cmd.Dir = w.folder
	j.cmd.Env = w.env
	j.cmd.Stdout = log
	j.cmd.Stderr = log
	j.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	testenv.Must(w.t, j.cmd.Start())
	go func() {
		defer close(j.ended)
		_ = j.cmd.Wait()
	}()
	w.t.Cleanup(func() {
		_ = j.cmd.Process.Signal(syscall.SIGTERM)
		<-j.ended
		if output := j.output(); w.t.Failed() {
			w.t.Logf("%q ended with:\n%s", command, output[max(len(output)-3000, 0):])
		}
	})
	return j
}

func (j *job) output() string { return testenv.ReadFiles(j.t, j.log)[0] }

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// until waits for a condition, and fails at once if it can no longer come true.
func (j *job) until(what string, done func() bool) {
	j.t.Helper()
	testenv.Eventually(j.t, what, func() bool {
		ended := j.hasEnded()
		if done() {
			return true
		}
		if ended {
			j.t.Fatalf("the run ended (%v) before %s", j.cmd.ProcessState, what)
		}
		if strings.Contains(j.output(), "only observes") {
			j.t.Fatalf("the plug-in gave up before %s", what)
		}
		time.Sleep(30 * time.Millisecond)
		return false
	})
}

// wait returns the output of a run that succeeds by itself.
func (j *job) wait() string {
	j.t.Helper()
	testenv.Eventually(j.t, "the run ends", j.hasEnded)
	if !j.cmd.ProcessState.Success() {
		j.t.Fatalf("the run ended with %v", j.cmd.ProcessState)
	}
	return j.output()
}

func (j *job) stop() string {
	j.t.Helper()
	testenv.Must(j.t, j.cmd.Process.Signal(syscall.SIGINT))
	return j.wait()
}

// campaigns returns none while no daemon answers.
func (w *workspace) campaigns() []status.Campaign {
	document, _, err := status.Query(w.t.Context(), w.socket)
	if err != nil {
		return nil
	}
	return document.Campaigns
}

// isCalled allows for dssfuzz, which puts its own name in front.
func isCalled(client, name string) bool { return strings.TrimPrefix(client, "dssfuzz ") == name }

// fuzzer returns the status of an attached fuzzer, or zeros.
func (w *workspace) fuzzer(name string) status.Fuzzer {
	for _, c := range w.campaigns() {
		for _, f := range c.Fuzzers {
			if isCalled(string(f.Name), name) {
				return f
			}
		}
	}
	return status.Fuzzer{}
}

// pick is a line of the pick log.
type pick struct {
	Client, Outcome string
	Entry, Length   int
	Execs, Finds    int
	Seconds, Limit  float64
	Began, Ended    time.Time
	Partners        []int
}

// picks returns those that a fuzzer has fuzzed so far.
func (w *workspace) picks(name string) (picks []pick) {
	for line := range strings.Lines(strings.Join(testenv.ReadFiles(w.t, w.path("picks")), "")) {
		var p pick
		if !strings.HasSuffix(line, "\n") {
			break // it is being written
		}
		testenv.Must(w.t, json.Unmarshal([]byte(line), &p))
		if isCalled(p.Client, name) && p.Outcome == "fuzzed" {
			picks = append(picks, p)
		}
	}
	return picks
}

// fuzzMore waits until a fuzzer has fuzzed some further picks.
func (j *job) fuzzMore(name string, count int) {
	j.t.Helper()
	count += len(j.picks(name))
	j.until(fmt.Sprintf("%s has fuzzed %d picks", name, count), func() bool { return len(j.picks(name)) >= count })
}

func (w *workspace) entries(name string, kind afl.Kind) []afl.Entry {
	entries, _ := afl.Instance{Name: name, Folder: w.path("out", name)}.Entries(kind) // none yet
	return entries
}

// untilFindBy waits for a queue entry with one of these pieces in its name.
func (j *job) untilFindBy(name string, pieces ...string) {
	j.t.Helper()
	j.until(fmt.Sprintf("the queue has an entry with one of %q", pieces), func() bool {
		return slices.ContainsFunc(j.entries(name, afl.Queue), func(e afl.Entry) bool {
			return slices.ContainsFunc(pieces, func(piece string) bool {
				return strings.Contains(filepath.Base(e.Path), piece)
			})
		})
	})
}

// expectBounded checks the rounds of a target that sleeps for pause in each run. None may
// take more than twice its limit plus a second.
func (w *workspace) expectBounded(name string, pause time.Duration) {
	w.t.Helper()
	picks := w.picks(name)
	if len(picks) == 0 {
		w.t.Errorf("%s has fuzzed no pick", name)
	}
	for _, p := range picks {
		most := int((2*p.Limit + 1) / pause.Seconds())
		if p.Limit == 0 || p.Execs > most {
			w.t.Errorf("a round on entry %d ran %d inputs, where its limit of %.3f s allows %d",
				p.Entry, p.Execs, p.Limit, most)
		}
	}
}

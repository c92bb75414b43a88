package launch

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const maze = "testdata/targets/maze.c"

// A workshop is a folder in which a test runs the real `dsssched fuzz`, on corpus and out.
type workshop struct {
	t      testing.TB
	folder string
	socket string
	// mark is in the environment of every process that a campaign starts.
	mark    string
	environ []string
}

func newWorkshop(t testing.TB, afl testenv.AFL) *workshop {
	w := &workshop{t: t, folder: t.TempDir(), socket: testenv.Socket(t)}
	w.mark = "WORKSHOP=" + w.folder
	w.environ = slices.Concat(os.Environ(), testenv.QuietAFL(), []string{afl.OnPath(t), w.mark})
	return w
}

// eachFuzzer runs a subtest for each AFL++ and for dssfuzz, with the flag that chooses it.
func eachFuzzer(t *testing.T, test func(t *testing.T, afl testenv.AFL, flag string)) {
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) { test(t, afl, "--fuzzer=afl-fuzz") })
	t.Run("dssfuzz", func(t *testing.T) { test(t, testenv.InstalledAFL, "--fuzzer="+testenv.Program(t, "dssfuzz")) })
}

func (w *workshop) path(name string) string { return filepath.Join(w.folder, name) }

func (w *workshop) write(name, content string) {
	w.t.Helper()
	testenv.Must(w.t, os.MkdirAll(filepath.Dir(w.path(name)), 0o700))
	testenv.Must(w.t, os.WriteFile(w.path(name), []byte(content), 0o700))
}

func (w *workshop) read(name string) string {
	w.t.Helper()
	content, err := os.ReadFile(w.path(name))
	testenv.Must(w.t, err)
	return string(content)
}

// install copies a build to a name of the workshop, as a rebuild would.
func (w *workshop) install(name, build string) {
	w.write(name, testenv.ReadFiles(w.t, build)[0])
}

func (w *workshop) corpusNames() (names []string) {
	entries, _ := os.ReadDir(w.path("corpus"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// processes lists those that the workshop's campaigns have started and that still live.
func (w *workshop) processes() (commands [][]string) {
	all, err := procfs.AllProcs()
	testenv.Must(w.t, err)
	for _, process := range all {
		if environ, _ := process.Environ(); slices.Contains(environ, w.mark) {
			command, _ := process.CmdLine()
			commands = append(commands, command)
		}
	}
	return commands
}

// bugReport is the part of report.json that these tests read.
type bugReport struct {
	Bugs, Fixed []struct {
		ID, Kind, Function string
		New                bool
	}
	Hangs []json.RawMessage
}

func (w *workshop) report() (r bugReport) {
	w.t.Helper()
	testenv.Must(w.t, json.Unmarshal([]byte(w.read("out/report/report.json")), &r))
	return r
}

// A job is one run of the command.
type job struct {
	*workshop
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func (w *workshop) start(arguments ...string) *job {
	w.t.Helper()
	log, err := os.CreateTemp(w.folder, "log")
	testenv.Must(w.t, err)
	defer log.Close()
	j := &job{workshop: w, log: filepath.Base(log.Name()), ended: make(chan struct{})}
	arguments = append([]string{"fuzz", "--corpus=corpus", "--output=out", "--socket=" + w.socket}, arguments...)
	j.cmd = exec.Command(testenv.Program(w.t, "dsssched"), arguments...)
	j.cmd.Dir = w.folder
	j.cmd.Env = w.environ
	j.cmd.Stdout = log
	j.cmd.Stderr = log
	testenv.Must(w.t, j.cmd.Start())
	go func() {
		_ = j.cmd.Wait() // wait reads the outcome
		close(j.ended)
	}()
	w.t.Cleanup(func() {
		j.stop(syscall.SIGKILL)
		if w.t.Failed() {
			w.t.Logf("dsssched %q printed:\n%s", arguments, j.printed())
		}
	})
	return j
}

func (j *job) printed() string { return j.read(j.log) }

func (j *job) hasEnded() bool {
	select {
	case <-j.ended:
		return true
	default:
		return false
	}
}

// wait returns the exit status, once the job and all that it started have ended.
func (j *job) wait() int {
	j.t.Helper()
	testenv.Eventually(j.t, "the job ends", j.hasEnded)
	testenv.Eventually(j.t, "no process is left", func() bool { return len(j.processes()) == 0 })
	return j.cmd.ProcessState.ExitCode()
}

func (j *job) stop(signal syscall.Signal) int {
	j.t.Helper()
	_ = j.cmd.Process.Signal(signal) // it may have ended
	return j.wait()
}

// await waits for a condition while the job runs.
func (j *job) await(what string, done func() bool) {
	j.t.Helper()
	testenv.Eventually(j.t, what, func() bool {
		if j.hasEnded() {
			j.t.Fatalf("the job ended (%v) before %s", j.cmd.ProcessState, what)
		}
		if done() {
			return true
		}
		sleep(j.t.Context(), firstPause/5) // the conditions are too costly to spin on
		return false
	})
}

func (j *job) awaitText(text string) {
	j.t.Helper()
	j.await("it prints "+text, func() bool { return strings.Contains(j.printed(), text) })
}

// status is empty while the daemon does not answer.
func (j *job) status() *status.Document {
	if document, _, err := status.Query(j.t.Context(), j.socket); err == nil {
		return document
	}
	return &status.Document{}
}

// awaitSteering returns the fuzzers once so many have each fuzzed a pick.
func (j *job) awaitSteering(count int) (steered []status.Fuzzer) {
	j.t.Helper()
	j.await("every fuzzer is steered", func() bool {
		steered = nil
		for _, c := range j.status().Campaigns {
			for _, f := range c.Fuzzers {
				if f.Fuzzed > 0 && f.Fault == "" {
					steered = append(steered, f)
				}
			}
		}
		return len(steered) == count
	})
	return steered
}

// quietConsole collects all that is written, as for a terminal of so many rows, or none.
func quietConsole(rows int) (*console, *bytes.Buffer) {
	var written bytes.Buffer
	c := &console{out: &written, notices: &written}
	if rows > 0 {
		c.size = func() int { return rows }
	}
	return c, &written
}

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

	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	maze   = "testdata/targets/maze.c"
	faults = "clients/internal/launch/testdata/faults.c"
)

// A project is a folder in which a test runs the real `dsssched fuzz`, on corpus and out.
type project struct {
	t      testing.TB
	folder string
	socket string
	// mark is in the environment of every process that a campaign starts.
	mark    string
	environ []string
}

func newProject(t testing.TB, afl testenv.AFL) *project {
	p := &project{t: t, folder: t.TempDir(), socket: testenv.Socket(t)}
	p.mark = "PROJECT=" + p.folder
	p.environ = slices.Concat(os.Environ(), testenv.QuietAFL(), []string{afl.OnPath(t), p.mark})
	return p
}

// eachFuzzer runs a subtest for AFL++ and one for dssfuzz, with the flag that chooses it.
func eachFuzzer(t *testing.T, test func(t *testing.T, afl testenv.AFL, flag string)) {
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) { test(t, afl, "--fuzzer=afl-fuzz") })
	t.Run("dssfuzz", func(t *testing.T) { test(t, testenv.InstalledAFL, "--fuzzer="+testenv.Program(t, "dssfuzz")) })
}

func (p *project) path(name string) string { return filepath.Join(p.folder, name) }

func (p *project) write(name, content string) {
	p.t.Helper()
	testenv.Must(p.t, os.MkdirAll(filepath.Dir(p.path(name)), 0o700))
	testenv.Must(p.t, os.WriteFile(p.path(name), []byte(content), 0o700))
}

func (p *project) read(name string) string {
	p.t.Helper()
	content, err := os.ReadFile(p.path(name))
	testenv.Must(p.t, err)
	return string(content)
}

// install copies a build to a name of the project, as a rebuild would.
func (p *project) install(name, build string) {
	p.write(name, testenv.ReadFiles(p.t, build)[0])
}

func (p *project) corpusNames() (names []string) {
	entries, _ := os.ReadDir(p.path("corpus"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

// processes lists those that the project's campaigns have started and that still live.
func (p *project) processes() (commands [][]string) {
	all, err := procfs.AllProcs()
	testenv.Must(p.t, err)
	for _, process := range all {
		if environ, _ := process.Environ(); slices.Contains(environ, p.mark) {
			command, _ := process.CmdLine()
			commands = append(commands, command)
		}
	}
	return commands
}

type reportedBug struct {
	ID, Kind, Function string
	New                bool
}

// bugReport is the part of report.json that these tests read.
type bugReport struct {
	Bugs, Fixed []reportedBug
	Campaign    *status.Summary
	Coverage    *coverage.Summary
}

func (r bugReport) kinds() (kinds []string) {
	for _, bug := range r.Bugs {
		kinds = append(kinds, bug.Kind)
	}
	slices.Sort(kinds)
	return kinds
}

func (p *project) summary() *status.Summary {
	p.t.Helper()
	summary, err := status.ReadSummary(p.path("out"))
	testenv.Must(p.t, err)
	return summary
}

// fuzzBriefly runs a campaign of one fuzzer to its end, which comes after a number of executions.
func (p *project) fuzzBriefly(wantStatus int, arguments ...string) *job {
	p.t.Helper()
	j := p.start(append([]string{"--jobs=1", "--fuzzer-flags=-E 300"}, arguments...)...)
	j.expectStatus(wantStatus)
	return j
}

func (p *project) report() (r bugReport) {
	p.t.Helper()
	testenv.Must(p.t, json.Unmarshal([]byte(p.read("out/report/report.json")), &r))
	return r
}

// A job is one run of the command.
type job struct {
	*project
	cmd   *exec.Cmd
	log   string
	ended chan struct{}
}

func (p *project) start(arguments ...string) *job {
	p.t.Helper()
	log, err := os.CreateTemp(p.folder, "log")
	testenv.Must(p.t, err)
	defer log.Close()
	j := &job{project: p, log: filepath.Base(log.Name()), ended: make(chan struct{})}
	arguments = append([]string{"fuzz", "--corpus=corpus", "--output=out", "--socket=" + p.socket}, arguments...)
	j.cmd = exec.Command(testenv.Program(p.t, "dsssched"), arguments...)
	j.cmd.Dir = p.folder
	j.cmd.Env = p.environ
	j.cmd.Stdout = log
	j.cmd.Stderr = log
	testenv.Must(p.t, j.cmd.Start())
	go func() {
		_ = j.cmd.Wait() // wait reads the outcome
		close(j.ended)
	}()
	p.t.Cleanup(func() {
		j.stop(syscall.SIGKILL)
		if p.t.Failed() {
			p.t.Logf("dsssched %q printed:\n%s", arguments, j.printed())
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

func (j *job) expectStatus(want int) {
	j.t.Helper()
	if got := j.wait(); got != want {
		j.t.Fatalf("the exit status is %d, want %d", got, want)
	}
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

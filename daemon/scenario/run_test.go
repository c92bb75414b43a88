package scenario

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// playFuzzer publishes ten seeds from the number in its first argument, and prints
// its socket. It then fuzzes one pick for each line of its input.
func playFuzzer(arguments []string) {
	ctx := context.Background()
	client, err := dss.Attach(dss.Options{Build: "test", Patience: time.Minute})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	first, _ := strconv.Atoi(arguments[0])
	for n := range 10 {
		_ = client.Publish(ctx, seed(first+n))
	}
	_ = client.Flush(ctx)
	fmt.Println(client.Stats().Socket)
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("fuzzed") {
		pick, err := client.Next(ctx)
		for ; err != nil; pick, err = client.Next(ctx) {
			time.Sleep(20 * time.Millisecond)
		}
		_ = client.Done(ctx, pick, dss.Round{})
	}
}

// running is a `dsssched run` whose fuzzer has printed its first line.
type running struct {
	t         *testing.T
	cmd       *exec.Cmd
	input     io.WriteCloser
	output    *bufio.Scanner
	errors    strings.Builder
	firstLine string
}

func startRun(t *testing.T, arguments ...string) *running {
	t.Helper()
	r := &running{t: t, cmd: exec.Command(testenv.Program(t, "dsssched"), append([]string{"run"}, arguments...)...)}
	r.cmd.Stderr, r.cmd.SysProcAttr = &r.errors, &syscall.SysProcAttr{Setsid: true}
	r.input, _ = r.cmd.StdinPipe()
	output, _ := r.cmd.StdoutPipe()
	testenv.Must(t, r.cmd.Start())
	t.Cleanup(func() { r.finish() })
	if r.output = bufio.NewScanner(output); !r.output.Scan() {
		t.Fatalf("the fuzzer did not start: %s", r.finish())
	}
	r.firstLine = r.output.Text()
	return r
}

func (r *running) fuzz(picks int) *running {
	for range picks {
		if fmt.Fprintln(r.input); !r.output.Scan() {
			r.t.Fatalf("the fuzzer has gone: %s", r.finish())
		}
	}
	return r
}

func (r *running) finish() (summary string) {
	_ = r.input.Close()
	_ = r.cmd.Wait()
	return r.errors.String()
}

func TestRunEndsAsItsFuzzerDoes(t *testing.T) {
	for script, want := range map[string]string{
		"exit 0": "exit status 0", "exit 7": "exit status 7",
		"kill -SEGV $$": "signal: segmentation fault", "kill -KILL $$": "signal: killed",
	} {
		r := startRun(t, "--", "sh", "-c", "ulimit -c 0; echo $DSSSCHED_SOCKET; "+script)
		r.finish()
		if r.cmd.ProcessState.String() != want {
			t.Errorf("%s: %v\n%s", script, r.cmd.ProcessState, r.errors.String())
		}
		if left, _ := filepath.Glob(r.firstLine + "*"); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	}
}

func TestRunPassesSignalsOn(t *testing.T) {
	signals := map[string]syscall.Signal{"INT": syscall.SIGINT, "TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1}
	for name, signal := range signals {
		r := startRun(t, "--", "sh", "-c", "trap 'exit 42' "+name+"; echo; for i in $(seq 6000); do sleep 0.01; done")
		testenv.Must(t, r.cmd.Process.Signal(signal))
		r.finish()
		if r.cmd.ProcessState.ExitCode() != 42 {
			t.Errorf("%s: %v", name, r.cmd.ProcessState)
		}
	}
}

func TestRunKeepsStateBesideTheOutput(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	run := func(first, input string, picks int) string {
		started := startRun(t, "--policy", "max/none", "--", self(t), "fuzzer", first, "-i", input, "-o", out)
		return started.fuzz(picks).finish()
	}
	testenv.ExpectText(t, run("0", "seeds", 3),
		"10 seeds, 3 picks, 100.0% really fuzzed, 0 fallbacks", "daemon CPU", "policy max/none")
	testenv.ExpectText(t, run("5", "-", 2), "15 seeds, 2 picks")
	// As when AFL will not overwrite a run:
	if _, exit := dsssched(t, "run", "--", "false", "-i", "seeds", "-o", out); exit != 1 {
		t.Errorf("exit %d", exit)
	}
	listed, _ := dsssched(t, "campaigns", "--json", "--state", filepath.Join(out, ".dsssched"))
	testenv.ExpectText(t, listed, `"seeds":15`, `"picks":5`)
	testenv.ExpectText(t, run("100", "seeds", 1), "10 seeds, 1 picks")
}

func TestRunReplacesADaemonThatDies(t *testing.T) {
	t.Parallel()
	r := startRun(t, "--", self(t), "fuzzer", "0", "-o", t.TempDir())
	daemon := testenv.NewDaemon(t)
	daemon.Socket = r.firstLine
	testenv.Must(t, syscall.Kill(daemon.Status().PID, syscall.SIGKILL))
	testenv.ExpectText(t, r.fuzz(2).finish(), "10 seeds, 2 picks", "the daemon died")
}

func TestRunsWithOneOutputFolderShareADaemon(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	main := startRun(t, "--", self(t), "fuzzer", "0", "-M", "main", "-o", out)
	link := filepath.Join(t.TempDir(), "link")
	testenv.Must(t, os.Symlink(out, link))
	second := startRun(t, "--", self(t), "fuzzer", "10", "-Ssecond", "-o"+link)
	testenv.ExpectText(t, main.fuzz(1).finish(), "20 seeds, 1 picks", "1 still attached")
	testenv.ExpectText(t, second.fuzz(2).finish(), "joining", "20 seeds, 3 picks") // it has taken over
}

func TestRunJoinsANamedDaemonAndLeavesItRunning(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	t.Setenv("DSSSCHED_SOCKET", daemon.Socket)
	for range 2 {
		summary := startRun(t, "--bits", "edges", "--", self(t), "fuzzer", "0").fuzz(4).finish()
		testenv.ExpectText(t, summary, "--bits has no effect", "10 seeds, 4 picks")
	}
	if got := daemon.Campaign().Picks; got != 8 {
		t.Errorf("%d picks", got)
	}
}

func TestARunTakesOverANamedSocket(t *testing.T) {
	t.Setenv("DSSSCHED_SOCKET", testenv.Socket(t))
	out := t.TempDir()
	main := startRun(t, "--", self(t), "fuzzer", "0", "-M", "main", "-o", out)
	second := startRun(t, "--", self(t), "fuzzer", "10", "-S", "second", "-o", out)
	main.fuzz(1).finish()
	testenv.ExpectText(t, second.fuzz(2).finish(), "a new one has been started", "20 seeds, 3 picks")
}

func TestRunTakesOverFromAUsersDaemonOnlyIfThatStaysAway(t *testing.T) {
	t.Parallel()
	daemon := testenv.StartDaemon(t)
	r := startRun(t, "--socket", daemon.Socket, "--", self(t), "fuzzer", "0").fuzz(1)
	daemon.Stop(syscall.SIGTERM)
	daemon.Start()
	r.fuzz(1)
	if daemon.Status().PID != daemon.PID() {
		t.Error("the run took the socket from a daemon that was being restarted")
	}
	daemon.Stop(syscall.SIGTERM)
	testenv.ExpectText(t, r.fuzz(1).finish(), "a new one has been started")
}

func TestRunEndsAlthoughItsDaemonIsFrozen(t *testing.T) {
	t.Parallel()
	r := startRun(t, "--", self(t), "fuzzer", "0").fuzz(1)
	document, _, err := status.Query(t.Context(), r.firstLine)
	testenv.Must(t, err)
	testenv.Must(t, syscall.Kill(document.PID, syscall.SIGSTOP))
	testenv.ExpectText(t, r.finish(), "10 seeds, 1 picks", "no history was kept")

	joined := testenv.StartDaemon(t)
	r = startRun(t, "--socket", joined.Socket, "--", self(t), "fuzzer", "0").fuzz(1)
	joined.Freeze()
	testenv.ExpectText(t, r.finish(), "no summary", "is it stopped?")
}

func TestRunKillsAFuzzerThatIgnoresTheSignal(t *testing.T) {
	t.Parallel()
	r := startRun(t, "--", "sh", "-c", "trap '' TERM; echo; sleep 600")
	testenv.Must(t, r.cmd.Process.Signal(syscall.SIGTERM))
	testenv.ExpectText(t, r.finish(), "is killed")
}

func TestRunSaysWhatWasNotSteered(t *testing.T) {
	t.Parallel()
	testenv.ExpectText(t, startRun(t, "--", "echo").finish(), "never attached")
	testenv.ExpectText(t, startRun(t, "--", self(t), "fuzzer", "0").finish(), "never steered")
}

func TestRunOutlivesADeletedSocket(t *testing.T) {
	t.Parallel()
	socket := filepath.Join(filepath.Dir(testenv.Socket(t)), "folder", "sock")
	r := startRun(t, "--socket", socket, "--", self(t), "fuzzer", "0", "-o", t.TempDir()).fuzz(1)
	testenv.Must(t, os.RemoveAll(filepath.Dir(socket)))
	testenv.Eventually(t, "the socket is back", func() bool { return status.Listening(t.Context(), socket) })
	r.fuzz(1)
	testenv.Must(t, os.RemoveAll(filepath.Dir(socket)))
	testenv.ExpectText(t, r.finish(), "10 seeds, 2 picks")
}

func TestStatusReadsAnOutputFolder(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	expect := func(exit int, words ...string) {
		t.Helper()
		text, got := dsssched(t, "status", out)
		if testenv.ExpectText(t, text, words...); got != exit {
			t.Errorf("exit status %d, want %d", got, exit)
		}
	}
	expect(1, "holds no campaign")
	r := startRun(t, "--", self(t), "fuzzer", "0", "-o", out).fuzz(2)
	expect(0, "steering 1 fuzzer")
	r.finish()
	expect(0, "No daemon is running", "idle", "picks   2")

	summary := status.Summary{
		State: status.Finished, Builds: []status.Build{{Role: status.Plain, Command: []string{"./t", "@@"}}},
		Bugs: status.Bugs{Count: 2, New: 1}, Unchecked: status.Unchecked{Hangs: 1},
	}
	testenv.Must(t, summary.Write(out))
	expect(0, "./t @@: finished", "2 bugs, 1 new", "UNCHECKED: 1 hang\n")
	summary.State, summary.PID = status.Running, r.cmd.Process.Pid
	testenv.Must(t, summary.Write(out))
	expect(0, "KILLED before it finished")
}

func TestAWrappedFuzzerGoesOnIfNoDaemonStarts(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(out, ".dsssched"), nil, 0o600))
	text, exit := dsssched(t, "run", "--", "sh", "-c", `"$0" greeter "$1"; exit 7`, self(t), out)
	if testenv.ExpectText(t, text, "no daemon starts", "not a directory"); exit != 7 {
		t.Errorf("exit status %d", exit)
	}
}

// playGreeter names the output folder in its argument, and waits until the daemon hangs up.
func playGreeter(arguments []string) {
	conn, err := shmproto.Dial(context.Background(), os.Getenv(shmproto.SocketVariable))
	if err != nil {
		log.Fatal(err)
	}
	greeting := hello
	greeting.Output = arguments[0]
	_ = conn.Send(greeting, nil, time.Minute)
	_, _, _ = conn.Receive()
}

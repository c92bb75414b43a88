package testenv

import (
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

// Daemon is a real `dsssched serve`, on a socket and a state folder of its own.
type Daemon struct {
	Socket, State, PickLog string
	// Env is added to the environment at the next Start.
	Env []string

	t     testing.TB
	flags []string
	log   string
	cmd   *exec.Cmd
	ended chan struct{}
}

// NewDaemon prepares a daemon that is not running yet. It is killed when the test ends.
// Unless a flag says otherwise its policy is avg/norm, whose picks do not depend on timing.
func NewDaemon(t testing.TB, flags ...string) *Daemon {
	t.Helper()
	folder := t.TempDir()
	d := &Daemon{
		Socket: Socket(t), State: filepath.Join(folder, "state"), PickLog: filepath.Join(folder, "picks"),
		t: t, flags: append([]string{"--policy=avg/norm"}, flags...), log: filepath.Join(folder, "log"),
	}
	t.Cleanup(func() {
		d.Stop(syscall.SIGKILL)
		if t.Failed() {
			t.Logf("the daemon's log:\n%s", d.Log())
		}
	})
	return d
}

// StartDaemon returns a daemon that answers.
func StartDaemon(t testing.TB, flags ...string) *Daemon {
	t.Helper()
	d := NewDaemon(t, flags...)
	d.Start()
	return d
}

// Launch starts the daemon's process, and does not wait for it.
func (d *Daemon) Launch() {
	d.t.Helper()
	log, err := os.OpenFile(d.log, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		d.t.Fatal(err)
	}
	defer log.Close()
	args := []string{"serve", "--socket", d.Socket, "--state", d.State, "--pick-log", d.PickLog}
	cmd := exec.Command(Program(d.t, "dsssched"), append(args, d.flags...)...)
	cmd.Stderr, cmd.Env = log, append(os.Environ(), d.Env...)
	if err := cmd.Start(); err != nil {
		d.t.Fatal(err)
	}
	ended := make(chan struct{})
	d.cmd, d.ended = cmd, ended
	go func() {
		_ = cmd.Wait()
		close(ended)
	}()
}

// Start launches the daemon and waits until it answers.
func (d *Daemon) Start() {
	d.t.Helper()
	d.Launch()
	Eventually(d.t, "the daemon listens", func() bool {
		select {
		case <-d.ended:
			d.t.Fatalf("the daemon ended: %v", d.cmd.ProcessState)
		default:
		}
		conn, err := net.Dial("unixpacket", d.Socket)
		return err == nil && conn.Close() == nil
	})
}

// PID returns the daemon's process id.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Signal sends a signal, such as SIGSTOP, and does not wait.
func (d *Daemon) Signal(signal syscall.Signal) { _ = d.cmd.Process.Signal(signal) }

// Stop sends a signal and returns the exit status: -1 if the signal killed it.
func (d *Daemon) Stop(signal syscall.Signal) int {
	if d.cmd == nil {
		return 0
	}
	d.Signal(signal)
	<-d.ended
	return d.cmd.ProcessState.ExitCode()
}

// Log returns all that the daemon has logged.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.log)
	return string(text)
}

// Status is the part of `dsssched status --json` that tests read. It is declared
// apart from the daemon's own types, so that renaming a key fails a test.
type Status struct {
	Kernel      string
	PID         int
	CPUSeconds  float64 `json:"cpu_seconds"`
	MemoryBytes int64   `json:"memory_bytes"`
	Descriptors int
	Goroutines  int
	Warnings    []string
	Campaigns   []Campaign
}

// Campaign is one element of Status.Campaigns.
type Campaign struct {
	Build                                           string
	Seeds, Clients, Picks, Fuzzed, Fallbacks, Cycle int
	NeverPicked                                     int `json:"never_picked"`
}

// Status runs `dsssched status --json`.
func (d *Daemon) Status() (status Status) {
	d.t.Helper()
	text, err := exec.Command(Program(d.t, "dsssched"), "status", "--json", "--socket", d.Socket).CombinedOutput()
	if err == nil {
		err = json.Unmarshal(text, &status)
	}
	if err != nil {
		d.t.Fatalf("status: %v\n%s", err, text)
	}
	return status
}

// Campaign returns the status of the oldest campaign, or zeros if there is none.
func (d *Daemon) Campaign() Campaign {
	d.t.Helper()
	return append(d.Status().Campaigns, Campaign{})[0]
}

// Scale returns full if DSSSCHED_LONG_TESTS is set, and otherwise quick.
func Scale[T any](quick, full T) T {
	if os.Getenv("DSSSCHED_LONG_TESTS") != "" {
		return full
	}
	return quick
}

// Freeze stops the daemon with SIGSTOP, and waits until it has stopped.
func (d *Daemon) Freeze() {
	d.Signal(syscall.SIGSTOP)
	var info unix.Siginfo
	if err := unix.Waitid(unix.P_PID, d.PID(), &info, unix.WSTOPPED, nil); err != nil {
		d.t.Fatal(err)
	}
}

// Package runner is `dsssched run`: it keeps a daemon beside a fuzzer, and stays
// out of the fuzzer's way.
package runner

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/status"
)

const (
	watchPause = time.Second
	// stopPatience is how long a daemon gets to save its state.
	stopPatience = time.Minute
)

// Keeper sees to it that a daemon serves a socket. The daemon is a process of its
// own, so that its death, even by the OOM killer, is not the fuzzer's. Runs that
// share a socket each have a Keeper, and when the run that started the daemon ends,
// another takes over.
type Keeper struct {
	Socket string
	// Command returns the command that serves Socket; first is true until this
	// Keeper has seen a daemon there, its own or another's.
	Command func(first bool) *exec.Cmd
	// LogPath, if set, is the file that the daemon's log is appended to.
	LogPath string

	mu     sync.Mutex
	daemon *daemonProcess // nil if the socket is another's
	served bool
	cpu    time.Duration // of the daemons that have ended
	deaths int
}

type daemonProcess struct {
	cmd   *exec.Cmd
	log   *daemonLog
	ended chan struct{}
}

// Ensure returns once a daemon listens, and reports whether this Keeper started it.
func (k *Keeper) Ensure(ctx context.Context) (own bool, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	var failure error
	for retryUntil := time.Now().Add(3 * time.Second); ; time.Sleep(5 * time.Millisecond) {
		if k.daemon != nil && k.daemon.hasEnded() {
			failure = k.reap()
		}
		switch {
		case status.Listening(ctx, k.Socket):
			k.served = true
			return k.daemon != nil, nil
		case ctx.Err() != nil:
			return false, ctx.Err()
		case k.daemon != nil: // still starting
		case failure != nil && (!errors.Is(failure, errContested) || time.Now().After(retryUntil)):
			return false, failure
		default:
			if k.daemon, err = k.launch(); err != nil {
				return false, fmt.Errorf("starting the daemon: %w", err)
			}
		}
	}
}

// Watch replaces a daemon that ends, until ctx does.
func (k *Keeper) Watch(ctx context.Context) {
	for pause := watchPause; ; {
		k.mu.Lock()
		daemon := k.daemon
		k.mu.Unlock()
		if daemon != nil {
			select {
			case <-daemon.ended:
			case <-ctx.Done():
			}
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
		if _, err := k.Ensure(ctx); err != nil {
			pause = min(2*pause, time.Minute)
		} else {
			pause = watchPause
		}
	}
}

// Stop ends this Keeper's daemon. It returns the CPU time of all that it started,
// and how many of those died on their own.
func (k *Keeper) Stop() (cpu time.Duration, deaths int, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.daemon == nil {
		return k.cpu, k.deaths, nil
	}
	process := k.daemon.cmd.Process
	_ = process.Signal(syscall.SIGTERM)
	_ = process.Signal(syscall.SIGCONT)
	defer time.AfterFunc(stopPatience, func() { _ = process.Kill() }).Stop()
	<-k.daemon.ended
	err = k.reap()
	return k.cpu, k.deaths, err
}

func (k *Keeper) launch() (*daemonProcess, error) {
	d := &daemonProcess{cmd: k.Command(!k.served), log: &daemonLog{path: k.LogPath}, ended: make(chan struct{})}
	d.cmd.Stderr = d.log
	// In a group of its own it misses Ctrl-C, and is there for the fuzzer's last words.
	d.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGTERM}
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // the death signal follows the thread that forked
		defer close(d.ended)
		err := d.cmd.Start()
		if started <- err; err == nil {
			_ = d.cmd.Wait() // reap reads the outcome
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return d, nil
}

func (d *daemonProcess) hasEnded() bool {
	select {
	case <-d.ended:
		return true
	default:
		return false
	}
}

// ExitContested is the exit status of a daemon whose socket or state another holds.
// That one may be about to listen, or about to leave.
const ExitContested = 75 // EX_TEMPFAIL

var errContested = errors.New("cannot start the daemon")

// reap accounts for the daemon, which has ended, and returns the error it gave.
func (k *Keeper) reap() error {
	state, words := k.daemon.cmd.ProcessState, strings.TrimPrefix(k.daemon.log.lastLine(), "dsssched: ")
	k.daemon, k.cpu = nil, k.cpu+state.UserTime()+state.SystemTime()
	switch state.ExitCode() {
	case 0:
		return nil
	case 1:
		return errors.New(words)
	case ExitContested:
		return fmt.Errorf("%w: %s", errContested, words)
	}
	k.deaths++
	return fmt.Errorf("the daemon died: %v", state)
}

// Package sidecar looks after the processes of a campaign: it keeps a daemon beside
// fuzzers, runs a fuzzer in the foreground, and reports on both.
package sidecar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	// startPatience is how long fuzzers are held back for a daemon that is slow to start.
	startPatience = 10 * time.Second
	// contestPatience is how long another daemon may hold the socket or the state
	// without listening: it is about to, or it is leaving.
	contestPatience = 3 * time.Second
	// absencePatience is how long a daemon that is not a keeper's has to be restarted by
	// its owner, and any daemon has to bring back a deleted socket.
	absencePatience = 5 * time.Second
	// stopPatience is how long a daemon has for its last save. Its state survives a kill.
	stopPatience = 10 * time.Second

	watchPause = 250 * time.Millisecond
	shortPause = 5 * time.Millisecond
)

// Keeper sees to it that a daemon serves a socket. The daemon is a process of its
// own, so that its death, even by the OOM killer, is not a fuzzer's. Commands that
// share a socket each have a Keeper, and when the one that started the daemon ends,
// another takes over.
type Keeper struct {
	daemon       Daemon
	stateNamed   bool
	say          func(string)
	began        time.Time
	before       *status.Document // nil if the daemon did not answer at the start
	stopWatching func()
	preferences  preferences

	// The watch has these to itself until it has stopped.
	own *daemonProcess // nil if the socket is another's
	// orphaned says that the last daemon was a Keeper's, so that no user will restart it.
	orphaned bool
	cpu      time.Duration // of own daemons that have ended
	deaths   int
}

// Keep joins the daemon that d describes, or starts it, and replaces it whenever it
// ends. Whatever the user should know is passed to say, from any goroutine.
func Keep(ctx context.Context, d Daemon, say func(string)) (*Keeper, error) {
	stateNamed := d.State != ""
	d, err := d.resolved()
	if err != nil {
		return nil, err
	}
	k := &Keeper{daemon: d, stateNamed: stateNamed, say: say}
	starting, cancel := context.WithTimeout(ctx, startPatience)
	defer cancel()
	err = k.ensure(starting)
	switch {
	case ctx.Err() == nil && errors.Is(err, context.DeadlineExceeded):
		say("the daemon is slow to start; fuzzing begins without it, and is steered once it answers")
	case err != nil:
		return nil, errors.Join(err, k.stopOwn(ctx))
	default:
		k.before, _, _ = status.Query(ctx, d.Socket) // a stopped daemon must not hold the fuzzers back
		k.announce(ctx)
	}
	k.orphaned = k.before != nil && k.before.Sidecar
	k.daemon.Fresh = false // its successors go on with what this one stores
	k.began = time.Now()
	k.stopWatching = background(ctx, k.watch)
	return k, nil
}

// Socket returns the path of the daemon's socket.
func (k *Keeper) Socket() string { return k.daemon.Socket }

// Setting returns the variable, as NAME=value, that leads a fuzzer to the daemon.
func (k *Keeper) Setting() string { return shmproto.SocketVariable + "=" + k.Socket() }

// Close waits until the daemon has taken the last words of the fuzzers with the given
// process ids, which have ended. It stops the daemon if that is its own, and returns what
// was done. It takes seconds at most, and less if ctx ends.
func (k *Keeper) Close(ctx context.Context, fuzzers ...int) *Summary {
	k.stopWatching()
	defer k.preferences.withdraw()
	summary := &Summary{Before: k.before, Elapsed: time.Since(k.began)}
	if k.own != nil {
		k.own.Signal(syscall.SIGCONT)
	}
	var err error
	summary.After, err = k.finalStatus(ctx, fuzzers)
	if err != nil && (k.own != nil || k.orphaned) && !status.Listening(ctx, k.Socket()) {
		// The daemon has just ended too, or has lost its socket. The counts are in its state.
		summary.After, err = k.statusOfSuccessor(ctx)
	}
	if err != nil {
		k.say(fmt.Sprint("no summary: ", err))
	}
	if err := k.stopOwn(ctx); err != nil {
		k.say(err.Error())
	}
	summary.CPU = k.cpu
	summary.Deaths = k.deaths
	return summary
}

func (k *Keeper) finalStatus(ctx context.Context, fuzzers []int) (*status.Document, error) {
	lingers := func(c status.Campaign) bool {
		return slices.ContainsFunc(c.Fuzzers, func(f status.Fuzzer) bool { return slices.Contains(fuzzers, f.PID) })
	}
	for deadline := time.Now().Add(2 * time.Second); ; time.Sleep(2 * shortPause) {
		document, _, err := status.Query(ctx, k.Socket())
		if err != nil || time.Now().After(deadline) || !slices.ContainsFunc(document.Campaigns, lingers) {
			return document, err
		}
	}
}

func (k *Keeper) statusOfSuccessor(ctx context.Context) (*status.Document, error) {
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	_ = k.stopOwn(ctx) // what matters is whether the next one starts
	if k.daemon.State == "" {
		return nil, errors.New("the daemon has ended, and kept no state")
	}
	if err := k.ensure(ctx); err != nil {
		return nil, err
	}
	document, _, err := status.Query(ctx, k.Socket())
	return document, err
}

// ensure returns once a daemon listens.
func (k *Keeper) ensure(ctx context.Context) (err error) {
	var failure error
	for retryUntil := time.Now().Add(contestPatience); ctx.Err() == nil; time.Sleep(shortPause) {
		if k.own != nil && k.own.State() != nil {
			failure = k.reap()
		}
		if pid, listening := status.Listener(ctx, k.Socket()); listening {
			if k.own != nil && pid != 0 && pid != k.own.PID() {
				_ = k.stopOwn(ctx) // it lost the race for the socket
			}
			return nil
		}
		switch {
		case k.own != nil: // still starting
		case failure != nil && (!errors.Is(failure, errContested) || time.Now().After(retryUntil)):
			return failure
		default:
			if k.own, err = k.daemon.start(); err != nil {
				return fmt.Errorf("starting the daemon: %w", err)
			}
		}
	}
	return ctx.Err()
}

// watch replaces a daemon that has gone, until ctx ends.
func (k *Keeper) watch(ctx context.Context) {
	pause := watchPause
	for lastFailure := ""; ; {
		since := time.Now()
		loss := k.awaitLoss(ctx)
		if time.Since(since) > time.Minute {
			pause = watchPause
		}
		if !sleep(ctx, pause) {
			return
		}
		pause = min(2*pause, 30*time.Second) // a daemon that keeps failing must not eat a core

		switch err := k.ensure(ctx); {
		case ctx.Err() != nil:
			return
		case err != nil && err.Error() != lastFailure:
			lastFailure = err.Error()
			k.say(fmt.Sprintf("warning: fuzzing goes on unsteered, because no new daemon starts: %v", err))
		case err == nil && k.own != nil:
			lastFailure = ""
			k.say(loss + "; a new one has been started")
		}
	}
}

// awaitLoss returns when the socket needs a new daemon, and says why.
func (k *Keeper) awaitLoss(ctx context.Context) string {
	if k.own != nil {
		// While it lives it looks after its socket itself.
		select {
		case <-ctx.Done():
			return ""
		case <-k.own.Ended():
		}
		if err := k.reap(); err != nil {
			return err.Error()
		}
		return "the daemon was told to end"
	}
	known := 0
	for lastSeen := time.Now(); sleep(ctx, watchPause); {
		pid, listening := status.Listener(ctx, k.Socket())
		if listening && pid != known {
			if document, _, err := status.Query(ctx, k.Socket()); err == nil {
				known, k.orphaned = pid, document.Sidecar
			}
		}
		switch _, alive := stat(known); {
		case listening:
			lastSeen = time.Now()
		case k.orphaned && !alive, time.Since(lastSeen) > absencePatience:
			return "the daemon has ended"
		}
	}
	return ""
}

func (k *Keeper) stopOwn(ctx context.Context) error {
	if k.own == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	k.own.Stop(ctx)
	deaths := k.deaths
	err := k.reap()
	k.deaths = deaths // none that we cause counts
	if errors.Is(err, errDied) && ctx.Err() != nil {
		return errors.New("the daemon was killed before its last save; a resumed run sends it what it lacks")
	}
	return err
}

// reap accounts for the own daemon, which has ended, and returns the error that it gave.
func (k *Keeper) reap() error {
	err := k.own.outcome()
	if errors.Is(err, errDied) {
		k.deaths++
	}
	k.cpu += k.own.State().UserTime() + k.own.State().SystemTime()
	k.own = nil
	k.orphaned = true
	return err
}

// background runs work until the returned function is called, which waits for it.
func background(ctx context.Context, work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		work(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

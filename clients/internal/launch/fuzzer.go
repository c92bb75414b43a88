package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
)

const (
	// stopPatience is longer than a guardian gives its fuzzer.
	stopPatience = 12 * time.Second
	// firstPause comes before a restart, and doubles while a fuzzer dies within shortRun.
	firstPause, longestPause = 250 * time.Millisecond, 30 * time.Second
	shortRun                 = time.Minute
	// mostFailedStarts in a row end the campaign.
	mostFailedStarts = 5
)

// A fuzzer keeps one instance running, and resumes it when it dies.
type fuzzer struct {
	instance *instance
	plan     *plan
	folder   afl.Instance
	environ  []string
	console  *console

	mu    sync.Mutex
	state fuzzerState
}

// fuzzerState is what other goroutines may know of a fuzzer.
type fuzzerState struct {
	seat seat
	// process is the guardian, and frozen is set between two turns.
	process *sidecar.Process
	frozen  *sidecar.Frozen
	// group is the process group of the fuzzer and its guardian, or 0 while none runs.
	group     int
	started   time.Time // of that process
	statsTime time.Time // when fuzzer_stats had been written last at that moment
	restarts  int
	// pastDryRun is set once any of its processes has begun to fuzz.
	pastDryRun bool
	execs      uint64 // of the processes that have ended
	finished   bool   // it has reached a limit that the user gave it
}

func (f *fuzzer) change(do func(*fuzzerState)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	do(&f.state)
}

func (f *fuzzer) current() fuzzerState {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.state.group != 0 && !f.state.pastDryRun {
		f.state.pastDryRun = f.statsTime().After(f.state.statsTime)
	}
	return f.state
}

// statsTime returns when the fuzzer last wrote its figures, which it first does after its dry run.
func (f *fuzzer) statsTime() time.Time {
	info, err := os.Stat(f.folder.StatsPath())
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (f *fuzzer) execsDone() int64 {
	stats, _ := f.folder.Stats() // a new fuzzer has none
	return stats.Int("execs_done")
}

// An exit is how one process of a fuzzer ended.
type exit struct {
	after      time.Duration
	status     int
	signal     syscall.Signal // or 0
	pastDryRun bool
	lastWords  string
}

func (e exit) String() string {
	if e.signal != 0 {
		return fmt.Sprintf("signal %d, %v", e.signal, e.signal)
	}
	return fmt.Sprint("exit status ", e.status)
}

// errDiedFrozen keeps a fuzzer from being resumed out of its turn.
var errDiedFrozen = errors.New("a frozen fuzzer has died")

// run returns nil when ctx ends or the fuzzer's work does, and an error if it cannot start.
func (f *fuzzer) run(ctx context.Context) error {
	name := f.instance.name
	pause := firstPause
	failedStarts := 0
	for restarts := 0; ; restarts++ {
		f.change(func(s *fuzzerState) { s.restarts = restarts })
		ended, err := f.runOnce(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return fmt.Errorf("fuzzer %s cannot start: %w", name, err)
		case f.current().frozen != nil:
			return errDiedFrozen
		case ended.signal == 0 && ended.status == 0 && f.plan.engine.endsByItself:
			f.change(func(s *fuzzerState) { s.finished = true })
			return nil
		case ended.pastDryRun:
			failedStarts = 0
		default:
			failedStarts++
			if refused := ended.status != 0 && restarts == 0; refused || failedStarts == mostFailedStarts {
				return fmt.Errorf("fuzzer %s cannot start (%v). It said:\n%s\nAll that it printed is in %s",
					name, ended, ended.lastWords, f.plan.output.logOf(name))
			}
		}
		if ended.after > shortRun {
			pause = firstPause
		}
		f.console.say(fmt.Sprintf("fuzzer %s died (%v), and will be resumed. Its last words:\n%s",
			name, ended, ended.lastWords))
		if !sleep(ctx, pause) {
			return nil
		}
		pause = min(2*pause, longestPause)
	}
}

// runOnce runs one process of the fuzzer until it ends, or ctx does.
func (f *fuzzer) runOnce(ctx context.Context) (exit, error) {
	if err := prepareFolder(ctx, f.folder, f.plan.engine, f.plan.output.seedsOf(f.instance.build)); err != nil {
		return exit{}, err
	}
	if scratch := f.plan.scratchOf(f.instance); scratch != "" {
		// afl-fuzz refuses to start if a killed one has left its input there.
		if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700)); err != nil {
			return exit{}, fmt.Errorf("AFL_TMPDIR: %w", err)
		}
		defer os.RemoveAll(scratch)
	}
	if f.plan.engine.isAFL() && len(f.plan.fuzzers) == 1 {
		defer f.plan.output.feignMain()()
	}
	seated := *f.instance
	seated.seat = f.current().seat
	line := f.plan.commandOf(&seated, f.plan.copiesFor(f.instance))
	log := &fuzzerLog{file: sidecar.Log{Path: f.plan.output.logOf(f.instance.name)}, warn: f.console.sayOnce}
	cmd := exec.Command(line.Command[0], line.Command[1:]...)
	cmd.Env = slices.Concat(f.environ, line.Environment)
	cmd.Stdout = log
	cmd.Stderr = log
	cmd.WaitDelay = 250 * time.Millisecond // if the guardian is killed, a target may keep the pipe open
	forkserver.Guard(cmd)

	started, statsTime, execs := time.Now(), f.statsTime(), f.execsDone()
	process, err := sidecar.Start(cmd)
	if err != nil {
		return exit{}, err
	}
	f.change(func(s *fuzzerState) {
		s.process, s.group, s.started, s.statsTime = process, process.PID(), started, statsTime
	})
	select {
	case <-process.Ended():
	case <-ctx.Done():
	}
	// Asked now, because afl-fuzz also writes its figures when it is stopped in its dry run.
	pastDryRun := f.statsTime().After(statsTime)
	f.change(func(s *fuzzerState) { s.group, s.pastDryRun = 0, s.pastDryRun || pastDryRun })
	f.stop(process)
	f.change(func(s *fuzzerState) { s.execs += uint64(max(f.execsDone()-execs, 0)) })

	ended := exit{after: time.Since(started), pastDryRun: pastDryRun, lastWords: log.lastWords()}
	const exitSignaled = 128 // what the guardian adds to a signal's number
	switch status := process.State().Sys().(syscall.WaitStatus); {
	case status.Signaled():
		ended.signal = status.Signal()
	case status.ExitStatus() > exitSignaled:
		ended.signal = syscall.Signal(status.ExitStatus() - exitSignaled)
	default:
		ended.status = status.ExitStatus()
	}
	return ended, nil
}

// stop lets a process save its figures, for as long as the deadline allows.
func (f *fuzzer) stop(process *sidecar.Process) {
	ctx, cancel := context.WithTimeout(context.Background(), f.plan.deadline.Limit(stopPatience, stopShare))
	defer cancel()
	process.Stop(ctx)
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

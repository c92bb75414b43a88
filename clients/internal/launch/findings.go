package launch

import (
	"context"
	"sync"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	// triageCPU is the part of the fuzzers' CPU time that triage may take while they run.
	triageCPU = 0.025
	// triageCredit is the work that it may save up, so that the first bugs show at once.
	triageCredit = 500 * time.Millisecond
	listingPause = time.Second
	// inputsAtOnce keeps a batch short, so that a new crash does not wait behind it.
	inputsAtOnce = 100
	// hangProof is how many timeouts triage spends before it calls a run a hang.
	hangProof = 11
)

// findings takes a campaign's crashes, hangs and other inputs to triage. One goroutine replays
// them, and any may add to them or ask what is left.
type findings struct {
	session *triage.Session
	files   *listing
	jobs    int
	timeout time.Duration
	// replayQueues is set if a sanitizer may notice what a fuzzer did not.
	replayQueues bool

	mu                     sync.Mutex
	crashes, inputs, hangs backlog
}

// A backlog is the inputs of one role that wait for a replay.
type backlog struct {
	waiting []triage.Input
	done    int
	spent   time.Duration // on those that are done
}

// work estimates the time for all that wait. The guess is that for one.
func (b *backlog) work(guess time.Duration) time.Duration {
	return (b.spent + guess) / time.Duration(b.done+1) * time.Duration(len(b.waiting))
}

func (f *findings) add(inputs ...triage.Input) {
	f.mu.Lock()
	defer f.mu.Unlock()
	backlogs := map[triage.Role]*backlog{triage.Crash: &f.crashes, triage.Hang: &f.hangs, triage.Queue: &f.inputs}
	for _, input := range inputs {
		backlogs[input.Role].waiting = append(backlogs[input.Role].waiting, input)
	}
}

// addPassing takes an input that a fuzzed build has run to its end.
func (f *findings) addPassing(input triage.Input) {
	if f.replayQueues {
		f.add(input)
	} else {
		f.session.Offer(input)
	}
}

// collect adds what the fuzzers have saved since the last call.
func (f *findings) collect(fuzzersRun bool) error {
	roles := map[afl.Kind]triage.Role{afl.Crashes: triage.Crash, afl.Hangs: triage.Hang, afl.Queue: triage.Queue}
	for kind, role := range roles {
		saved, err := f.files.next(kind, fuzzersRun)
		if err != nil {
			return err
		}
		for _, file := range saved {
			input := triage.Input{Path: file.Path, Role: role, Fuzzer: file.Instance, Found: file.found}
			if role != triage.Queue {
				f.add(input)
			} else {
				f.addPassing(input)
			}
		}
	}
	return nil
}

func (f *findings) unchecked() status.Unchecked {
	f.mu.Lock()
	defer f.mu.Unlock()
	return status.Unchecked{Crashes: len(f.crashes.waiting), Hangs: len(f.hangs.waiting), Inputs: len(f.inputs.waiting)}
}

func (f *findings) bugs() (bugs status.Bugs) {
	bugs.Count, bugs.New = f.session.Count()
	bugs.Unsorted = f.unchecked().Crashes
	return bugs
}

// work estimates how long it would take to replay all that is left.
func (f *findings) work() time.Duration {
	f.mu.Lock()
	defer f.mu.Unlock()
	jobs := time.Duration(f.jobs)
	work := f.crashes.work(100*time.Millisecond) + f.inputs.work(5*time.Millisecond) + f.hangs.work(f.timeout)/jobs
	if len(f.hangs.waiting) > 0 && f.hangs.done == 0 {
		work += hangProof * f.timeout
	}
	return work
}

// replay gives triage at most so many inputs of a backlog. They stay in it unless all are done.
func (f *findings) replay(ctx context.Context, b *backlog, most int) (replayed int, err error) {
	f.mu.Lock()
	batch := b.waiting[:min(most, len(b.waiting))]
	f.mu.Unlock()
	if len(batch) == 0 {
		return 0, nil
	}
	began := time.Now()
	if err := f.session.Add(ctx, batch...); err != nil {
		return 0, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	b.waiting = b.waiting[len(batch):]
	b.done += len(batch)
	b.spent += time.Since(began)
	return len(batch), nil
}

// keepUp replays within triage's share of the CPU, the most urgent first, until ctx ends.
func (f *findings) keepUp(ctx context.Context) error {
	pace := throttle{cores: triageCPU * float64(f.jobs), credit: triageCredit}
	began := time.Now()
	for listed := began.Add(-listingPause); ; {
		start := time.Now()
		if start.Sub(listed) >= listingPause {
			listed = start
			if err := f.collect(true); err != nil {
				return err
			}
		}
		replayed, err := f.replay(ctx, &f.crashes, 1)
		if replayed == 0 && err == nil {
			replayed, err = f.replay(ctx, &f.inputs, inputsAtOnce)
		}
		// A hang is paid for beforehand, or the crashes would wait for minutes after it.
		if replayed == 0 && err == nil && pace.price(pace.spent+hangProof*f.timeout) < time.Since(began) {
			replayed, err = f.replay(ctx, &f.hangs, 1)
			pace.spent += time.Since(start)
			start = time.Now()
		}
		if err != nil {
			return err
		}
		pause := pace.pauseAfter(start)
		if replayed == 0 {
			pause = max(pause, listingPause)
		}
		if !sleep(ctx, pause) {
			return nil
		}
	}
}

// catchUp replays a backlog at full speed, until it is empty or ctx ends.
func (f *findings) catchUp(ctx context.Context, b *backlog) error {
	batch := 4 * f.jobs
	if b == &f.inputs {
		batch = inputsAtOnce * f.jobs
	}
	for {
		replayed, err := f.replay(ctx, b, batch)
		switch {
		case ctx.Err() != nil:
			return nil
		case err != nil || replayed == 0:
			return err
		}
	}
}

// giveUp has the report list what is left as unchecked.
func (f *findings) giveUp() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, b := range []*backlog{&f.crashes, &f.hangs, &f.inputs} {
		f.session.Postpone(b.waiting...)
	}
}

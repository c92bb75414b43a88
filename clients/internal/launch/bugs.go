package launch

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	// triageShare is the part of the fuzzers' CPU time that triage may take while they run.
	triageShare = 0.03
	// triageCredit is the work that it may save up, so that the first bugs show at once.
	triageCredit = time.Second
	listingPause = time.Second
	// findsAtOnce keeps a batch of replays short, so that a new crash does not wait behind it.
	findsAtOnce = 32
)

// A hunt takes the crashes, hangs and finds of a campaign to triage.
type hunt struct {
	session *triage.Session
	output  string
	// replayFinds is set if a sanitizer build may notice what the fuzzed one did not.
	replayFinds bool
	// cores is how much of one core's time the hunt may use while the fuzzers run.
	cores float64

	listed                map[string]bool
	crashes, finds, hangs []triage.Input
	// waiting counts the crashes that have been listed and not yet sorted into bugs.
	waiting atomic.Int64
}

func (h *hunt) bugs() (bugs status.Bugs) {
	bugs.Count, bugs.New = h.session.Count()
	return bugs
}

func (h *hunt) enqueue(inputs ...triage.Input) {
	for _, input := range inputs {
		switch {
		case input.Role == triage.Crash:
			h.crashes = append(h.crashes, input)
		case input.Role == triage.Hang:
			h.hangs = append(h.hangs, input)
		case h.replayFinds:
			h.finds = append(h.finds, input)
		default:
			h.session.Offer(input)
		}
	}
	h.waiting.Store(int64(len(h.crashes)))
}

// list enqueues what the fuzzers have saved since the last call.
func (h *hunt) list() error {
	roles := map[afl.Kind]triage.Role{afl.Crashes: triage.Crash, afl.Hangs: triage.Hang, afl.Queue: triage.Queue}
	for _, instance := range afl.Instances(h.output) {
		stats, _ := instance.Stats() // without them, a file's own time says when it was found
		for kind, role := range roles {
			entries, err := instance.Entries(kind)
			if err != nil {
				return err
			}
			for _, entry := range entries {
				if !h.listed[entry.Path] {
					h.listed[entry.Path] = true
					h.enqueue(triage.Input{Path: entry.Path, Role: role, Fuzzer: instance.Name, Found: entry.Found(stats)})
				}
			}
		}
	}
	return nil
}

// nextBatch takes the most urgent inputs. Hangs are not among them, since each costs a whole timeout.
func (h *hunt) nextBatch() (batch []triage.Input) {
	if len(h.crashes) > 0 {
		batch = h.crashes[:1]
		h.crashes = h.crashes[1:]
		return batch
	}
	batch = h.finds[:min(findsAtOnce, len(h.finds))]
	h.finds = h.finds[len(batch):]
	return batch
}

// keepUp works within the hunt's share of the CPU until fuzzing ends. The replays run under
// ctx, so that the end of fuzzing cuts none of them short.
func (h *hunt) keepUp(ctx, fuzzing context.Context) error {
	// The work done so far is paid for at this moment.
	var paid, listed time.Time
	saved := time.Duration(float64(triageCredit) / h.cores)
	for {
		began := time.Now()
		if began.Sub(listed) >= listingPause {
			listed = began
			if err := h.list(); err != nil {
				return err
			}
		}
		batch := h.nextBatch()
		if err := h.session.Add(ctx, batch...); err != nil {
			h.enqueue(batch...) // for catchUp, since the cause may pass, as when a build is being linked
			return err
		}
		h.waiting.Store(int64(len(h.crashes)))

		if earliest := began.Add(-saved); paid.Before(earliest) {
			paid = earliest
		}
		paid = paid.Add(time.Duration(float64(time.Since(began)) / h.cores))
		pause := time.Until(paid)
		if len(batch) == 0 {
			pause = max(pause, listingPause)
		}
		if !sleep(fuzzing, pause) {
			return nil
		}
	}
}

// catchUp replays all the crashes and finds that are left, at full speed, and then hangs for
// about hangTime. It returns how many hangs it had no time for. The fuzzers must have ended.
func (h *hunt) catchUp(ctx context.Context, hangTime time.Duration) (skipped int, err error) {
	if err := h.list(); err != nil {
		return 0, err
	}
	if err := h.session.Add(ctx, slices.Concat(h.crashes, h.finds)...); err != nil {
		return 0, err
	}
	deadline := time.Now().Add(hangTime)
	skipped = len(h.hangs)
	for batch := range slices.Chunk(h.hangs, h.session.Jobs) {
		if time.Now().After(deadline) {
			break
		}
		if err := h.session.Add(ctx, batch...); err != nil {
			return 0, err
		}
		skipped -= len(batch)
	}
	return skipped, nil
}

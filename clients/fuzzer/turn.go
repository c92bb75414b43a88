package fuzzer

import (
	"time"

	"github.com/dsssched/dsssched/clients/dss"
)

// A turn is the round in progress, as the daemon sees it.
type turn struct {
	dss.Pick
	partners []uint32
	donors   []uint32
	open     bool
	began    time.Time
	start    tally
	leftOut  tally // what other fuzzers' inputs have cost since
}

// A tally is the running totals from which a round's cost is taken.
type tally struct {
	time    time.Duration
	busy    time.Duration // in the target
	execs   int64
	finds   int
	crashes int
}

func (f *fuzzer) tally() tally {
	return tally{
		time:    time.Since(f.started),
		busy:    f.busy,
		execs:   f.execs,
		finds:   f.history.Found,
		crashes: f.crashes.saved,
	}
}

// leaveOutSince keeps what has happened since an earlier tally out of the round's cost.
func (f *fuzzer) leaveOutSince(before tally) {
	now, out := f.tally(), &f.turn.leftOut
	out.time += now.time - before.time
	out.busy += now.busy - before.busy
	out.execs += now.execs - before.execs
	out.crashes += now.crashes - before.crashes
}

// cost is that of the round so far.
func (f *fuzzer) cost() dss.Round {
	now, start, out := f.tally(), f.turn.start, f.turn.leftOut
	return dss.Round{
		Time:    now.time - start.time - out.time,
		Execs:   uint64(now.execs - start.execs - out.execs),
		Finds:   uint64(now.finds - start.finds),
		Crashes: uint64(now.crashes - start.crashes - out.crashes),
	}
}

// steeredInTurn is the time of a picked round that has not ended.
func (f *fuzzer) steeredInTurn() time.Duration {
	if !f.turn.open || f.turn.Own {
		return 0
	}
	return f.cost().Time
}

// fillsLimit reports whether the round lasts as long as it may. Our own rounds can be so
// short that asking the daemon for each would cost a tenth of the time.
func (t *turn) fillsLimit() bool { return t.Limit > 0 && !t.Own }

// hasUsed reports whether that share of the round's limit has passed.
func (t *turn) hasUsed(share float64) bool {
	return t.Limit > 0 && float64(time.Since(t.began)) >= share*float64(t.Limit)
}

// takeTurn fuzzes the daemon's pick, or else our own, and tells the daemon what that cost.
func (f *fuzzer) takeTurn() error {
	pick, err := f.daemon.NextOr(f.ctx, func() uint32 { return uint32(f.queue.choose().index) })
	if err != nil {
		return err
	}
	f.turn = turn{
		Pick:     pick,
		partners: pick.Partners(),
		donors:   pick.Donors(),
		open:     true,
		began:    time.Now(),
		start:    f.tally(),
	}
	err = f.round(f.queue.entries[pick.Entry]) // the client passes on only entries that we published
	f.steered += f.steeredInTurn()
	f.turn.open = false
	_ = f.daemon.Done(f.ctx, pick, f.cost()) // an error only repeats that the context has ended
	return err
}

package fuzzer

import (
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
)

const (
	tickInterval = time.Second
	// doneCycles is AFL's number of cycles without a find after which a run is done.
	doneCycles = 100
)

// progress is the fuzzer's bookkeeping, on which no choice of input depends.
type progress struct {
	started      time.Time
	fuzzingSince time.Time     // zero in the dry run
	lastFind     time.Time     // or the start of fuzzing
	steered      time.Duration // in picked rounds that have ended
	earlier      afl.History   // as the resumed run left it
	history      afl.History   // up to date, but for RunTime, Execs and Timeout

	lastTick    time.Duration // since started
	execsAtTick int64
	speed       float64
	nextStats   time.Time
	nextSync    time.Time
	daemonState string // as the user was last told
	skipped     int    // seeds
	cycle       cycle
}

// A cycle is AFL's pass through the queue. Here it is as many rounds as there are entries.
type cycle struct {
	rounds       int
	foundBefore  int
	withoutFinds int // the cycles in a row before this one
}

func (f *fuzzer) elapsed() time.Duration { return f.earlier.RunTime + time.Since(f.started) }

// tick does what is due every second or so.
func (f *fuzzer) tick() error {
	now := time.Since(f.started)
	if now < f.lastTick+tickInterval {
		return nil
	}
	f.speed = float64(f.execs-f.execsAtTick) / (now - f.lastTick).Seconds()
	f.lastTick = now
	f.execsAtTick = f.execs
	f.watchDaemon()
	f.report()
	if f.Progress != nil {
		f.Progress(f.stats())
	}
	switch {
	case f.fuzzingSince.IsZero():
		return nil
	case f.exitOnTime > 0 && time.Since(f.lastFind) > f.exitOnTime:
		return f.finish("nothing was found for %v (AFL_EXIT_ON_TIME)", f.exitOnTime)
	case time.Now().Before(f.nextStats):
		return nil
	}
	return f.writeStats()
}

func (f *fuzzer) finish(format string, args ...any) error {
	f.notice("stopping: "+format, args...)
	return errFinished
}

// checkDone ends the run after a round, if a variable asks for that.
func (f *fuzzer) checkDone() error {
	switch {
	case f.justOne:
		return f.finish("one round is done (AFL_BENCH_JUST_ONE)")
	case f.exitWhenDone && f.cycle.withoutFinds > doneCycles &&
		!slices.ContainsFunc(f.queue.entries, (*entry).pending):
		return f.finish("%d cycles found nothing (AFL_EXIT_WHEN_DONE)", doneCycles)
	}
	return nil
}

// report is the heartbeat by which the daemon tells a working fuzzer from a frozen one.
func (f *fuzzer) report() {
	activity := dss.Activity{
		Execs:    uint64(f.execs),
		Crashes:  uint64(f.crashes.saved - f.crashes.recalled),
		Hangs:    uint64(f.hangs.saved - f.hangs.recalled),
		Imports:  uint64(f.history.Imported - f.earlier.Imported),
		Queued:   len(f.queue.entries),
		Starting: f.fuzzingSince.IsZero(),
	}
	if !activity.Starting {
		activity.Steered = f.steered + f.steeredInTurn()
		activity.Time = time.Since(f.fuzzingSince)
	}
	f.daemon.Report(activity)
}

func (f *fuzzer) countRound() {
	f.cycle.rounds++
	if f.cycle.rounds < len(f.queue.entries) {
		return
	}
	f.history.Cycles++
	next := cycle{foundBefore: f.history.Found}
	if f.history.Found == f.cycle.foundBefore {
		next.withoutFinds = f.cycle.withoutFinds + 1
	}
	f.cycle = next
}

func (f *fuzzer) stats() Stats {
	if f.daemon == nil {
		return Stats{}
	}
	return Stats{
		Elapsed:        f.elapsed(),
		Execs:          f.earlier.Execs + f.execs,
		ExecsPerSecond: f.speed,
		Queue:          len(f.queue.entries),
		Edges:          f.queue.edges,
		UnstableEdges:  f.coverage.Unstable(),
		Crashes:        f.crashes.saved,
		Hangs:          f.hangs.saved,
		Daemon:         f.daemon.Stats(),
		Crashed:        f.crashed,
	}
}

func (f *fuzzer) writeStats() error {
	f.nextStats = time.Now().Add(f.statsInterval - tickInterval/2)
	now := f.stats()
	s := afl.Progress{
		History:            f.history,
		Started:            f.started,
		RecentSpeed:        now.ExecsPerSecond,
		CyclesWithoutFinds: f.cycle.withoutFinds,
		Entries:            now.Queue,
		Edges:              now.Edges,
		MapLen:             f.target.mapSize,
		Crashes:            now.Crashes,
		Hangs:              now.Hangs,
		Target:             f.target.Path(),
		Current:            int(f.turn.Entry),
	}
	s.Stability, s.UnstableEdges = f.coverage.Stability()
	s.RunTime = now.Elapsed
	s.Execs = now.Execs
	s.Timeout = f.timeout
	for _, e := range f.queue.entries {
		s.MaxDepth = max(s.MaxDepth, e.depth)
		if e.favoured() {
			s.Favoured++
		}
		if e.pending() {
			s.Pending++
		}
		if e.pending() && e.favoured() {
			s.PendingFavoured++
		}
	}
	return f.dir.WriteProgress(s)
}

package fuzzer

import (
	"time"

	"github.com/dsssched/dsssched/clients/fuzzer/internal/outdir"
)

const (
	tickInterval  = time.Second
	statsInterval = 5 * time.Second
)

// progress is the fuzzer's bookkeeping, on which no choice of input depends.
type progress struct {
	started time.Time
	earlier outdir.History // as the resumed run left it
	history outdir.History // up to date, but for RunTime, Execs and Timeout

	lastTick      time.Duration // since started
	execsAtTick   int64
	speed         float64
	nextStats     time.Time // zero until fuzzing starts
	nextSync      time.Time
	daemonState   string
	skipped       int // seeds
	roundsInCycle int
	foundAtCycle  int
	barrenCycles  int
}

func (f *fuzzer) elapsed() time.Duration { return f.earlier.RunTime + time.Since(f.started) }

// tick does what is due every second or so.
func (f *fuzzer) tick() error {
	now := time.Since(f.started)
	if now < f.lastTick+tickInterval {
		return nil
	}
	f.speed = float64(f.execs-f.execsAtTick) / (now - f.lastTick).Seconds()
	f.lastTick, f.execsAtTick = now, f.execs
	f.watchDaemon()
	if f.Progress != nil {
		f.Progress(f.stats())
	}
	if f.nextStats.IsZero() || time.Now().Before(f.nextStats) {
		return nil
	}
	return f.writeStats()
}

// countRound keeps AFL's notion of cycles: one is as many rounds as entries.
func (f *fuzzer) countRound() {
	if f.roundsInCycle++; f.roundsInCycle < len(f.queue.entries) {
		return
	}
	f.history.Cycles++
	f.barrenCycles++
	if f.history.Found > f.foundAtCycle {
		f.barrenCycles = 0
	}
	f.roundsInCycle, f.foundAtCycle = 0, f.history.Found
}

func (f *fuzzer) stats() Stats {
	if f.queue == nil {
		return Stats{}
	}
	return Stats{
		Elapsed: f.elapsed(), Execs: f.earlier.Execs + f.execs, ExecsPerSecond: f.speed,
		Queue: len(f.queue.entries), Edges: f.queue.edges, UnstableEdges: f.coverage.Unstable(),
		Crashes: f.crashes.saved, Hangs: f.hangs.saved, Daemon: f.daemon.Stats(),
	}
}

func (f *fuzzer) writeStats() error {
	f.nextStats = time.Now().Add(statsInterval - tickInterval/2)
	now := f.stats()
	s := outdir.Stats{
		History: f.history, Started: f.started, RecentSpeed: now.ExecsPerSecond, CyclesWithoutFinds: f.barrenCycles,
		Entries: now.Queue, Edges: now.Edges, UnstableEdges: now.UnstableEdges, MapLen: f.mapSize,
		Stability: max(1-float64(now.UnstableEdges)/float64(now.Edges), 0),
		Crashes:   now.Crashes, Hangs: now.Hangs, Target: f.server.Path(),
	}
	s.RunTime, s.Execs, s.Timeout = now.Elapsed, now.Execs, f.timeout
	if f.current != nil {
		s.Current = f.current.index
	}
	for _, e := range f.queue.entries {
		s.MaxDepth = max(s.MaxDepth, e.depth)
		if e.edgesWon > 0 {
			s.Favoured++
		}
		if e.rounds == 0 {
			s.Pending++
			s.PendingFavoured += min(e.edgesWon, 1)
		}
	}
	return f.dir.WriteStats(s)
}

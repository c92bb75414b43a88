package launch

// A harness's turns. Between two of them its fuzzers are frozen if there is room for that. A new start
// would repeat their dry run and their first stages, and forget what their mutators have learnt.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/internal/rota"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	// frozenMemory is the bytes that frozen fuzzers may hold, for each job.
	frozenMemory = 384 << 20
	// longestFreezing bounds the wait for a moment at which no target hangs.
	longestFreezing = 5 * time.Second
)

// A crew is the fuzzers of a harness, from their start to their end.
type crew struct {
	fuzzers []*fuzzer
	started time.Time
	// running ends when one of them fails, or all have ended.
	running context.Context
	// end stops them, and returns once they have.
	end func() error

	execsBefore uint64 // of the harness's earlier crews
}

func startCrew(ctx context.Context, fuzzers []*fuzzer, seats []seat) *crew {
	ctx, stop := context.WithCancel(ctx)
	group, running := errgroup.WithContext(ctx)
	for i, f := range fuzzers {
		f.state.seat = seats[i]
		group.Go(func() error { return f.run(running) })
	}
	go func() { _ = group.Wait() }() // which ends running; the error is for end
	return &crew{fuzzers: fuzzers, started: time.Now(), running: running, end: func() error {
		stop()
		return group.Wait()
	}}
}

// pastDryRun counts the fuzzers that have begun to fuzz.
func (c *crew) pastDryRun() (count int) {
	for _, f := range c.fuzzers {
		if f.current().pastDryRun {
			count++
		}
	}
	return count
}

// freeze returns the bytes that they hold. If it fails, the crew must be ended.
func (c *crew) freeze(patience time.Duration) (memory int64, ok bool) {
	// A pause in a dry run would count as a seed's time, from which the timeout follows.
	if c.running.Err() != nil || c.pastDryRun() < len(c.fuzzers) {
		return 0, false
	}
	ctx, cancel := context.WithTimeout(c.running, patience)
	defer cancel()
	for _, f := range c.fuzzers {
		state := f.current()
		if state.group == 0 {
			return 0, false
		}
		frozen := state.process.Freeze(ctx)
		if frozen == nil {
			return 0, false
		}
		f.change(func(s *fuzzerState) { s.frozen = frozen })
		memory += frozen.Memory
	}
	return memory, true
}

func (c *crew) thaw(seats []seat) {
	for i, f := range c.fuzzers {
		f.change(func(s *fuzzerState) {
			if s.seat = seats[i]; s.seat.isBound() {
				s.frozen.MoveTo(s.seat.cpu)
			}
			s.frozen.Thaw()
			s.frozen = nil
		})
	}
}

// turn fuzzes for as long as the rota says, and then lists what has been found.
func (h *harness) turn(fuzzing context.Context, seats []seat, isBrief bool) {
	h.crewLock.Lock()
	defer h.crewLock.Unlock()
	if h.crew != nil && h.crew.running.Err() != nil {
		h.fail(h.dismiss())
	}
	if h.row().State != status.HarnessFuzzing { // it has failed meanwhile
		return
	}
	h.frozenBytes.Store(0)
	h.fuzz(fuzzing, seats, isBrief)

	isAtWork := func(f *fuzzer) bool { return !f.current().finished }
	state := status.HarnessPaused
	if !slices.ContainsFunc(h.crew.fuzzers, isAtWork) {
		state = status.HarnessDone
	}
	err := h.pause()
	if h.fail(err); err == nil {
		h.change(func(row *status.Harness) { row.State = state })
	}
}

// fuzz starts or thaws the crew, and returns when the turn is over. That counts from the end of a dry run.
func (h *harness) fuzz(fuzzing context.Context, seats []seat, isBrief bool) {
	overhead, release := h.collecting, func() {}
	if h.crew != nil {
		h.crew.thaw(seats)
	} else {
		h.queue.Lock()
		release = sync.OnceFunc(h.queue.Unlock)
		defer release()
		if !h.start(fuzzing, seats) {
			return
		}
		overhead += time.Since(h.crew.started)
	}
	c, credited := h.crew, time.Now()
	end := credited.Add(h.suite.rota.Length(h.index, isBrief, overhead))
	for goesOn := true; goesOn; {
		goesOn = sleep(c.running, min(time.Until(end), refreshPause)) && time.Now().Before(end)
		if c.pastDryRun() == len(c.fuzzers) {
			release()
		}
		edges, execs := h.suite.liveFigures(h.row().Build, c.started)
		now := time.Now()
		h.change(func(row *status.Harness) {
			rota.Credit(row, now.Sub(credited), edges, now)
			row.Execs = max(row.Execs, c.execsBefore+execs)
		})
		credited = now
	}
}

// start reports whether a fuzzer of the new crew has got past its dry run.
func (h *harness) start(fuzzing context.Context, seats []seat) bool {
	c := startCrew(fuzzing, h.c.newFuzzers(), seats)
	h.crew, c.execsBefore = c, h.row().Execs
	for c.pastDryRun() == 0 {
		if !sleep(c.running, clockTick) && c.pastDryRun() == 0 {
			return false
		}
	}
	h.suite.fuzzingBegan()
	h.c.fuzzers = c.fuzzers
	seeded := h.savedEdges() // these are no finds
	h.change(func(row *status.Harness) { row.Edges = max(row.Edges, seeded) })
	return true
}

// pause freezes the crew, or else ends it. Under a limit such as -V it must end, or the pause would count.
func (h *harness) pause() error {
	if h.c.plan.engine.endsByItself {
		return h.dismiss()
	}
	began := time.Now()
	memory, isFrozen := h.crew.freeze(min(3*h.c.plan.hangTime(), longestFreezing))
	if h.crew.pastDryRun() > 0 { // they were at work meanwhile
		h.change(func(row *status.Harness) { rota.Credit(row, time.Since(began), row.Edges, time.Now()) })
	}
	if !isFrozen {
		return h.dismiss()
	}
	if err := h.collect(); err != nil {
		return errors.Join(err, h.dismiss())
	}
	h.frozenBytes.Store(memory)
	return nil
}

// dismiss ends the crew, if there is one, and takes its last figures and finds. The caller holds crewLock.
func (h *harness) dismiss() error {
	c := h.crew
	if c == nil {
		return nil
	}
	err := c.end()
	if errors.Is(err, errDiedFrozen) { // the next turn resumes them
		err = nil
	}
	h.crew = nil
	h.frozenBytes.Store(0)
	execs := c.execsBefore
	for _, f := range c.fuzzers {
		execs += f.current().execs
	}
	h.change(func(row *status.Harness) { row.Execs = max(row.Execs, execs) })
	if c.pastDryRun() > 0 {
		h.suite.fuzzingBegan()
		h.c.fuzzers = c.fuzzers
		edges := h.savedEdges()
		h.change(func(row *status.Harness) { rota.Credit(row, 0, edges, time.Now()) })
	}
	return errors.Join(err, h.collect())
}

// collect lists the finds. Triage is to know the crashes by names that the next start does not change.
func (h *harness) collect() (err error) {
	defer func(began time.Time) { h.collecting = time.Since(began) }(time.Now())
	for _, f := range h.c.plan.fuzzers {
		err = errors.Join(err, setFindingsAside(h.c.plan.output.fuzzer(f.name)))
	}
	return errors.Join(err, h.c.findings.collect(h.crew != nil))
}

// savedEdges is what the main fuzzer last wrote down.
func (h *harness) savedEdges() int {
	stats, _ := h.c.plan.output.fuzzer(mainFuzzer).Stats() // without them the daemon's count serves
	return int(stats.Int("edges_found"))
}

// makeRoom ends the frozen crews that promise the least, until the others fit.
func (p *suite) makeRoom() {
	rows, room := p.rota.All(), int64(frozenMemory*p.jobs())
	byPromise := func(a, b *harness) int { return rota.Compare(&rows[b.index], &rows[a.index]) }
	for _, h := range slices.SortedFunc(slices.Values(p.harnesses), byPromise) {
		if bytes := h.frozenBytes.Load(); bytes <= room {
			room -= bytes
		} else if h.crewLock.TryLock() { // or else its turn has come
			h.fail(h.dismiss())
			h.crewLock.Unlock()
		}
	}
}

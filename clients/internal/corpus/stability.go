package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto"
)

const (
	// A round runs each witness at least once. A few witnesses are run several
	// times, or an edge that flips like a coin would often go unseen.
	runsInARound   = 48
	maxRunsOfInput = 8
	// Leaving edges out changes which inputs are witnesses, so an unstable target
	// gets rounds until two in a row show nothing new.
	quietRounds = 2
	maxRounds   = 12
)

// Instability counts the edges that differed between two runs of one input.
type Instability struct {
	// Edges were taken in one run and not in another. They are left out of every trace.
	Edges int
	// Counts were taken each time, but more or less often. They count as hit once,
	// so that the only input that reaches one is still needed.
	Counts int
}

// String describes what was done to the traces.
func (i Instability) String() string {
	comes := fmt.Sprintf("left out %s that can come and go", Counted(i.Edges, "edge"))
	varies := fmt.Sprintf("ignored the varying hit counts of %s", Counted(i.Counts, "edge"))
	switch {
	case i.Counts == 0:
		return comes
	case i.Edges == 0:
		return varies
	}
	return comes + ", and " + varies
}

// A variation is the way in which an edge differs between runs.
type variation uint8

const (
	steady variation = iota
	inCount
	inPresence
)

type variations map[uint32]variation

// stabilise runs again, each in a fresh process, inputs that between them have
// every (edge, class) pair, and takes what varies out of all the traces.
func (s *Source) stabilise(ctx context.Context, files []file) (Instability, error) {
	varying := variations{}
	fickle := map[string]bool{}
	for round, quiet := 0, 0; round < maxRounds && quiet < quietRounds; round++ {
		learnt, err := s.rerunWitnesses(ctx, files, varying, fickle)
		if err != nil || len(varying) == 0 {
			return Instability{}, err
		}
		quiet++
		if learnt {
			quiet = 0
			for i := range files {
				files[i].Trace = varying.apply(files[i].Trace)
			}
		}
	}
	var found Instability
	for _, how := range varying {
		if how == inPresence {
			found.Edges++
		} else {
			found.Counts++
		}
	}
	s.notef("the target is unstable, as runs of one input differ: %v; "+
		"the usual causes are clocks, random numbers, addresses and threads", found)
	return found, nil
}

// rerunWitnesses adds to varying, and reports whether it did. It names each input
// whose outcome changes, unless fickle shows that it has already.
func (s *Source) rerunWitnesses(ctx context.Context, files []file, varying variations, fickle map[string]bool) (learnt bool, err error) {
	// How far a hang got is up to the clock.
	chosen := witnesses(files, func(f *file) bool { return f.fault == "" && f.Result.Outcome != forkserver.TimedOut })
	if len(chosen) == 0 {
		return false, nil
	}
	chosen = slices.Repeat(chosen, min(max(runsInARound/len(chosen), 1), maxRunsOfInput))
	again, err := s.runAlone(ctx, files, chosen)
	if err != nil {
		return false, err
	}
	for k, i := range chosen {
		first, second := &files[i], &again[k]
		switch {
		case !second.read || first.digest != second.digest: // a fuzzer has trimmed it
		case first.Result.Outcome == second.Result.Outcome:
			learnt = varying.learn(first.Trace, varying.apply(second.Trace)) || learnt
		case !fickle[first.Name]:
			fickle[first.Name] = true
			s.notef("%s %v at first, and %v when it was run again; the first run counts", show(first.Name), first.Result.Outcome, second.Result.Outcome)
		}
	}
	return learnt, nil
}

// runAlone returns copies of the chosen files, each run in a fresh process.
func (s *Source) runAlone(ctx context.Context, files []file, chosen []int) ([]file, error) {
	again := make([]file, len(chosen))
	for k, i := range chosen {
		again[k] = files[i]
	}
	return again, s.run(ctx, again, pass{isolate: true})
}

// learn compares two runs of one input, and reports whether that showed something new.
func (v variations) learn(first, second shmproto.Trace) (learnt bool) {
	for _, d := range Diff(first, second) {
		how := inCount
		if d.Here == NotHit || d.There == NotHit {
			how = inPresence
		}
		if how > v[d.Edge] {
			v[d.Edge] = how
			learnt = true
		}
	}
	return learnt
}

// apply changes the trace in place.
func (v variations) apply(trace shmproto.Trace) shmproto.Trace {
	kept := trace[:0]
	for _, word := range trace {
		switch v[word>>3] {
		case steady:
			kept = append(kept, word)
		case inCount:
			kept = append(kept, word&^7)
		}
	}
	return kept
}

// witnesses returns files that between them have every pair that the eligible files
// have. Looking at long traces first keeps them few.
func witnesses(files []file, eligible func(*file) bool) (chosen []int) {
	var order []int
	for i := range files {
		if eligible(&files[i]) {
			order = append(order, i)
		}
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(files[b].Trace) - len(files[a].Trace) })
	seen := newPairSet()
	for _, i := range order {
		if seen.add(files[i].Trace) {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

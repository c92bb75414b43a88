package triage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Nearest is the input that does not crash and whose coverage is most like that of Bug.Input.
type Nearest struct {
	safetext.Name              // its path
	Size          int          `json:"size"`
	Distance      int          `json:"distance"`    // (edge, hit-count class) pairs that only one of the two has
	Changes       int          `json:"changes"`     // places at which the bytes differ
	Differences   []Difference `json:"differences"` // the first of them
}

// A neighbour is a candidate that the quick run did not see crash.
type neighbour struct {
	path           string
	size, distance int
}

// shortlist is how many neighbours are kept for a bug, in case the nearest crash a sanitizer's build.
const shortlist = 64

// compareCoverage adds what takes traces. If they cannot be had, the report stands without.
func (s *Session) compareCoverage(ctx context.Context, groups []*group, bugs []*Bug) error {
	if len(groups) == 0 {
		return nil
	}
	var tracer *target.Build // the last, and so the fastest
	for _, build := range s.builds {
		if build.Instrumented() {
			tracer = build
		}
	}
	if tracer == nil {
		s.note("the target is not instrumented by AFL, so the nearest inputs that do not crash are left out")
		return nil
	}
	err := s.findSplits(ctx, tracer, groups, bugs)
	if err == nil {
		err = s.findNearest(ctx, tracer, groups, bugs)
	}
	if err != nil && ctx.Err() == nil {
		s.note(fmt.Sprintf("the nearest inputs that do not crash are left out: %s", safetext.Line(err.Error())))
	}
	return context.Cause(ctx)
}

func (s *Session) findNearest(ctx context.Context, tracer *target.Build, groups []*group, bugs []*Bug) error {
	slices.SortFunc(s.candidates, func(a, b Input) int { return cmp.Compare(a.Path, b.Path) })
	s.candidates = slices.CompactFunc(s.candidates, func(a, b Input) bool { return a.Path == b.Path })
	if len(s.candidates) == 0 {
		s.note("every input crashes or hangs; to see the nearest that does not, add a fuzzer's queue with another --inputs")
		return nil
	}
	traces := make([]shmproto.Trace, len(groups))
	err := s.each(ctx, "tracing bugs", len(groups), func(ctx context.Context, i int) (err error) {
		if best := groups[i].best(); best.crash.Kind.IsQuick() {
			traces[i], _, err = tracer.Trace(ctx, best.Input, s.Timeout)
		}
		return err
	})
	if err != nil {
		return err
	}
	neighbours, err := s.scanCandidates(ctx, tracer, traces)
	if err != nil {
		return err
	}
	return s.each(ctx, "checking", len(groups), func(ctx context.Context, i int) (err error) {
		bugs[i].Nearest, err = s.firstThatPasses(ctx, groups[i].best(), neighbours[i])
		return err
	})
}

// scanCandidates returns the nearest candidates to each trace. It holds one candidate's trace
// for each job, however long the queues are.
func (s *Session) scanCandidates(ctx context.Context, tracer *target.Build, traces []shmproto.Trace) ([][]neighbour, error) {
	var mu sync.Mutex
	neighbours := make([][]neighbour, len(traces))
	seen := map[digest]bool{} // fuzzers copy each other's finds
	return neighbours, s.each(ctx, "tracing queue", len(s.candidates), func(ctx context.Context, i int) error {
		path := s.candidates[i].Path
		input, err := readInput(path)
		if err != nil { // a fuzzer has renamed it
			return nil
		}
		sum := digestOf(input.Data)
		mu.Lock()
		repeated := seen[sum]
		seen[sum] = true
		mu.Unlock()
		if repeated {
			return nil
		}
		trace, crashed, err := tracer.Trace(ctx, input, s.Timeout)
		if trace == nil || crashed {
			return err
		}
		for bug, own := range traces {
			if own == nil {
				continue
			}
			n := neighbour{path: path, size: len(input.Data), distance: distance(own, trace)}
			mu.Lock()
			neighbours[bug] = n.insertInto(neighbours[bug])
			mu.Unlock()
		}
		return nil
	})
}

func (n neighbour) insertInto(nearest []neighbour) []neighbour {
	i, _ := slices.BinarySearchFunc(nearest, n, func(a, b neighbour) int {
		return cmp.Or(cmp.Compare(a.distance, b.distance), cmp.Compare(a.size, b.size), cmp.Compare(a.path, b.path))
	})
	nearest = slices.Insert(nearest, i, n)
	return nearest[:min(len(nearest), shortlist)]
}

// firstThatPasses replays the neighbours on the bug's own build, which may notice more than
// the one that traced them.
func (s *Session) firstThatPasses(ctx context.Context, crashing example, neighbours []neighbour) (*Nearest, error) {
	limits := target.Limits{Timeout: s.Timeout, SkipLeaks: crashing.crash.Kind != crash.Leak}
	for _, n := range neighbours {
		input, err := readInput(n.path)
		if err != nil {
			continue
		}
		result, err := crashing.build.Run(ctx, input, limits)
		if err != nil {
			return nil, err
		}
		if result.Crash == nil && !result.TimedOut {
			nearest := &Nearest{Name: safetext.JSON(n.path), Size: len(input.Data), Distance: n.distance}
			nearest.Differences, nearest.Changes = differences(crashing.Data, input.Data)
			return nearest, nil
		}
	}
	return nil, nil
}

// distance counts the words that only one of two ascending lists has.
func distance(a, b []uint32) int {
	shared := 0
	for i, j := 0, 0; i < len(a) && j < len(b); {
		switch {
		case a[i] < b[j]:
			i++
		case a[i] > b[j]:
			j++
		default:
			shared++
			i++
			j++
		}
	}
	return len(a) + len(b) - 2*shared
}

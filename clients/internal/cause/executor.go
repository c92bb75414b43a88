package cause

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	// confirmations is how often the reproducer must show the bug. If it does so by chance, passing
	// says nothing about a neighbour.
	confirmations = 3
	// A neighbour may take this many times as long as the reproducer, and at least shortestTimeout.
	slowdown, shortestTimeout = 10, 250 * time.Millisecond
	mostStrays                = 16
)

// An executor gives each input an outcome and a trace. One run of a fork server yields both where
// it can. For a leak, or a build without coverage, the outcome takes a fresh process besides.
type executor struct {
	Bug
	timeout, freshTimeout time.Duration

	traced *target.Build
	server *target.Server
	fresh  bool // the outcome comes from a fresh process

	strays      []target.Input
	strayPlaces []strayPlace
}

type strayPlace struct {
	kind     crash.Kind
	function string
	line     int
}

func (e *executor) start(ctx context.Context) (err error) {
	builds := slices.Concat([]*target.Build{e.Build}, e.Builds)
	i := slices.IndexFunc(builds, (*target.Build).Instrumented)
	if i < 0 {
		return errNoTraces
	}
	if len(e.Reproducer.Data) > forkserver.MaxInput {
		return obstacle("the reproducer is longer than a fuzzer's input may be")
	}
	e.traced = builds[i]
	e.fresh = i > 0 || e.Crash.Kind == crash.Leak
	e.server, err = e.traced.Serve(ctx, target.ServerOptions{Extension: e.Reproducer.Extension, Explain: !e.fresh})
	if err != nil {
		return err
	}
	var took time.Duration
	for shown := 0; shown < confirmations; {
		began := time.Now()
		result, _, err := e.run(ctx, e.Reproducer.Data)
		switch {
		case err != nil:
			return err
		case result == sameBug:
			shown++
			took = time.Since(began) // the last run counts, since the first fills the caches
		case shown == 0 && !e.fresh: // the bug may show only without a fork server
			e.fresh = true
		default:
			e.strays = nil // the reproducer is no other bug
			return errUnreliable
		}
	}
	e.timeout = min(e.timeout, max(slowdown*took, shortestTimeout))
	return nil
}

func (e *executor) close() {
	if e.server != nil {
		e.server.Close()
	}
}

func (e *executor) run(ctx context.Context, data []byte) (outcome, trace.Trace, error) {
	if len(data) > forkserver.MaxInput {
		return undecided, nil, nil
	}
	ran, err := e.server.Run(data, e.timeout)
	if err = cmp.Or(context.Cause(ctx), err); err != nil || ran.Outcome == forkserver.TimedOut {
		return undecided, nil, err
	}
	t := trace.Take(nil, e.server.Map())
	if e.fresh {
		result, err := e.runFresh(ctx, data)
		return result, t, err
	}
	if c := e.server.Crash(); c != nil {
		return e.judge(data, c), t, nil
	}
	if ran.Outcome == forkserver.Crashed {
		return undecided, nil, nil
	}
	return passes, t, nil
}

func (e *executor) runFresh(ctx context.Context, data []byte) (outcome, error) {
	limits := target.Limits{Timeout: e.freshTimeout, SkipLeaks: e.Crash.Kind != crash.Leak}
	result, err := e.Build.Run(ctx, target.Input{Data: data, Extension: e.Reproducer.Extension}, limits)
	if err != nil || result.TimedOut {
		return undecided, err
	}
	return e.judge(data, result.Crashes()...), nil
}

// judge gives the outcome of a run's crashes. Of the inputs that crash elsewhere, it keeps the shortest
// for each place.
func (e *executor) judge(data []byte, crashes ...*crash.Crash) outcome {
	if len(crashes) == 0 {
		return passes
	}
	if slices.ContainsFunc(crashes, e.Same) {
		return sameBug
	}
	place := strayPlace{kind: crashes[0].Kind}
	if frames := crashes[0].Frames; len(frames) > 0 {
		place.function, place.line = frames[0].Name(), frames[0].Line
	}
	input := target.Input{Data: slices.Clone(data), Extension: e.Reproducer.Extension}
	switch i := slices.Index(e.strayPlaces, place); {
	case i < 0 && len(e.strays) < mostStrays:
		e.strays = append(e.strays, input)
		e.strayPlaces = append(e.strayPlaces, place)
	case i >= 0 && len(data) < len(e.strays[i].Data):
		e.strays[i] = input
	}
	return undecided
}

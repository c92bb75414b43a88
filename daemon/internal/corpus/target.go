package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
)

// runTarget gives each file the trace and the result of a run in a fresh process.
// Inputs that shared a persistent process would have traces that depend on how
// they happened to be dealt out among the jobs.
func (s *Source) runTarget(ctx context.Context, files []file) error {
	if s.Shortcut {
		if done, err := s.tryShortcut(ctx, files); done || err != nil {
			return err
		}
	}
	_, err := s.run(ctx, files, true)
	return err
}

// run runs each file once, and reports whether the target is persistent.
func (s *Source) run(ctx context.Context, files []file, isolate bool) (persistent bool, err error) {
	runners := make([]struct {
		*forkserver.Server
		hits []hit
	}, min(s.Jobs, len(files)))
	for job := range runners {
		server, err := forkserver.Start(ctx, forkserver.Options{Command: s.Target, Isolate: isolate})
		if err != nil {
			return false, err
		}
		defer server.Close()
		runners[job].Server, persistent = server, server.Persistent()
	}
	cpus := allowedCPUs()
	begin := func(job int) {
		// With fewer jobs, the kernel knows better which CPUs are free.
		if len(runners) == len(cpus) {
			shareCPU(cpus[job], runners[job].PID())
		}
	}
	return persistent, s.eachInput(ctx, files, forkserver.MaxInput, begin, func(job, i int, input []byte) (err error) {
		r, f := &runners[job], &files[i]
		if f.Result, err = r.Run(input, s.Timeout); err == nil {
			r.hits, err = appendHits(r.hits[:0], r.Map())
		}
		if err != nil {
			return fmt.Errorf("running %s: %w", show(f.Name), err)
		}
		f.Trace = rawCounts.trace(slices.Clone(r.hits))
		if !f.subject {
			f.fault = s.Failure(f.Result)
		}
		return nil
	})
}

// Failure says what an input did to the target, or nothing if the run finished.
func (s *Source) Failure(result forkserver.Result) string {
	switch {
	case result.Outcome == forkserver.Finished:
		return ""
	case result.Outcome == forkserver.TimedOut:
		return fmt.Sprintf("hangs the target (over --timeout %d ms)", s.Timeout.Milliseconds())
	case result.Signal == 0:
		return "crashes the target (a sanitizer's report)"
	}
	return fmt.Sprintf("crashes the target (%v)", result.Signal)
}

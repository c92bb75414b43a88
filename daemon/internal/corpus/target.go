package corpus

import (
	"context"
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
)

// runTarget gives each file the trace and the result of one run.
func (s *Source) runTarget(ctx context.Context, files []file) error {
	runners := make([]struct {
		*forkserver.Server
		hits []hit
	}, min(s.Jobs, len(files)))
	for job := range runners {
		// Without isolation, a persistent target's traces would depend on how the
		// inputs happened to be dealt out among the jobs.
		server, err := forkserver.Start(ctx, forkserver.Options{Command: s.Target, Isolate: true})
		if err != nil {
			return err
		}
		defer server.Close()
		runners[job].Server = server
	}
	return s.eachInput(ctx, files, forkserver.MaxInput, func(job, i int, input []byte) (err error) {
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

package launch

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/internal/aflout"
)

// A sieve runs inputs on a build, and keeps in a folder those that it survives.
type sieve struct {
	build   *build
	folder  string
	timeout time.Duration

	server *forkserver.Server // nil until it is needed
	kept   int
}

func (s *sieve) try(ctx context.Context, input []byte) (forkserver.Outcome, error) {
	result, err := s.run(ctx, input)
	if err == nil && result.Outcome != forkserver.Crashed && result.Time > s.build.slowest {
		// A busy machine can make any one run slow.
		result, err = s.run(ctx, input)
	}
	if err != nil || result.Outcome != forkserver.Finished || len(input) == 0 { // afl-fuzz takes no empty seed
		return result.Outcome, err
	}
	s.kept++
	s.build.slowest = max(s.build.slowest, result.Time)
	return result.Outcome, os.WriteFile(filepath.Join(s.folder, aflout.HashName(input)), input, 0o600)
}

// run takes an input that ends the fork server for a crash.
func (s *sieve) run(ctx context.Context, input []byte) (result forkserver.Result, err error) {
	if s.server == nil {
		s.server, err = forkserver.Start(ctx, forkserver.Options{Command: s.build.command})
	}
	if err != nil {
		return result, err
	}
	if result, err = s.server.Run(input, s.timeout); err != nil {
		s.close()
		result.Outcome = forkserver.Crashed
	}
	return result, ctx.Err()
}

func (s *sieve) close() {
	if s.server != nil {
		_ = s.server.Close() // it holds nothing that we need
		s.server = nil
	}
}

package launch

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
)

// A sieve runs inputs on a build, and keeps in a folder those that it survives.
type sieve struct {
	build   *build
	folder  string
	timeout time.Duration

	server *forkserver.Server // nil until it is needed
	kept   int
	// firstMap is the coverage of the first run, and varies is set once another differs from it.
	firstMap []byte
	varies   bool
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
	return result.Outcome, os.WriteFile(filepath.Join(s.folder, afl.HashName(input)), input, 0o600)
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
		s.varies = true
		return result, ctx.Err()
	}
	if s.firstMap == nil {
		s.firstMap = bytes.Clone(s.server.Map())
	}
	s.varies = s.varies || !bytes.Equal(s.firstMap, s.server.Map())
	return result, ctx.Err()
}

// seemsDeaf reports whether no input has made a difference, not even two that it tries now.
func (s *sieve) seemsDeaf(ctx context.Context) bool {
	for _, input := range []string{"", "\xff any text\n"} {
		if s.varies {
			return false
		}
		if _, err := s.run(ctx, []byte(input)); err != nil {
			return false
		}
	}
	return !s.varies
}

func (s *sieve) close() {
	if s.server != nil {
		_ = s.server.Close() // it holds nothing that we need
		s.server = nil
	}
}

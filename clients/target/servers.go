package target

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
)

// servers holds an instrumented build's idle fork servers. They run an input many times
// faster than a fresh process does, but tell nothing of a crash.
type servers struct {
	mu     sync.Mutex
	idle   map[serverKind][]*forkserver.Server
	broken error
}

type serverKind struct {
	extension string
	// screening servers have the options of a replay, and so notice all that a replay would.
	screening bool
}

// Passes reports whether a quick run shows that an input neither crashes nor hangs. If it
// returns false, only Run can tell.
func (b *Build) Passes(ctx context.Context, input Input, timeout time.Duration) bool {
	if !b.Instrumented() || len(input.Data) > forkserver.MaxInput {
		return false
	}
	passed := false
	_ = b.withServer(ctx, serverKind{input.Extension, true}, func(server *forkserver.Server) error {
		result, err := server.Run(input.Data, timeout)
		passed = err == nil && result.Outcome == forkserver.Finished
		return err
	})
	return passed
}

// Trace returns the coverage of an input on an instrumented build, up to its crash if it has
// one. It is nil for an input that hangs, or is longer than a fuzzer's.
func (b *Build) Trace(ctx context.Context, input Input, timeout time.Duration) (trace dss.Trace, crashed bool, err error) {
	if len(input.Data) > forkserver.MaxInput {
		return nil, false, nil
	}
	err = b.withServer(ctx, serverKind{input.Extension, false}, func(server *forkserver.Server) error {
		result, err := server.Run(input.Data, timeout)
		if err == nil && result.Outcome != forkserver.TimedOut {
			trace = dss.FromCounts(server.Map())
			crashed = result.Outcome == forkserver.Crashed
		}
		return err
	})
	return trace, crashed, err
}

func (b *Build) withServer(ctx context.Context, kind serverKind, use func(*forkserver.Server) error) error {
	server, err := b.servers.take(kind)
	if err != nil {
		return err
	}
	if server == nil {
		server, err = forkserver.Start(ctx, b.serverOptions(kind))
	}
	if err != nil {
		if ctx.Err() == nil {
			b.servers.giveUp(err)
		}
		return err
	}
	if err := use(server); err != nil {
		server.Close()
		return err
	}
	b.servers.put(kind, server)
	return nil
}

func (b *Build) serverOptions(kind serverKind) forkserver.Options {
	options := forkserver.Options{Command: b.Command, Isolate: true, InputExtension: strings.TrimPrefix(kind.extension, ".")}
	if kind.screening {
		for _, setting := range b.target.Env {
			if optionVariable.MatchString(setting) {
				options.Env = append(options.Env, setting+":symbolize=0:log_path=stderr")
			}
		}
	}
	return options
}

func (s *servers) take(kind serverKind) (*forkserver.Server, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	idle := s.idle[kind]
	if len(idle) == 0 {
		return nil, s.broken
	}
	server := idle[len(idle)-1]
	s.idle[kind] = slices.Delete(idle, len(idle)-1, len(idle))
	return server, nil
}

func (s *servers) put(kind serverKind, server *forkserver.Server) {
	const maxKinds = 4 // a corpus may have any number of extensions
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.idle[kind] == nil && (s.idle == nil || len(s.idle) >= maxKinds) {
		s.closeIdle()
	}
	s.idle[kind] = append(s.idle[kind], server)
}

func (s *servers) giveUp(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.broken = err
}

func (s *servers) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closeIdle()
}

func (s *servers) closeIdle() {
	for _, idle := range s.idle {
		for _, server := range idle {
			server.Close()
		}
	}
	s.idle = map[serverKind][]*forkserver.Server{}
}

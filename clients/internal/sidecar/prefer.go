package sidecar

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// preferences keeps weights in force across restarts of the daemon.
type preferences struct {
	mu    sync.Mutex
	stops map[string]func() // by build
}

// Prefer has the daemon favour the seeds of a build that reach weighted edges, until Close or
// the next call for that build. Only the ratios of the weights count. If a daemon answers, they
// are in force when Prefer returns; any later daemon gets them too.
func (k *Keeper) Prefer(build string, weights map[uint32]float32) {
	p := &k.preferences
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stops == nil {
		p.stops = map[string]func(){}
	}
	if stop := p.stops[build]; stop != nil {
		defer stop() // only now, so that no pick falls between the old weights and the new
	}
	tried := make(chan struct{})
	p.stops[build] = background(context.Background(), func(ctx context.Context) {
		k.keepPreferring(ctx, build, weights, sync.OnceFunc(func() { close(tried) }))
	})
	select {
	case <-tried:
	case <-time.After(startPatience):
	}
}

func (k *Keeper) keepPreferring(ctx context.Context, build string, weights map[uint32]float32, tried func()) {
	for warned := false; ; {
		conn, err := status.Prefer(ctx, k.Socket(), build, weights)
		tried()
		if err == nil {
			stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
			_, _, _ = conn.Receive() // returns when the daemon has gone
			stop()
			_ = conn.Close()
		} else if !warned && ctx.Err() == nil && !errors.Is(err, status.ErrNoDaemon) {
			warned = true
			k.say(fmt.Sprint("warning: seeds that reach the change are not preferred: ", err))
		}
		if !sleep(ctx, watchPause) {
			return
		}
	}
}

func (p *preferences) withdraw() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, stop := range p.stops {
		stop()
	}
	clear(p.stops)
}

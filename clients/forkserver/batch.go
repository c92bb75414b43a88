package forkserver

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
	preload "github.com/dsssched/dsssched/clients/internal/batch"
)

// Two context switches take longer than a quick target does. So a persistent process can be given
// several inputs for one turn, and keeps the map of each.
const (
	maxBatch = 16
	// batchBytes bounds a batch's inputs, and likewise its maps, which should stay in the cache.
	batchBytes = 256 << 10
	// batchTime is how long the target goes on to a further input.
	batchTime = 250 * time.Microsecond
)

// A batch is the part of the mailbox for that. Its times are nanoseconds of CLOCK_MONOTONIC.
type batch struct {
	ends     [maxBatch]int64 // of the runs before the current one
	deadline int64

	offered uint32
	count   atomic.Uint32 // which the target clears at the end of its turn
	current uint32
	mapSize uint32
	starts  [maxBatch + 2]uint32 // in inputs

	inputs, maps [batchBytes]byte
}

// needsBatchLibrary leaves out a sanitizer's build, since that wants libc's functions for itself.
func (t *Target) needsBatchLibrary() bool {
	return t.Persistent && !t.noForkServer && !t.IsLibFuzzer() && t.Runtime == ""
}

// withBatchLibrary does nothing without a C compiler, and the target is then only slower.
func withBatchLibrary(env afl.Environment) afl.Environment {
	library, err := preload.Library()
	if err != nil {
		return env
	}
	return compact(append(env, env.Preloading(library), "__DSSSCHED_BATCHES=1"))
}

// BatchSize returns the most inputs that RunBatch runs at once. It is 1 without Options.Batches, before
// the first run, and for a target that is not persistent, has no shared input or has a large map.
func (s *Server) BatchSize() int {
	f := &s.features
	if !s.options.Batches || s.options.Isolate || !f.sharedInput || f.extraBytes > 0 || s.mailbox().batch.offered == 0 {
		return 1
	}
	return min(max(batchBytes/f.mapSize, 1), maxBatch)
}

// RunBatch is Run for the first few of inputs, at least one. Only the last of them can have ended
// badly. The results hold until the next batch, and Recall gives their maps.
func (s *Server) RunBatch(inputs [][]byte, timeout time.Duration) (_ []Result, err error) {
	count := s.pack(inputs[:min(len(inputs), s.BatchSize())])
	if count < 2 || timeout <= 0 {
		s.results[0], err = s.Run(inputs[0], timeout)
		return s.results[:1], err
	}
	var clock unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &clock) // which cannot fail
	began := clock.Nano()
	b, mapSize := &s.mailbox().batch, s.features.mapSize
	b.deadline = began + int64(batchTime)
	b.current = 0
	b.mapSize = uint32(mapSize)
	b.count.Store(uint32(count))
	last, err := s.Run(inputs[0], timeout+batchTime)
	b.count.Store(0)

	results := s.results[:min(int(b.current)+1, count)]
	for i := range results {
		result := last
		counts := b.maps[i*mapSize:][:mapSize:mapSize]
		if i == len(results)-1 {
			copy(counts, s.coverage)
		} else {
			result = Result{Status: stoppedStatus, Time: time.Duration(b.ends[i] - began)}
			began = b.ends[i]
			last.Time = max(last.Time-result.Time, 0)
			clear(counts[:s.features.scratchHead])
		}
		result.place = i + 1
		results[i] = result
	}
	return results, err
}

// pack copies as many inputs into the batch as fit.
func (s *Server) pack(inputs [][]byte) (count int) {
	if len(inputs) < 2 {
		return 0
	}
	b := &s.mailbox().batch
	for i, input := range inputs {
		input = s.cut(input)
		if len(input) > batchBytes-int(b.starts[i]) {
			return i
		}
		b.starts[i+1] = b.starts[i] + uint32(copy(b.inputs[b.starts[i]:], input))
	}
	return len(inputs)
}

// Recall has Map return the hit counts of a run of the last batch, until the next Run. Other runs may
// come in between, unless the batch had only that one.
func (s *Server) Recall(result Result) { s.recalled = result.place }

// Package distance keeps a campaign's matrix up to date behind its intake. It reads new
// traces from the campaign's journal on a goroutine of its own, so neither a new seed nor
// a pick waits for the distances.
package distance

import (
	"context"
	"errors"
	"sync"

	"github.com/dsssched/dsssched/daemon/internal/memory"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/internal/wake"
	"github.com/dsssched/dsssched/daemon/matrix"
	"github.com/dsssched/dsssched/daemon/policy"
)

// mostCache bounds what a matrix spends on being quicker. No distance depends on it.
const mostCache = 1 << 30

// Journal is where traces come from, and where scores go.
type Journal interface {
	Traces(ctx context.Context, from, to int, visit func(store.Trace)) error
	SetScores(*store.Scores)
}

// Config is what a Tracker works with.
type Config struct {
	Journal Journal
	Bits    policy.Bits
	Budget  *memory.Budget
	// Measured gets the sums and maxima of the seeds so far, valid during the call. Stalled
	// gets the reason why the tracker is waiting to try again, and nil after a success. The
	// tracker holds no lock over either.
	Measured func(sums []uint64, maxima []uint32)
	Stalled  func(error)
}

// Tracker is safe for concurrent use.
type Tracker struct {
	config Config
	share  *memory.Share
	grown  wake.Bell
	hurry  wake.Bell // ends the gathering of a batch
	filled wake.Bell // a batch may be full
	cancel context.CancelFunc
	ended  chan struct{}

	// The tracker's goroutine alone changes the matrix, and reads it without the lock.
	changing sync.RWMutex
	matrix   *matrix.Matrix

	mu          sync.Mutex          // held only for moments
	waiting     []Seed              // the seeds after those in the matrix
	waitingSize int                 // the sum of the new ones' sizes
	matrixBytes int64               // after the last batch
	inMatrix    int                 // seeds
	near        []policy.Neighbours // by seed; known ones run ahead of the matrix
	pairs       uint64              // computed by this tracker
	stall       error               // why the last batch failed
	progress    chan struct{}
}

// Seed is what the tracker is told of a trace that is in the journal.
type Seed struct {
	Parent int32 // or -1
	Size   int32 // in words, or a little more
}

// Start returns a tracker of a journal's seeds. The distances among the first of them may be
// known, and are then not computed again. It takes over the slices.
func Start(ctx context.Context, config Config, seeds []Seed, known matrix.Scores) *Tracker {
	t := &Tracker{
		config: config, share: config.Budget.Share(), grown: wake.New(), hurry: wake.New(), filled: wake.New(),
		ended:   make(chan struct{}),
		waiting: seeds, near: make([]policy.Neighbours, len(known.Sums)), progress: make(chan struct{}),
	}
	for id := range t.near {
		t.near[id] = neighboursOf(known.Neighbours[id][:])
	}
	w := worker{Tracker: t, stored: len(seeds), known: len(known.Sums), saved: len(known.Sums)}
	// The budget learns of the caches only after a batch, too late for those of very wide seeds.
	t.matrix = matrix.Restore(min(mostCache, config.Budget.Limit()/4), known)
	ctx, t.cancel = context.WithCancel(ctx)
	t.grown.Ring()
	go func() {
		defer close(t.ended)
		w.run(ctx)
	}()
	return t
}

func neighboursOf(list []matrix.Neighbour) policy.Neighbours {
	var seeds [matrix.NeighbourCount]uint32 // so that the compiler compares the two lengths
	var sum, count float32
	for i, neighbour := range list {
		if neighbour.Distance > 0 {
			seeds[i] = neighbour.Seed + 1
			sum += float32(neighbour.Distance)
			count++
		}
	}
	return policy.Neighbours{Seeds: seeds, Distance: sum / max(count, 1)}
}

// Close stops the tracker, which leaves its scores with the journal. It waits for a call of
// Measured that is under way.
func (t *Tracker) Close() {
	t.cancel()
	<-t.ended
	t.share.Set(0)
}

// Add says that the journal has one more trace.
func (t *Tracker) Add(seed Seed) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.waiting = append(t.waiting, seed)
	t.waitingSize += int(seed.Size)
	t.charge()
	t.grown.Ring()
	if len(t.waiting) >= batchSeeds || t.waitingSize >= batchWords {
		t.filled.Ring()
	}
}

// Hurry has the seeds so far measured without waiting for more.
func (t *Tracker) Hurry() { t.hurry.Ring() }

// charge also counts what the new seeds are likely to take, or an intake that ran far
// ahead would pass the limit unnoticed.
func (t *Tracker) charge() {
	const wordBytes, seedBytes = 2, 4 * (matrix.NeighbourCount + 1)
	t.share.Set(t.matrixBytes + int64(wordBytes*t.waitingSize+seedBytes*cap(t.near)))
}

// Progress is how far a tracker has come.
type Progress struct {
	Seeds int    // whose distances to each other are in memory
	Pairs uint64 // that it has computed
	Bytes int64  // of the matrix
	// Restoring says that the seeds with known scores are still being put back.
	Restoring bool
}

// Progress does not wait for a batch.
func (t *Tracker) Progress() Progress {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.inMatrix < len(t.near) {
		return Progress{Bytes: t.matrixBytes, Restoring: true}
	}
	return Progress{Seeds: t.inMatrix, Pairs: t.pairs, Bytes: t.matrixBytes}
}

// Near returns a seed's neighbours, or false if they are not known yet. It does not wait
// for a batch.
func (t *Tracker) Near(id int) (policy.Neighbours, bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if id >= len(t.near) {
		return policy.Neighbours{}, false
	}
	return t.near[id], true
}

// Await returns once the first n seeds are in the matrix.
func (t *Tracker) Await(ctx context.Context, n int) error {
	for {
		t.mu.Lock()
		reached, stall, progress := t.inMatrix >= n, t.stall, t.progress
		t.mu.Unlock()
		if reached {
			return nil
		} else if stall != nil {
			return stall
		}
		t.Hurry()
		select {
		case <-progress:
		case <-t.ended:
			return errors.New("the distances are no longer being computed")
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Row returns the distances from a seed to the others, in dst if it has room. The seed must
// be among those of Progress. It waits for one batch at most.
func (t *Tracker) Row(id int, dst []uint32) []uint32 {
	t.changing.RLock()
	defer t.changing.RUnlock()
	return t.matrix.Row(id, dst)
}

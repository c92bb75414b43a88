package distance

import (
	"context"
	"errors"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/matrix"
)

const (
	// The matrix takes a batch in one pass over the earlier seeds, so large batches are
	// far cheaper. These bound the memory for one, and how long a Close can wait.
	batchSeeds = 2048
	batchWords = 8 << 20
	// Seeds that nobody waits for are gathered for gatheringTimes as long as the last batch
	// took, within these bounds. Waking for each would cost more than its distances do.
	gatheringTimes                = 500
	leastGathering, mostGathering = 500 * time.Millisecond, 3 * time.Second
	// All scores change with every seed, so all are written each time. A SIGKILL costs the
	// pairs of the seeds that came since.
	savePause     = 10 * time.Second
	savePauseEach = 100 * time.Microsecond // more for each seed

	retryPause = 5 * time.Second
)

// worker is the tracker's goroutine.
type worker struct {
	*Tracker
	stored   int // seeds that were in the journal at the start
	known    int // of those, the ones whose scores were
	saved    int // seeds whose scores the journal has
	lastTook time.Duration
	shrunk   bool
	words    []uint32 // of the batch
}

func (w *worker) run(ctx context.Context) {
	defer w.save()
	var saveDue <-chan time.Time
	for {
		select {
		case <-w.grown:
		case <-w.indexDue():
			w.extendIndex()
			continue
		case <-saveDue:
			w.save()
			saveDue, w.words = nil, nil
			continue
		case <-ctx.Done():
			return
		}
		w.gather(ctx)
		err := w.measure(ctx)
		if ctx.Err() != nil {
			return
		}
		w.config.Stalled(err)
		if err != nil {
			w.stallFor(ctx, err)
		}
		if saveDue == nil {
			saveDue = time.After(savePause + time.Duration(w.matrix.Len())*savePauseEach)
		}
	}
}

// stallFor waits out a pause after a failure. Memory may come free, and a disk come back.
func (w *worker) stallFor(ctx context.Context, cause error) {
	w.mu.Lock()
	w.stall = cause
	w.announce()
	w.mu.Unlock()
	select {
	case <-time.After(retryPause):
		w.grown.Ring()
	case <-ctx.Done():
	}
}

// announce wakes Await. The caller holds mu.
func (w *worker) announce() {
	close(w.progress)
	w.progress = make(chan struct{})
}

// nextBatch returns the waiting seeds that fit a batch, their words, and whether they fill it.
func (w *worker) nextBatch() (batch []Seed, words int, full bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	n := 0
	for ; n < len(w.waiting) && n < batchSeeds && words < batchWords; n++ {
		words += int(w.waiting[n].Size)
	}
	return w.waiting[:n], words, n == batchSeeds || words >= batchWords
}

// gather waits for more seeds, unless there are enough or somebody wants these.
func (w *worker) gather(ctx context.Context) {
	enough := time.After(min(max(gatheringTimes*w.lastTook, leastGathering), mostGathering))
	for {
		if batch, _, full := w.nextBatch(); len(batch) == 0 || full || w.matrix.Len() < w.stored {
			return
		}
		select {
		case <-w.filled:
			continue
		case <-w.indexDue():
			w.extendIndex()
			continue
		case <-enough:
		case <-w.hurry:
		case <-ctx.Done():
		}
		return
	}
}

// indexDue is ready if the matrix has a use for the time in which no seed is to be measured.
func (w *worker) indexDue() <-chan time.Time {
	if !w.matrix.WantsIndex() {
		return nil
	}
	return time.After(0)
}

func (w *worker) extendIndex() {
	w.shrinkIfShort()
	w.matrix.ExtendIndex()
	bytes := w.matrix.Bytes()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.matrixBytes = bytes
	w.charge()
}

// shrinkIfShort gives up the matrix's caches for good once the budget is nearly spent.
func (w *worker) shrinkIfShort() {
	if budget := w.config.Budget; !w.shrunk && budget.Room() < budget.Limit()/8 {
		w.changing.Lock()
		defer w.changing.Unlock()
		w.matrix.Shrink(0)
		w.shrunk = true
	}
}

// measure adds one batch to the matrix.
func (w *worker) measure(ctx context.Context) error {
	batch, words, _ := w.nextBatch()
	if len(batch) == 0 {
		return nil
	}
	first, budget, began := w.matrix.Len(), w.config.Budget, time.Now()
	if first < w.stored && budget.Exhausted() { // new seeds were admitted against the budget; stored ones were not
		return errors.New("the stored seeds do not fit in memory; give the daemon more")
	}
	if room := words + words/8; cap(w.words) < room { // a trace needs more while it is unpacked
		w.words = make([]uint32, 0, room)
	}
	seeds, unpacked := make([]matrix.Seed, 0, len(batch)), w.words
	err := w.config.Journal.Traces(ctx, first, first+len(batch), func(trace store.Trace) {
		start := len(unpacked)
		unpacked = trace.AppendWords(unpacked)
		seeds = append(seeds, matrix.Seed{Positions: w.config.Bits.Positions(unpacked[start:]),
			Parent: int(batch[len(seeds)].Parent)})
	})
	if err != nil {
		return err
	}
	w.shrinkIfShort()
	w.changing.Lock()
	w.matrix.AddSeeds(seeds)
	renewed := w.matrix.Renewed()
	w.changing.Unlock()
	w.lastTook = time.Since(began)
	if w.matrix.Len() > w.known {
		w.config.Measured(w.matrix.Sums(), w.matrix.Maxima())
	}
	w.publish(batch, renewed)
	return nil
}

// publish copies what picks and onlookers read.
func (w *worker) publish(batch []Seed, renewed []uint32) {
	bytes := w.matrix.Bytes()
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(w.near) < w.matrix.Len() {
		w.near = append(w.near, neighboursOf(w.matrix.Neighbours(len(w.near))))
	}
	for _, id := range renewed {
		w.near[id] = neighboursOf(w.matrix.Neighbours(int(id)))
	}
	for i, seed := range batch {
		if w.inMatrix+i >= w.stored {
			w.waitingSize -= int(seed.Size)
		}
	}
	w.waiting = w.waiting[len(batch):]
	w.inMatrix, w.pairs, w.matrixBytes = w.matrix.Len(), w.matrix.Pairs(), bytes
	w.stall = nil
	w.charge()
	w.announce()
	if len(w.waiting) > 0 {
		w.grown.Ring()
	}
}

func (w *worker) save() {
	if w.matrix.Len() > w.saved {
		w.config.Journal.SetScores(&store.Scores{Bits: w.config.Bits.String(), Scores: w.matrix.Scores()})
		w.saved = w.matrix.Len()
	}
}

package persist

import (
	"context"
	"fmt"
	"sync"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/daemon/internal/memory"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
)

const (
	// While the disk works, a backlog of this size is written at once, and the intake waits
	// at twice as much.
	commitBytes = 8 << 20
	// maxBacklog bounds, each on its own, the inputs and the rest of the seeds that wait for
	// a disk that fails. Without a state folder it bounds only the inputs.
	maxBacklog = 256 << 20
	// seedBytes is about what a seed takes besides its trace and its input.
	seedBytes = 320
)

// Journal is one campaign as the state file will have it: what is stored, and what has
// changed since. It is safe for concurrent use, and calls nothing while it holds its lock.
type Journal struct {
	writer *Writer
	build  string
	share  *memory.Share

	mu      sync.Mutex
	summary store.Summary
	dirty   bool                // the summary has changed
	stored  int                 // seeds in the file
	changed map[int]*store.Seed // of those
	backlog []store.Change      // the seeds after them
	scores  *store.Scores       // not yet in the file

	inputBytes, otherBytes int           // of the backlog
	failure                error         // of the last attempt to save
	attempted              chan struct{} // closed and replaced after each attempt
}

// Summary returns what was last given to SetSummary.
func (j *Journal) Summary() store.Summary {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.summary
}

// SetSummary replaces the campaign's summary.
func (j *Journal) SetSummary(summary *store.Summary) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.summary, j.dirty = *summary, true
}

// Append takes the next seed, and keeps its slices. An input that there is no room for is
// left out: its seed is scheduled, but cannot be handed to other fuzzers.
func (j *Journal) Append(seed store.Seed, trace store.Trace, input []byte) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change := store.Change{ID: j.stored + len(j.backlog), Seed: &seed, Trace: nonNil(trace)}
	if j.inputBytes+len(input) <= maxBacklog {
		change.Input = nonNil(input)
	}
	j.backlog = append(j.backlog, change)
	j.count(change, +1)
	if j.inputBytes+j.otherBytes >= commitBytes && j.failure == nil {
		j.writer.urgent.Ring()
	}
}

// nonNil keeps an empty input or trace apart from an absent one.
func nonNil(value []byte) []byte {
	if value == nil {
		return []byte{}
	}
	return value
}

func (j *Journal) count(change store.Change, sign int) {
	j.inputBytes += sign * len(change.Input)
	j.otherBytes += sign * (seedBytes + len(change.Trace))
	j.share.Set(int64(j.inputBytes + j.otherBytes))
}

// Amend replaces a seed's identity and history.
func (j *Journal) Amend(id int, seed store.Seed) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if id < j.stored {
		j.changed[id] = &seed
	} else {
		j.backlog[id-j.stored].Seed = &seed
	}
}

// SetScores keeps the scores, to be written once all their seeds are.
func (j *Journal) SetScores(scores *store.Scores) {
	if j.writer.store == nil {
		return
	}
	j.mu.Lock()
	defer j.mu.Unlock()
	j.scores = scores
}

// Saved reports whether the file has all of the campaign.
func (j *Journal) Saved() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.writer.store != nil && !j.dirty && len(j.changed)+len(j.backlog) == 0
}

// AwaitRoom says whether another seed may be appended. It waits for a disk that is only
// slower than the intake, unless ctx ends.
func (j *Journal) AwaitRoom(ctx context.Context) error {
	for j.writer.store != nil {
		j.mu.Lock()
		inputs, others, failure, attempted := j.inputBytes, j.otherBytes, j.failure, j.attempted
		j.mu.Unlock()
		if failure != nil && others > maxBacklog {
			return fmt.Errorf("%w: %s of seeds cannot be saved, so new ones are not scored; make room on the disk",
				shmproto.ErrLimit, humanize.IBytes(maxBacklog))
		}
		if failure != nil || inputs+others < 2*commitBytes {
			break
		}
		j.writer.urgent.Ring()
		select {
		case <-attempted:
		case <-ctx.Done():
			return nil
		}
	}
	return nil
}

package persist

import (
	"context"
	"slices"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/matrix"
)

// readChunk is the seeds that one transaction reads. While one is open the file cannot
// grow, so a long one would hold up the saving of every campaign.
const readChunk = 256

// Len returns the number of seeds.
func (j *Journal) Len() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.stored + len(j.backlog)
}

// chunk says where the next seeds of a range are. It returns their end, and the seeds
// themselves if they are not in the file.
func (j *Journal) chunk(from, to int) (end int, waiting []store.Change) {
	j.mu.Lock()
	defer j.mu.Unlock()
	end = min(to, from+readChunk)
	if from < j.stored {
		return min(end, j.stored), nil
	}
	return end, slices.Clone(j.backlog[from-j.stored : end-j.stored])
}

// Seeds visits the first n seeds in order, until ctx ends.
func (j *Journal) Seeds(ctx context.Context, n int, visit func(store.Seed)) error {
	for from := 0; from < n && ctx.Err() == nil; {
		end, waiting := j.chunk(from, n)
		for _, change := range waiting {
			visit(*change.Seed)
		}
		if waiting == nil {
			seeds, err := j.storedSeeds(from, end)
			if err != nil {
				return err
			}
			for _, seed := range seeds {
				visit(seed)
			}
		}
		from = end
	}
	return context.Cause(ctx)
}

func (j *Journal) storedSeeds(from, to int) ([]store.Seed, error) {
	// These are taken first: one that is no longer among them is in the file by then.
	amended := map[int]*store.Seed{}
	j.mu.Lock()
	for id := from; id < to && len(j.changed) > 0; id++ {
		if seed := j.changed[id]; seed != nil {
			amended[id] = seed
		}
	}
	j.mu.Unlock()
	seeds, err := j.writer.store.Seeds(j.build, from, to)
	for id, seed := range amended {
		seeds[id-from] = *seed
	}
	return seeds, err
}

// Traces visits the traces of the seeds from one number up to another in order, until ctx
// ends. Each is valid only during its visit.
func (j *Journal) Traces(ctx context.Context, from, to int, visit func(store.Trace)) error {
	var packed []byte // copied, so that the visits' work is done outside the transaction
	var ends []int
	for from < to && ctx.Err() == nil {
		end, waiting := j.chunk(from, to)
		for _, change := range waiting {
			visit(change.Trace)
		}
		if waiting == nil {
			packed, ends = packed[:0], append(ends[:0], 0)
			err := j.writer.store.Traces(j.build, from, end, func(trace store.Trace) {
				packed = append(packed, trace...)
				ends = append(ends, len(packed))
			})
			if err != nil {
				return err
			}
			for i := range end - from {
				visit(packed[ends[i]:ends[i+1]])
			}
		}
		from = end
	}
	return context.Cause(ctx)
}

// Input returns the bytes that a seed first had, or nil if they were not kept.
func (j *Journal) Input(id int) ([]byte, error) {
	if _, waiting := j.chunk(id, id+1); waiting != nil {
		return waiting[0].Input, nil
	}
	return j.writer.store.Input(j.build, id)
}

// Scores returns the stored scores that were computed under these bits, which may be of no seed.
func (j *Journal) Scores(bits string) (matrix.Scores, error) {
	j.mu.Lock()
	stored := j.stored
	j.mu.Unlock()
	if stored == 0 {
		return matrix.Scores{}, nil
	}
	return j.writer.store.Scores(j.build, bits, stored)
}

// HasInput reports whether Input would return bytes.
func (j *Journal) HasInput(id int) bool {
	input, _ := j.Input(id)
	return input != nil
}

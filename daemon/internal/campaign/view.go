package campaign

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// viewSlice is how many seeds a view copies in one hold of mu: some microseconds' worth.
const viewSlice = 256

// View reads a campaign for an onlooker. It changes nothing, holds the mutex only for short
// copies, and shows only seeds whose distances are known.
type View struct {
	c    *campaign
	corp *corpus
}

// The reasons why a campaign that exists has no View.
var (
	ErrOnDisk  = errors.New("this campaign's seeds are on disk")
	ErrLoading = errors.New("this campaign's seeds are being loaded")
)

// SeedView is a copy of what is known of a seed.
type SeedView struct {
	store.Seed
	Score    float64
	Eligible bool
	Leased   bool // a fuzzer here is working on it
}

// File is a seed as one attached fuzzer has it. Each fuzzer names its own copy, and
// AFL renames them all when it resumes.
type File struct{ Fuzzer, Name string }

// Standing is a seed's place among the others.
type Standing struct {
	Rank      int      // in the policy's order, from 1
	Distances []uint32 // to every seed
}

// View opens a campaign that is in memory, where it stays until Close. Looking loads nothing.
func (r *Registry) View(build string) (View, error) {
	c, err := r.acquire(build)
	if err != nil {
		return View{}, err
	}
	c.mu.Lock()
	corp, stored := c.corpus, c.summary.Seeds
	c.mu.Unlock()
	if stored == 0 && corp != nil {
		<-corp.loaded // which takes no time
	}
	switch {
	case corp == nil:
		err = ErrOnDisk
	case corp.loading():
		err = ErrLoading
	case corp.err != nil:
		err = corp.err
	case corp.distances.Progress().Restoring:
		err = ErrLoading
	default:
		return View{c, corp}, nil
	}
	c.release()
	return View{}, err
}

// Load begins to bring a campaign into memory for an onlooker. It refuses where that could
// cost a fuzzer something.
func (r *Registry) Load(build string) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	c := r.campaigns[build]
	switch {
	case c == nil:
		return unknownCampaign(build)
	case r.fresh: // a campaign in use could not be dropped
		return errors.New("this campaign is of an earlier run, and goes when the fuzzer attaches")
	case c.users == 0 && r.budget.Room() < r.budget.Limit()/2:
		return errors.New("this campaign's seeds are on disk, and loading them could crowd out another's; " +
			"raise --max-memory")
	}
	c.lastUsed = time.Now()
	r.load(c)
	return nil
}

// Close ends the view.
func (v View) Close() { v.c.release() }

// Created tells the campaign from an earlier one of the same build.
func (v View) Created() time.Time { return v.c.created }

// Len returns the number of seeds. It only grows.
func (v View) Len() int { return v.corp.distances.Progress().Seeds }

// Find returns the seed that has had a form with this digest. It may be past Len.
func (v View) Find(digest Digest) (id int, ok bool) { return v.c.find(digest) }

// Seed returns seed id, which must be below Len.
func (v View) Seed(id int) SeedView {
	var one [1]SeedView
	v.copySeeds(one[:], id)
	return one[0]
}

// Seeds yields the first n seeds in order, with no lock held. The pointer is valid
// until the next one.
func (v View) Seeds(n int) iter.Seq2[int, *SeedView] {
	return func(yield func(int, *SeedView) bool) {
		buffer := make([]SeedView, viewSlice)
		for first := 0; first < n; first += viewSlice {
			seeds := buffer[:min(viewSlice, n-first)]
			v.copySeeds(seeds, first)
			for i := range seeds {
				if !yield(first+i, &seeds[i]) {
					return
				}
			}
		}
	}
}

func (v View) copySeeds(into []SeedView, first int) {
	c := v.c
	c.mu.Lock()
	defer c.mu.Unlock()
	schedule := v.corp.scheduler.Schedule()
	for i := range into {
		id := first + i
		into[i] = SeedView{v.corp.seeds.At(id).Seed, schedule.Score(id), schedule.Eligible[id], schedule.Leased(id)}
	}
}

// Files appends the files of seed id to files.
func (v View) Files(id int, files []File) []File {
	v.c.mu.Lock()
	defer v.c.mu.Unlock()
	for _, f := range v.c.fuzzers {
		if f.holds(id) {
			files = append(files, File{f.hello.Name, f.entries[f.entryOf(id)].name})
		}
	}
	return files
}

// Row returns the distances from seed id to every seed, in dst if it has room.
func (v View) Row(id int, dst []uint32) []uint32 {
	row := v.corp.distances.Row(id, dst)
	return row[:min(len(row), v.Len())]
}

// Standing places seed id, which must be below Len.
func (v View) Standing(id int) Standing {
	distances := v.Row(id, nil)
	v.c.mu.Lock() // for one scan
	defer v.c.mu.Unlock()
	return Standing{v.corp.scheduler.Schedule().Place(id), distances}
}

// Edges returns the ascending edges that seed id hits.
func (v View) Edges(ctx context.Context, id int) (edges []uint32, err error) {
	err = v.c.journal.Traces(ctx, id, id+1, func(stored store.Trace) {
		edges = trace.Trace(stored.AppendWords(nil)).Edges()
	})
	return edges, err
}

// Hitting returns the seeds below Len that hit any of some edges. It reads every trace.
func (v View) Hitting(ctx context.Context, edges []uint32) (ids []int, err error) {
	var words []uint32
	hit := func(edge uint32) bool {
		at, _ := slices.BinarySearch(words, trace.Word(edge, 0))
		return at < len(words) && trace.Edge(words[at]) == edge
	}
	id := 0
	err = v.c.journal.Traces(ctx, 0, v.Len(), func(stored store.Trace) {
		if words = stored.AppendWords(words[:0]); slices.ContainsFunc(edges, hit) {
			ids = append(ids, id)
		}
		id++
	})
	return ids, err
}

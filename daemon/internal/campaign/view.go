package campaign

import (
	"errors"
	"iter"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
)

// viewSlice is how many seeds a view copies in one hold of mu: some microseconds' worth.
const viewSlice = 256

// View reads a campaign for an onlooker. It changes nothing, holds mu only for short
// copies and scoring for one row at a time, and shows only seeds that are scored.
type View struct{ c *Campaign }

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

// View opens a campaign, which stays in memory until Close. It refuses where merely
// looking could cost a fuzzer something.
func (r *Registry) View(build string) (View, error) {
	if r.awaitsFreshStart() { // a campaign in use could not be dropped
		return View{}, errors.New("this campaign is of an earlier run, and goes when the fuzzer attaches")
	}
	r.mu.Lock()
	c := r.campaigns[build]
	r.mu.Unlock()
	if c != nil && c.memory.Load() == 0 && r.memory() > r.config.MaxMemory/2 {
		return View{}, errors.New("this campaign's seeds are on disk, and loading them could crowd out another's; raise --max-memory")
	}
	c, err := r.Acquire(build)
	return View{c}, err
}

func (r *Registry) awaitsFreshStart() bool {
	if !r.config.Fresh {
		return false
	}
	r.saving.Lock()
	defer r.saving.Unlock()
	return r.fresh
}

// Close ends the view.
func (v View) Close() { v.c.Release() }

// Created tells the campaign from an earlier one of the same build.
func (v View) Created() time.Time { return v.c.summary.Created } // it never changes

// Len returns the number of seeds. It only grows.
func (v View) Len() int {
	v.c.mu.Lock()
	defer v.c.mu.Unlock()
	return len(v.c.ranking.Keys)
}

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
	for i := range into {
		id := first + i
		into[i] = SeedView{c.seeds[id].Seed, c.ranking.Score(id), c.ranking.Eligible[id], c.turns[id].leases > 0}
	}
}

// Files appends the files of seed id to files.
func (v View) Files(id int, files []File) []File {
	v.c.mu.Lock()
	defer v.c.mu.Unlock()
	for _, client := range v.c.clients {
		if client.holds(id) {
			files = append(files, File{client.hello.Name, client.entries[client.held[id]-1].name})
		}
	}
	return files
}

// Row returns the distances from seed id to every seed, in dst if it has room.
func (v View) Row(id int, dst []uint32) []uint32 {
	v.c.scoring.Lock()
	defer v.c.scoring.Unlock()
	return v.c.matrix.Row(id, dst)
}

// Standing places seed id, which must be below Len.
func (v View) Standing(id int) Standing {
	c := v.c
	standing := Standing{Rank: 1, Distances: v.Row(id, nil)}
	c.mu.Lock() // for one scan, as a pick does
	defer c.mu.Unlock()
	keys, eligible := c.ranking.Keys, c.ranking.Eligible
	for other, key := range keys {
		ahead := key > keys[id] || key == keys[id] && other < id
		if eligible[other] != eligible[id] {
			ahead = eligible[other]
		}
		if ahead {
			standing.Rank++
		}
	}
	return standing
}

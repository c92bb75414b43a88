package main

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/dsssched/dsssched/clients/dss"
)

// A source yields seeds, of which the daemon's feeder sets Entry and Name. The
// entries are numbered from 0.
type source func() dss.Seed

// seeds yields the splicer's traces with small inputs and no parents.
func (s *splicer) seeds() source {
	i := -1
	return func() dss.Seed {
		i++
		return dss.Seed{Input: input(i), Trace: s.next()}
	}
}

const (
	functionEdges  = 20
	reachableShare = 0.3
	changedShare   = 0.03
)

// A program is a model of a large one. It consists of functions, of which a run
// passes through some in full. Each edge has a hit-count class of its own.
type program struct{ edgesInRun, mapEdges int }

// finds yields seeds that each replace a few of a random earlier seed's
// functions. Their inputs have least to most random bytes, log-uniformly.
func (p program) finds(least, most float64) source {
	noise := rand.NewChaCha8([32]byte{})
	rng := rand.New(noise)
	functions := p.mapEdges / functionEdges
	reachable := rng.Perm(functions)[:int(reachableShare*float64(functions))]
	var runs [][]int32 // each seed's functions, ascending
	return func() (seed dss.Seed) {
		var run []int32
		if len(runs) > 0 {
			seed.Parent = new(rng.Uint32N(uint32(len(runs))))
			run = slices.Clone(runs[*seed.Parent])
			for range int(math.Round(changedShare * float64(len(run)))) {
				at := rng.IntN(len(run))
				run = slices.Delete(run, at, at+1)
			}
		}
		for len(run) < p.edgesInRun/functionEdges {
			function := int32(reachable[rng.IntN(len(reachable))])
			if at, found := slices.BinarySearch(run, function); !found {
				run = slices.Insert(run, at, function)
			}
		}
		seed.Trace = traceOf(run)
		seed.Input = make([]byte, int(least*math.Pow(most/least, rng.Float64())))
		_, _ = noise.Read(seed.Input) // it never fails
		runs = append(runs, run)
		return seed
	}
}

func traceOf(functions []int32) dss.Trace {
	trace := make(dss.Trace, 0, len(functions)*functionEdges)
	for _, function := range functions {
		first := 1 + uint32(function)*functionEdges
		for edge := first; edge < first+functionEdges; edge++ {
			class := edge * 2654435761 >> 29
			trace = append(trace, 8*edge+class)
		}
	}
	return trace
}

func listed(seeds []dss.Seed) source {
	i := -1
	return func() dss.Seed {
		i++
		return seeds[i]
	}
}

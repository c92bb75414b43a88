package main

import (
	"context"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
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

// realSeeds returns n seeds with different traces of a real target: its queue,
// and then earlier seeds with a piece of another put into them. A fuzzer would
// need hours to keep so many.
func realSeeds(ctx context.Context, target string, n int) ([]dss.Seed, error) {
	program, inputs, err := realQueue(ctx, target)
	if err != nil {
		return nil, err
	}
	server, err := forkserver.Start(ctx, forkserver.Options{Command: []string{program}})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	var seeds []dss.Seed
	rng, hashSeed, seen := rand.New(rand.NewPCG(1, 1)), maphash.MakeSeed(), map[uint64]bool{}
	for tries := 0; len(seeds) < n && tries < 20*n && ctx.Err() == nil; tries++ {
		var seed dss.Seed
		if tries < len(inputs) {
			seed.Input = inputs[tries]
		} else {
			seed.Parent = new(rng.Uint32N(uint32(len(seeds))))
			seed.Input = graft(rng, seeds[*seed.Parent].Input, inputs[rng.IntN(len(inputs))])
		}
		if _, err := server.Run(seed.Input, 50*time.Millisecond); err != nil {
			return nil, err
		}
		seed.Trace = dss.FromCounts(server.Map())
		encoded, _ := binary.Append(nil, binary.LittleEndian, []uint32(seed.Trace)) // it takes any []uint32
		if hash := maphash.Bytes(hashSeed, encoded); !seen[hash] {
			seen[hash] = true
			seeds = append(seeds, seed)
		}
	}
	return seeds, ctx.Err()
}

// graft returns input with up to 16 bytes of donor put in.
func graft(rng *rand.Rand, input, donor []byte) []byte {
	at, piece := rng.IntN(len(input)+1), donor[rng.IntN(len(donor)):]
	return slices.Concat(input[:at], piece[:min(len(piece), 1+rng.IntN(16))], input[at:])
}

func listed(seeds []dss.Seed) source {
	i := -1
	return func() dss.Seed {
		i++
		return seeds[i]
	}
}

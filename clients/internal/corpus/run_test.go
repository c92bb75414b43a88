package corpus

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/trace"
)

const testEdges = 12

// randomRuns returns the traces of an input whose edges each have a chance and a spread of their own.
func randomRuns(random *rand.Rand) []trace.Trace {
	runs := make([]trace.Trace, 1+random.IntN(8))
	for edge := range uint32(testEdges) {
		chance, class, spread := []float64{0, 0, 0.3, 1}[random.IntN(4)], random.IntN(3), 1+random.IntN(4)/3
		for i := range runs {
			if random.Float64() < chance {
				runs[i] = append(runs[i], trace.Word(edge, class+random.IntN(spread)))
			}
		}
	}
	return runs
}

func merged(runs []trace.Trace) Run {
	all := Run{Trace: runs[0], runs: 1}
	for _, t := range runs[1:] {
		all = all.with(Run{Trace: t, runs: 1})
	}
	return all
}

// wordsOf returns an edge's word in each run that takes it.
func wordsOf(runs []trace.Trace, edge uint32) []uint32 {
	return slices.DeleteFunc(slices.Concat(runs...), func(word uint32) bool { return trace.Edge(word) != edge })
}

func TestMergedRunsAgreeWithACountOfEachEdge(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		runs := randomRuns(random)
		got, want := merged(runs), Run{}
		for edge := range uint32(testEdges) {
			switch words := wordsOf(runs, edge); {
			case len(words) == 0:
			case len(words) < len(runs):
				want.Sometimes = append(want.Sometimes, edge)
				if got.taken[edge] != len(words) {
					t.Fatalf("%v: edge %d was taken %d times", runs, edge, got.taken[edge])
				}
			case slices.Min(words) == slices.Max(words):
				want.Trace = append(want.Trace, words[0])
			default:
				want.Trace, want.varying = append(want.Trace, trace.Word(edge, 0)), append(want.varying, edge)
			}
		}
		if !slices.Equal(got.Trace, want.Trace) || !slices.Equal(got.Sometimes, want.Sometimes) ||
			!slices.Equal(got.varying, want.varying) {
			t.Fatalf("%v: got %+v, want %+v", runs, got, want)
		}
	}
}

func TestACoverIsAsSureOfEachEdgeAsTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		const inputs = 12
		var runs [2][inputs][]trace.Trace
		builds := [][]File{make([]File, inputs), make([]File, inputs)}
		for build := range runs {
			for i := range inputs {
				runs[build][i] = randomRuns(random)
				builds[build][i] = File{Length: i * 7 % 5, Run: merged(runs[build][i])}
			}
		}
		kept := minimal(coverProblem(policy.Classes, builds...))
		for build := range runs {
			for _, own := range runs[build] {
				for edge := range uint32(testEdges) {
					words := wordsOf(own, edge)
					always := len(words) == len(own)
					standsIn := func(k int) bool {
						others := wordsOf(runs[build][k], edge)
						switch {
						case !always:
							return len(others) > 0
						case slices.Min(words) == slices.Max(words):
							others = slices.DeleteFunc(others, func(word uint32) bool { return word != words[0] })
						}
						return len(others) == len(runs[build][k])
					}
					if len(words) > 0 && !slices.ContainsFunc(kept, standsIn) {
						t.Fatalf("on build %d, nothing in %v stands in for edge %d of %v", build, kept, edge, own)
					}
				}
			}
		}
	}
}

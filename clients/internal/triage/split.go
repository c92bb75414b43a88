package triage

import (
	"context"
	"math"
	"slices"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/daemon/policy"
)

// A Split says that a group may hold two bugs: the traces of its inputs fall into two clusters
// that are far apart.
type Split struct {
	Distance int        `json:"distance"` // edges that differ between the closest inputs of the two
	Within   int        `json:"within"`   // the longest step that it takes to link the inputs of one
	Clusters [2]Cluster `json:"clusters"`
}

// A Cluster is one side of a Split.
type Cluster struct {
	Inputs  int    `json:"inputs"` // of those that were sampled
	Example string `json:"example"`
}

// A gap is far if it is this many edges, this multiple of any step within a cluster, and this
// share of the edges of the two inputs across it.
const (
	gapEdges    = 8
	gapMultiple = 3
	gapShare    = 0.2
)

// One input is no cluster.
const smallestCluster = 2

func (s *Session) findSplits(ctx context.Context, tracer *target.Build, groups []*group, bugs []*Bug) error {
	return s.each(ctx, "clustering", len(groups), func(ctx context.Context, i int) error {
		var samples []sample
		for _, at := range groups[i].sites {
			samples = append(samples, at.samples...)
		}
		if len(samples) < 2*smallestCluster || !bugs[i].Kind.IsQuick() {
			return nil
		}
		var paths []string
		var edges [][]uint32
		for _, sample := range samples[:min(len(samples), maxSamples)] {
			input, err := readInput(sample.path)
			if err != nil { // a fuzzer has renamed it
				continue
			}
			trace, _, err := tracer.Trace(ctx, input, s.Timeout)
			if err != nil {
				return err
			}
			if len(trace) > 0 {
				paths = append(paths, sample.path)
				edges = append(edges, policy.Edges.Positions(trace))
			}
		}
		bugs[i].Split = findSplit(paths, edges)
		return nil
	})
}

// findSplit cuts the longest link of the traces' minimum spanning tree, if that is far.
func findSplit(paths []string, edges [][]uint32) *Split {
	if len(edges) < 2 {
		return nil
	}
	links := spanningTree(edges)
	longest := slices.MaxFunc(links, func(a, b link) int { return a.length - b.length })
	split := &Split{Distance: longest.length}
	beyond := map[int]bool{longest.to: true}
	for _, l := range links { // a parent comes before its children
		if l != longest {
			split.Within = max(split.Within, l.length)
			beyond[l.to] = beyond[l.from]
		}
	}
	far := 0
	for _, is := range beyond {
		if is {
			far++
		}
	}
	split.Clusters = [2]Cluster{{len(edges) - far, paths[longest.from]}, {far, paths[longest.to]}}

	union := (len(edges[longest.from]) + len(edges[longest.to]) + longest.length) / 2
	isFar := split.Distance >= max(gapEdges, gapMultiple*split.Within) && float64(split.Distance) >= gapShare*float64(union)
	if !isFar || min(far, len(edges)-far) < smallestCluster {
		return nil
	}
	return split
}

type link struct{ from, to, length int }

// spanningTree is Prim's algorithm. It returns the links in the order in which the tree grew.
func spanningTree(edges [][]uint32) []link {
	var tree, outside []link
	for i := 1; i < len(edges); i++ {
		outside = append(outside, link{to: i, length: math.MaxInt})
	}
	for newest := 0; len(outside) > 0; {
		closest := 0
		for i := range outside {
			l := &outside[i]
			if length := distance(edges[newest], edges[l.to]); length < l.length {
				l.from = newest
				l.length = length
			}
			if l.length < outside[closest].length {
				closest = i
			}
		}
		tree = append(tree, outside[closest])
		newest = outside[closest].to
		outside = slices.Delete(outside, closest, closest+1)
	}
	return tree
}

package triage

import (
	"bytes"
	"context"
	"math"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/trace"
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

// samples returns the files with the lowest digests, which is a fair choice that any order repeats.
func (g *group) samples(on *Session) (paths []string) {
	const most = 32
	files := g.filesOn(on)
	slices.SortStableFunc(files, func(a, b *file) int { return bytes.Compare(a.digest[:], b.digest[:]) })
	files = slices.CompactFunc(files, func(a, b *file) bool { return a.digest == b.digest })
	for _, f := range files[:min(len(files), most)] {
		paths = append(paths, f.Path)
	}
	return paths
}

// findSplit traces a bug's sampled files, and looks for two clusters. Without traces there is no split.
func (s *Session) findSplit(ctx context.Context, sub *subject, _ time.Duration) {
	var tracer *target.Build // the last, and so the fastest
	for _, build := range s.Builds {
		if build.Instrumented() {
			tracer = build
		}
	}
	isSlow := !sub.reproducer.crash.Kind.IsQuick() || sub.reproducer.time > s.Timeout
	if tracer == nil || isSlow || len(sub.samples) < 2*smallestCluster {
		return
	}
	var paths []string
	var edges [][]uint32
	for _, path := range sub.samples {
		input, err := readInput(path)
		if err != nil { // a fuzzer has renamed it
			continue
		}
		if taken, _, err := tracer.Trace(ctx, input, s.Timeout); err == nil && len(taken) > 0 {
			paths = append(paths, path)
			edges = append(edges, taken.Edges())
		}
	}
	sub.split = splitOf(paths, edges)
}

// splitOf cuts the longest link of the traces' minimum spanning tree, if that is far.
func splitOf(paths []string, edges [][]uint32) *Split {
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
	isFar := split.Distance >= max(gapEdges, gapMultiple*split.Within) &&
		float64(split.Distance) >= gapShare*float64(union)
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
			if length := trace.Distance(edges[newest], edges[l.to]); length < l.length {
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

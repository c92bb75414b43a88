package corpus

import (
	"slices"

	"github.com/dsssched/dsssched/clients/internal/setcover"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// What an input can do for an edge. Values below these are the classes of a steady hit count.
// An input stands in for another only if it is as sure of the edge.
const (
	takesAlways = 8 + iota
	takesOften
	takesAtAll
	ways
)

// coverProblem asks for inputs that do all that any of them does, on each build. Each element of
// builds holds the same inputs in the same order.
func coverProblem(bits policy.Bits, builds ...[]File) *setcover.Problem {
	return problemOf(builds, func(build int) func(*Run) []uint32 {
		var unstable set
		unstable.add(unstableEdges(builds[build]))
		return func(r *Run) []uint32 { return r.services(bits, &unstable) }
	})
}

// services lists what an input does for each edge, as edge*ways + way.
func (r *Run) services(bits policy.Bits, unstable *set) (row []uint32) {
	for _, word := range r.Trace {
		edge := trace.Edge(word)
		if bits == policy.Classes && !has(r.varying, edge) {
			row = append(row, edge*ways+uint32(trace.Class(word)))
		}
		if unstable.has(edge) {
			row = append(row, edge*ways+takesAlways, edge*ways+takesOften, edge*ways+takesAtAll)
		} else if bits == policy.Edges {
			row = append(row, edge*ways+takesAlways)
		}
	}
	for _, edge := range r.Sometimes {
		if r.takesOften(edge) {
			row = append(row, edge*ways+takesOften)
		}
		row = append(row, edge*ways+takesAtAll)
	}
	return row
}

// problemOf sets the builds' rows side by side. rowOn returns what gives an input's row on one build.
func problemOf(builds [][]File, rowOn func(build int) func(*Run) []uint32) *setcover.Problem {
	rows, lengths := make([][]uint32, len(builds[0])), make([]uint32, len(builds[0]))
	var first, end uint32
	for build, files := range builds {
		rowOf := rowOn(build)
		for i := range files {
			lengths[i] = uint32(files[i].Length)
			row := rowOf(&files[i].Run)
			rows[i] = slices.Grow(rows[i], len(row))
			for _, position := range row {
				rows[i] = append(rows[i], first+position)
				end = max(end, first+position+1)
			}
		}
		first = end
	}
	// Fuzzers skip an empty seed, so it counts only for what no other input does.
	if slices.Contains(lengths, 0) {
		var others set
		for i, row := range rows {
			if lengths[i] > 0 {
				others.add(row)
			}
		}
		for i, row := range rows {
			if lengths[i] == 0 {
				rows[i] = slices.DeleteFunc(row, others.has)
			}
		}
	}
	return setcover.New(rows, lengths)
}

// minimal returns the indexes of a few inputs that solve the problem, in ascending order.
func minimal(problem *setcover.Problem) []int {
	if problem.Bits() == 0 {
		return nil
	}
	return slices.Sorted(slices.Values(problem.Minimal()))
}

func pick[T any](items []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for k, i := range indexes {
		picked[k] = items[i]
	}
	return picked
}

// equalTraces reports whether there are several inputs, and nothing but chance tells them apart.
func equalTraces(files []File) bool {
	var unstable set
	unstable.add(unstableEdges(files))
	steady := func(f File) trace.Trace {
		return slices.DeleteFunc(slices.Clone(f.Trace), func(word uint32) bool {
			return unstable.has(trace.Edge(word))
		})
	}
	differs := func(f File) bool { return !slices.Equal(steady(f), steady(files[0])) }
	if len(files) < 2 || slices.ContainsFunc(files, differs) {
		return false
	}
	// Chance gives any input an edge that it gives another often.
	takers := map[uint32]int{}
	for i := range files {
		for _, edge := range files[i].Edges() {
			takers[edge]++
		}
	}
	for _, f := range files {
		for _, edge := range f.Edges() {
			always := !has(f.Sometimes, edge)
			if (always && takers[edge] < len(files)) || (f.takesOften(edge) && 2*takers[edge] <= len(files)) {
				return false
			}
		}
	}
	return true
}

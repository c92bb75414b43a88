package shmproto

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
)

// Weights says how much each of some edges of one build matters. Only the ratios count.
type Weights map[uint32]float32

const weightSize = 8

// Encode returns the file that a "prefer" message carries. It leaves out weights that are not
// above zero, and the lightest of more than MaxWeights.
func (w Weights) Encode() (file []byte) {
	heaviestFirst := func(a, b uint32) int { return cmp.Or(cmp.Compare(w[b], w[a]), cmp.Compare(a, b)) }
	edges := slices.SortedFunc(maps.Keys(w), heaviestFirst)
	for _, edge := range edges[:min(len(edges), MaxWeights)] {
		if w[edge] > 0 {
			file = le.AppendUint32(file, edge)
			file = le.AppendUint32(file, math.Float32bits(w[edge]))
		}
	}
	return file
}

// ParseWeights checks and reads the file that a "prefer" message carries.
func ParseWeights(file []byte) (Weights, error) {
	if len(file)%weightSize != 0 {
		return nil, fmt.Errorf("%w: the last weight is cut short", ErrMalformed)
	}
	if len(file) > MaxWeights*weightSize {
		return nil, fmt.Errorf("%w: %d edges have a weight, over %d", ErrLimit, len(file)/weightSize, MaxWeights)
	}
	weights := Weights{}
	for pair := range slices.Chunk(file, weightSize) {
		edge := le.Uint32(pair)
		weight := math.Float32frombits(le.Uint32(pair[4:]))
		if usable := weight > 0 && weight <= math.MaxFloat32; !usable || edge >= MaxMapSize {
			return nil, fmt.Errorf("%w: edge %d has the weight %v", ErrMalformed, edge, weight)
		}
		weights[edge] = weight
	}
	return weights, nil
}

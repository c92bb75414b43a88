// Package shrink makes an input shorter while it keeps some property.
package shrink

import (
	"context"
	"crypto/sha256"
	"math/bits"
	"slices"
)

const (
	// header is how far into an input the passes that try every byte go.
	header = 256
	// A coarse search leaves this fraction of a long input untried.
	coarseFraction, coarseFrom = 16, 1024
	// maxSteps bounds the memory of the steps that are kept.
	maxSteps = 64
)

type shrinker struct {
	ctx    context.Context
	holds  func([]byte) bool
	coarse bool
	data   []byte
	steps  [][]byte
	failed map[[sha256.Size]byte]bool
}

// Shrink returns ever shorter inputs for which holds was true, and ends with the shortest. It
// stops when ctx ends. A coarse search does not go to the very limit of a long input, where
// a property such as "overflows the stack" holds only on some runs.
func Shrink(ctx context.Context, data []byte, coarse bool, holds func([]byte) bool) [][]byte {
	s := &shrinker{ctx: ctx, holds: holds, coarse: coarse, data: data, failed: map[[sha256.Size]byte]bool{}}
	// The passes are in order of cost. Any gain may let a cheaper one gain again.
	passes := []func(){s.cutBlocks, s.cutPhrases, s.shortenNames, s.cutFields, s.cutWindows, s.lowerBytes}
	for i := 0; i < len(passes) && ctx.Err() == nil; {
		before := len(s.data)
		passes[i]()
		i++
		if len(s.data) < before && i > 1 {
			i = 0
		}
	}
	return s.steps
}

// try adopts a candidate if the property holds for it.
func (s *shrinker) try(candidate []byte) bool {
	if s.ctx.Err() != nil {
		return false
	}
	sum := sha256.Sum256(candidate)
	if s.failed[sum] || !s.holds(candidate) {
		s.failed[sum] = true
		return false
	}
	if len(candidate) < len(s.data) {
		s.steps = append(s.steps, candidate)
	}
	if len(s.steps) > maxSteps {
		s.steps = slices.Delete(s.steps, 0, 1)
	}
	s.data = candidate
	return true
}

func (s *shrinker) without(start, end int) []byte {
	return slices.Concat(s.data[:start], s.data[min(end, len(s.data)):])
}

func (s *shrinker) smallestCut() int {
	if s.coarse && len(s.data) > coarseFrom {
		return len(s.data) / coarseFraction
	}
	return 1
}

// cutBlocks drops the tail, which most parsers never reach, and then blocks of halving size.
func (s *shrinker) cutBlocks() {
	for size := 1 << bits.Len(uint(len(s.data))); size >= s.smallestCut(); size /= 2 {
		if size <= len(s.data) {
			s.try(s.data[:len(s.data)-size])
		}
	}
	for size := 1 << bits.Len(uint(len(s.data)/2)); size >= s.smallestCut(); size /= 2 {
		for start := 0; start < len(s.data) && s.ctx.Err() == nil; {
			if !s.try(s.without(start, start+size)) {
				start += size
			}
		}
	}
}

// cutFields takes each byte for the length of what follows it. It drops that field with
// up to two bytes before it, or else shortens it and lowers the byte to match.
func (s *shrinker) cutFields() {
	for i := 0; i < min(len(s.data), header) && s.smallestCut() == 1; i++ {
		length := int(s.data[i])
		if length == 0 || i+1+length > len(s.data) {
			continue
		}
		if s.dropField(i, i+1+length) {
			i = max(i-3, -1)
			continue
		}
		for cut := length; cut > 0; cut /= 2 {
			end := i + 1 + int(s.data[i])
			if cut > int(s.data[i]) {
				continue
			}
			candidate := s.without(end-cut, end)
			candidate[i] -= byte(cut)
			s.try(candidate)
		}
	}
}

func (s *shrinker) dropField(length, end int) bool {
	for start := length; start >= max(length-2, 0); start-- {
		if s.try(s.without(start, end)) {
			return true
		}
	}
	return false
}

// cutWindows drops a few bytes at every offset of a short input, where cutBlocks has tried only
// the aligned ones, and then every longer prefix.
func (s *shrinker) cutWindows() {
	const short, widest = 48, 4
	if len(s.data) > short {
		return
	}
	for size := 2; size <= widest; size++ {
		for start := 0; start+size <= len(s.data); {
			if !s.try(s.without(start, start+size)) {
				start++
			}
		}
	}
	for size := len(s.data) - 1; size > widest; size-- {
		if s.try(s.data[size:]) {
			return
		}
	}
}

// lowerBytes makes counts and offsets smaller, so that less has to follow them. If that lets
// nothing be cut, the bytes stay as they were, which keeps text readable.
func (s *shrinker) lowerBytes() {
	if s.smallestCut() > 1 {
		return
	}
	original := s.data
	for i := range min(len(s.data), header) {
		if s.data[i] != 0 && s.try(s.with(i, 0)) {
			continue
		}
		for s.data[i] > 1 {
			if !s.try(s.with(i, s.data[i]/2)) {
				break
			}
		}
	}
	s.cutBlocks()
	if len(s.data) == len(original) {
		s.data = original
	}
}

func (s *shrinker) with(i int, value byte) []byte {
	changed := slices.Clone(s.data)
	changed[i] = value
	return changed
}

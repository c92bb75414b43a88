package source

import (
	"cmp"
	"slices"
	"sort"
)

// A span gives a value to the addresses from low up to high, which it excludes.
type span[T any] struct {
	low, high uint64
	value     T
}

// spans are looked up once they have been put in order.
type spans[T any] []span[T]

// inOrder sorts the spans. Of those that begin at one address the first is kept: each unit
// describes its copy of an inline function, and the linker keeps the first unit's.
func (s spans[T]) inOrder() spans[T] {
	slices.SortStableFunc(s, func(a, b span[T]) int { return cmp.Compare(a.low, b.low) })
	return slices.CompactFunc(s, func(a, b span[T]) bool { return a.low == b.low })
}

func (s spans[T]) at(address uint64) (span[T], bool) {
	after := sort.Search(len(s), func(i int) bool { return s[i].low > address })
	if after == 0 || address >= s[after-1].high {
		return span[T]{}, false
	}
	return s[after-1], true
}

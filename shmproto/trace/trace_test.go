package trace

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestEveryCountHasItsClass(t *testing.T) {
	floors := []int{1, 2, 3, 4, 8, 16, 32, 128}
	counts := make([]byte, 4000+259) // which spans two pieces, and ends within a word
	var want Trace
	for count := 1; count < 256; count++ {
		counts[count+4003] = byte(count)
		above, _ := slices.BinarySearch(floors, count+1)
		want = append(want, Word(uint32(count+4003), above-1))
	}
	before := slices.Clone(counts)
	if got := FromCounts(counts); !slices.Equal(got, want) || !slices.Equal(counts, before) {
		t.Errorf("got %v, want %v and the map unchanged", got, want)
	}
	if got := Take(nil, counts); !slices.Equal(got, want) || !slices.Equal(FromClasses(counts), want) {
		t.Errorf("got %v, want %v and the map classified", got, want)
	}
}

func TestDistanceAgreesWithComparingMaps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var a, b []uint32
		want := 0
		for word := range uint32(random.IntN(50)) {
			inA, inB := random.IntN(2) == 0, random.IntN(2) == 0
			if inA {
				a = append(a, word)
			}
			if inB {
				b = append(b, word)
			}
			if inA != inB {
				want++
			}
		}
		if got := Distance(a, b); got != want {
			t.Fatalf("%v and %v are %d apart, want %d", a, b, got, want)
		}
	}
}

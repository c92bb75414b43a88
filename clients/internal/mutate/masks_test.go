package mutate

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
)

func slowMask(input []byte, partners [][]byte) (offsets mask) {
	for at := range input {
		shared := false
		for start := max(at-gram+1, 0); start <= at && start+gram <= len(input); start++ {
			for _, partner := range partners {
				shared = shared || bytes.Contains(partner, input[start:start+gram])
			}
		}
		if !shared {
			offsets = append(offsets, int32(at))
		}
	}
	return offsets
}

// The set may take a gram for shared that is not, and never the other way round.
func TestMasksAgreeWithSearching(t *testing.T) {
	random, m := rand.New(rand.NewPCG(1, 2)), newMutator(1<<10)
	text := func() []byte {
		letters := make([]byte, random.IntN(60))
		for i := range letters {
			letters[i] = byte('a' + random.IntN(4))
		}
		return letters
	}
	var found, wanted int
	for range 500 {
		input, partners := text(), [][]byte{text(), text(), text()}
		aim(m, input, partners...)
		for kind, want := range []mask{nil, slowMask(input, partners[:1]), slowMask(input, partners)} {
			if slices.ContainsFunc(m.masks[kind], func(at int32) bool { return !slices.Contains(want, at) }) {
				t.Fatalf("mask %d of %q among %q is %v, want %v", kind, input, partners, m.masks[kind], want)
			}
			found += len(m.masks[kind])
			wanted += len(want)
		}
	}
	if found < wanted*9/10 {
		t.Errorf("the masks have %d of %d offsets", found, wanted)
	}
}

func TestEditsLandWhereAnInputDiffersFromItsPartners(t *testing.T) {
	partner := make([]byte, 1000)
	input := slices.Clone(partner)
	copy(input[500:], "mark")
	m := newMutator(1 << 20)
	spoilt := func(partners ...[]byte) (n int) {
		aim(m, input, partners...)
		for range 1000 {
			if !bytes.Contains(m.Mutate(partner), []byte("mark")) {
				n++
			}
		}
		return n
	}
	if aimed, blind := spoilt(partner), spoilt(); aimed < 400 || blind > 250 {
		t.Errorf("of 1,000 mutants, %d changed the mark with a partner and %d without", aimed, blind)
	}
}

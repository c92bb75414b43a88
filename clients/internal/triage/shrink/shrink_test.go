package shrink

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"
)

// hasLongRecord reads tag, length and value, and wants a record 'X' of more than 16 bytes.
func hasLongRecord(data []byte) bool {
	for len(data) >= 2 && len(data) >= 2+int(data[1]) {
		if data[0] == 'X' && data[1] > 16 {
			return true
		}
		data = data[2+int(data[1]):]
	}
	return false
}

func TestShrinksToWithinTwiceTheSmallest(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	noise := func(n int) []byte {
		data := make([]byte, n)
		for i := range data {
			data[i] = byte('a' + random.IntN(26))
		}
		return data
	}
	record := func(tag byte, n int) []byte { return append([]byte{tag, byte(n)}, noise(n)...) }
	for name, c := range map[string]struct {
		make     func() []byte
		holds    func([]byte) bool
		smallest int
	}{
		"a word anywhere": {
			func() []byte {
				return slices.Concat(noise(random.IntN(5000)), []byte("BOOM"), noise(random.IntN(5000)))
			},
			func(data []byte) bool { return bytes.Contains(data, []byte("BOOM")) }, 4,
		},
		"a magic number and a later word": {
			func() []byte { return slices.Concat([]byte("MAGIC"), noise(random.IntN(900)), []byte("!!"), noise(99)) },
			func(data []byte) bool {
				return bytes.HasPrefix(data, []byte("MAGIC")) && bytes.Contains(data, []byte("!!"))
			}, 7,
		},
		"records": {
			func() []byte {
				return slices.Concat(record('A', random.IntN(200)), record('B', random.IntN(50)),
					record('X', 17+random.IntN(230)), record('C', 9))
			},
			hasLongRecord, 19,
		},
		"a count in a header": {
			func() []byte { return append([]byte{'N', byte(100 + random.IntN(150)), 0, 0}, noise(1200)...) },
			func(data []byte) bool {
				return len(data) > 4 && data[0] == 'N' && data[1] > 5 && len(data) >= 4+4*int(data[1])
			}, 28,
		},
	} {
		for range 20 {
			data := c.make()
			original := slices.Clone(data)
			steps := Shrink(t.Context(), data, false, c.holds)
			if last := steps[len(steps)-1]; len(last) > 2*c.smallest {
				t.Errorf("%s: %d bytes are left of %d, and the smallest has %d", name, len(last), len(data), c.smallest)
			}
			fails := func(step []byte) bool { return !c.holds(step) }
			if slices.ContainsFunc(steps, fails) || !bytes.Equal(data, original) {
				t.Errorf("%s: a step lacks the property, or the input has changed", name)
			}
		}
	}
}

func TestACoarseSearchTakesFewRuns(t *testing.T) {
	const needed = 30_000
	runs := 0
	steps := Shrink(t.Context(), bytes.Repeat([]byte("(["), 40_000), true, func(data []byte) bool {
		runs++
		return len(data) >= needed
	})
	if size := len(steps[len(steps)-1]); size > needed*5/4 || runs > 200 {
		t.Errorf("%d bytes after %d runs", size, runs)
	}
}

func TestStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	runs := 0
	Shrink(ctx, make([]byte, 1000), false, func([]byte) bool {
		runs++
		cancel()
		return false
	})
	if runs != 1 {
		t.Errorf("%d runs, of which all but one came too late", runs)
	}
}

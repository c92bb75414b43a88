package matrix

import (
	"encoding/binary"
	"flag"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/asm"
)

var traceFile = flag.String("traces", "", "a file of traces that bench/speed wrote")

// The matrices take seconds to build, so they are kept from one -count to the next.
var (
	sparse, dense *Matrix
	laterTraces   [][]uint32
)

func readTraces(b *testing.B) (rows [][]uint32) {
	if *traceFile == "" {
		b.Skip("needs -traces; `make bench ROWS=insert` writes build/speed/traces")
	}
	data, err := os.ReadFile(*traceFile)
	if err != nil {
		b.Fatal(err)
	}
	words := make([]uint32, len(data)/4)
	if _, err := binary.Decode(data, binary.LittleEndian, words); err != nil {
		b.Fatal(err)
	}
	for ; len(words) > 0; words = words[1+words[0]:] {
		rows = append(rows, words[1:1+words[0]])
	}
	return rows
}

// BenchmarkAddTrace adds one seed at a time from the 50,000th on, with the
// daemon's default memory. Give it a count, such as -benchtime 200x.
func BenchmarkAddTrace(b *testing.B) {
	const seeds = 50_000
	if sparse == nil {
		rows := readTraces(b)
		sparse, laterTraces = New(1<<30), rows[seeds:]
		sparse.Add(rows[:seeds]...)
	}
	for b.Loop() {
		sparse.Add(laterTraces[(sparse.Len()-seeds)%len(laterTraces)])
	}
}

// BenchmarkAddBatch adds the whole file at once, as rank does.
func BenchmarkAddBatch(b *testing.B) {
	rows := readTraces(b)
	for b.Loop() {
		New(0).Add(rows...)
	}
}

const denseBytes = 64 << 10

// denseSeed fills in the i'th worst-case bitmap, in which every byte has a
// random class, and the row of its positions.
func denseSeed(i int, bitmap []byte, row []uint32) []uint32 {
	rng := rand.NewPCG(uint64(i), 0)
	for at := 0; at < denseBytes; at += 16 {
		classes := rng.Uint64()
		for edge := at; edge < at+16; edge++ {
			bitmap[edge], row[edge] = 1<<(classes%8), uint32(8*edge)+uint32(classes%8)
			classes /= 8
		}
	}
	return row
}

// BenchmarkAddDense adds one worst-case seed at a time from the 10,000th on,
// and checks the first and the last seed's scores against the plain bitmaps.
func BenchmarkAddDense(b *testing.B) {
	const seeds, step = 10_000, 100
	bitmap, rows := make([]byte, denseBytes), slices.Collect(slices.Chunk(make([]uint32, step*denseBytes), denseBytes))
	nextRows := func() [][]uint32 {
		for k, row := range rows {
			denseSeed(dense.Len()+k, bitmap, row)
		}
		return rows
	}
	first := dense == nil
	if first {
		for dense = New(1 << 30); dense.Len() < seeds; {
			dense.Add(nextRows()...)
		}
	}
	var pending [][]uint32
	for b.Loop() {
		if len(pending) == 0 {
			b.StopTimer()
			pending = nextRows()
			b.StartTimer()
		}
		dense.Add(pending[0])
		pending = pending[1:]
	}
	if first {
		checkDense(b, 0, dense.Len()-1)
	}
}

func checkDense(b *testing.B, seeds ...int) {
	one, other, row := make([]byte, denseBytes), make([]byte, denseBytes), make([]uint32, denseBytes)
	for _, i := range seeds {
		denseSeed(i, one, row)
		want, sum := make([]uint32, dense.Len()), uint64(0)
		for j := range want {
			denseSeed(j, other, row)
			want[j] = uint32(asm.Hamming(one, other))
			sum += uint64(want[j])
		}
		if dense.Sums()[i] != sum || dense.Maxima()[i] != slices.Max(want) || !slices.Equal(dense.Row(i, nil), want) {
			b.Fatalf("seed %d: its sum, maximum or distances differ from the bitmaps'", i)
		}
	}
}

//go:build unix

package asm

import (
	"bytes"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"
)

// eachKernel runs a test for every kernel, and reports those that cannot run.
// All, the portable one too, are checked against the definitions in this file.
func eachKernel(t *testing.T, test func(*testing.T, kernel)) {
	for _, k := range []kernel{portable, avx2, avx512} {
		t.Run(k.String(), func(t *testing.T) {
			if !slices.Contains(runnable(), k) {
				t.Skip("this CPU or build cannot run the kernel")
			}
			test(t, k)
		})
	}
}

func random[T uint8 | uint32 | uint64](seed uint64, n int) []T {
	rng, values := rand.New(rand.NewPCG(seed, 0)), make([]T, n)
	for i := range values {
		values[i] = T(rng.Uint64())
	}
	return values
}

func TestHamming(t *testing.T) {
	const longest = 3200
	a, b := random[byte](1, longest), random[byte](2, longest)
	want := make([]int, longest+1)
	for i := range a {
		want[i+1] = want[i]
		for bit := range 8 {
			want[i+1] += int((a[i] ^ b[i]) >> bit & 1)
		}
	}
	eachKernel(t, func(t *testing.T, k kernel) {
		x, y := guarded[byte](t, longest+64), guarded[byte](t, longest+64)
		sweep(longest, func(n int, p, q placement) {
			if got := k.hamming(place(x, a[:n], p), place(y, b[:n], q)); got != want[n] {
				t.Fatalf("%d bytes at %d and %d: %d, want %d", n, p, q, got, want[n])
			}
		})
	})
}

// Ones against zeros would overflow any counter that is too narrow.
func TestHammingOfAllOnes(t *testing.T) {
	const longest = 1<<20 + 1023
	ones, zeros := bytes.Repeat([]byte{0xff}, longest), make([]byte, longest)
	eachKernel(t, func(t *testing.T, k kernel) {
		for n := longest; n > 0; n /= 2 {
			// A length with every low bit set leaves every tail its longest.
			for _, n := range []int{n, n | 1023, n &^ 1023} {
				if got := k.hamming(ones[:n], zeros[:n]); got != 8*n {
					t.Fatalf("%d bytes: %d, want %d", n, got, 8*n)
				}
			}
		}
	})
}

func asLines(words []uint32) []Line {
	return unsafe.Slice((*Line)(unsafe.Pointer(unsafe.SliceData(words))), len(words)/lineWords)
}

const lineWords = len(Line{})

func TestColumnDistances(t *testing.T) {
	// The lists repeat a few columns, so that the expected counts are cheap to keep.
	const longest, period, lineCount, tallest, growth = 2100, 67, 20, 3, -70000
	from, starts := random[uint32](3, tallest*LineBits), random[uint32](4, period)
	for i := range starts {
		starts[i] %= lineCount - tallest + 1
	}
	starts[0], starts[1] = 0, lineCount-tallest
	// counts[n][j] is how many of the first n columns string j sets.
	count := func(words []uint32) (counts [period + 1][tallest * LineBits]int) {
		for n, start := range starts {
			for j := range counts[n] {
				line := asLines(words)[int(start)+j/LineBits]
				counts[n+1][j] = counts[n][j] + int(line[j%16]>>(j%LineBits/16)&1)
			}
		}
		return counts
	}
	inputs := [][]uint32{random[uint32](5, lineCount*lineWords),
		slices.Repeat([]uint32{math.MaxUint32}, lineCount*lineWords)}
	counts := [][period + 1][tallest * LineBits]int{count(inputs[0]), count(inputs[1])}
	list := slices.Repeat(starts, longest/period+1)

	eachKernel(t, func(t *testing.T, k kernel) {
		region := func() []uint32 { return guarded[uint32](t, longest+64) }
		dstRegion, fromRegion, lineRegion, gainedRegion, lostRegion := region(), region(), region(), region(), region()
		try := func(input, height, gained, lost int, p placement) {
			dst := place(dstRegion, list[:height*LineBits], p)
			k.columnDistances(dst, place(fromRegion, from[:len(dst)], p), growth,
				asLines(place(lineRegion, inputs[input], p)),
				place(gainedRegion, list[:gained], p), place(lostRegion, list[:lost], p))
			c := &counts[input]
			all, gainedRest, lostRest, periods := &c[period], &c[gained%period], &c[lost%period],
				lost/period-gained/period
			for j, got := range dst {
				if want := from[j] + uint32(growth+2*(periods*all[j]+lostRest[j]-gainedRest[j])); got != want {
					t.Fatalf("%d gained and %d lost at %d: distance %d of %d is %d, want %d", gained, lost, p, j,
						len(dst), got, want)
				}
			}
		}
		for n := range longest {
			if nearCounterLimit := (n+1)%1023 < 3; testing.Short() && n > 64 && !nearCounterLimit {
				continue
			}
			for input := range inputs {
				try(input, 1, n, 0, atStart)
				try(input, 1, 0, n, atEnd)
				try(input, tallest, n, n/3, atEnd)
				try(input, 2, n/3, n, placement(n%64))
			}
		}
	})
}

// The assembly takes a tall column in several calls.
func TestTallColumns(t *testing.T) {
	const tallest = 20
	lines, from := asLines(random[uint32](1, (tallest+2)*lineWords)), random[uint32](2, tallest*LineBits)
	gained, lost, want := []uint32{0, 2, 0}, []uint32{1}, slices.Clone(from)
	for j := range want {
		bit := func(column int) uint32 { return lines[column+j/LineBits][j%16] >> (j % LineBits / 16) & 1 }
		want[j] += 7 - 2*(2*bit(0)+bit(2)) + 2*bit(1)
	}
	eachKernel(t, func(t *testing.T, k kernel) {
		for height := 1; height <= tallest; height++ {
			dst := slices.Clone(from[:height*LineBits])
			if k.columnDistances(dst, dst, 7, lines[:height+2], gained, lost); !slices.Equal(dst, want[:len(dst)]) {
				t.Fatalf("wrong distances for columns of %d lines", height)
			}
			mustPanic(t, columnOutOfRange, func() { k.columnDistances(dst, dst, 7, lines[:height+1], gained, lost) })
		}
	})
}

func mustPanic(t *testing.T, want string, f func()) {
	t.Helper()
	defer func() {
		t.Helper()
		if got := recover(); got != want {
			t.Errorf("panicked with %v, want %q", got, want)
		}
	}()
	f()
}

func TestColumnOutsideLines(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernel) {
		dst := make([]uint32, 2*LineBits)
		lines := asLines(place(guarded[uint32](t, 3*lineWords), dst[:3*lineWords], atEnd))
		for at := range 5 {
			for _, bad := range []uint32{2, 1 << 26, 1 << 31, math.MaxUint32} {
				columns := make([]uint32, 5)
				columns[at] = bad
				mustPanic(t, columnOutOfRange, func() { k.columnDistances(dst, dst, 0, lines, columns, nil) })
				mustPanic(t, columnOutOfRange, func() { k.columnDistances(dst, dst, 0, lines, nil, columns) })
			}
		}
		mustPanic(t, columnOutOfRange, func() { k.columnDistances(dst, dst, 0, lines[2:], []uint32{0}, nil) })
		clear(dst)
		k.columnDistances(dst, dst, 5, nil, nil, nil)
		if dst[0] != 5 {
			t.Errorf("with no columns at all: %d, want 5", dst[0])
		}
	})
}

func TestAccumulateNear(t *testing.T) {
	const longest = 150
	// Few values, so that equal ones meet, and among them both ends of the range.
	draw := func(seed uint64, n int) []uint32 {
		values := random[uint32](seed, n)
		for i, v := range values {
			values[i] = []uint32{0, 1, 2, 3, 1 << 31, math.MaxUint32}[v%6]
		}
		return values
	}
	eachKernel(t, func(t *testing.T, k kernel) {
		wide := func() []uint64 { return guarded[uint64](t, longest+64) }
		narrow := func() []uint32 { return guarded[uint32](t, longest+64) }
		sumRegion, nearRegion, maximumRegion, rowRegion, limitRegion := wide(), wide(), narrow(), narrow(), narrow()
		seed := uint64(0)
		sweep(longest, func(n int, p, q placement) {
			seed += 5
			wantSums, wantMaxima := random[uint64](seed, n), random[uint32](seed+1, n)
			row, limits, limit := draw(seed+2, n), draw(seed+3, n), draw(seed+4, 1)[0]
			wantNear := make([]uint64, (n+63)/64)
			sums, maxima := place(sumRegion, wantSums, p), place(maximumRegion, wantMaxima, q)
			near := place(nearRegion, random[uint64](seed, len(wantNear)), q)
			wantSum, wantMaximum := uint64(0), uint32(0)
			for j, d := range row {
				wantSums[j], wantMaxima[j] = wantSums[j]+uint64(d), max(wantMaxima[j], d)
				wantSum, wantMaximum = wantSum+uint64(d), max(wantMaximum, d)
				if d > 0 && (d <= limit || d <= limits[j]) {
					wantNear[j/64] |= 1 << (j % 64)
				}
			}
			sum, maximum := k.accumulateNear(sums, maxima, place(rowRegion, row, p), place(limitRegion, limits, q),
				limit, near)
			if sum != wantSum || maximum != wantMaximum || !slices.Equal(sums, wantSums) ||
				!slices.Equal(maxima, wantMaxima) {
				t.Fatalf("%d distances at %d and %d: the scores are wrong", n, p, q)
			}
			if !slices.Equal(near, wantNear) {
				t.Fatalf("%v within %d or %v: %b, want %b", row, limit, limits, near, wantNear)
			}
		})
	})
}

func naiveClass(hits byte) byte {
	switch {
	case hits <= 2:
		return hits
	case hits == 3:
		return 4
	case hits <= 7:
		return 8
	case hits <= 15:
		return 16
	case hits <= 31:
		return 32
	case hits <= 127:
		return 64
	default:
		return 128
	}
}

// traces returns raw maps and their classes: one with every count in it, one
// with chunks to skip, and one of all ones.
func traces(n int) (raw, classes [3][]byte) {
	raw = [3][]byte{make([]byte, n), make([]byte, n), bytes.Repeat([]byte{0xff}, n)}
	for i := range n {
		raw[0][i] = byte(7 * i)
	}
	raw[1][n/2], raw[1][n-70] = 3, 200
	for i := range raw {
		for _, hits := range raw[i] {
			classes[i] = append(classes[i], naiveClass(hits))
		}
	}
	return raw, classes
}

const longestTrace = 650

func TestClassify(t *testing.T) {
	raw, classes := traces(longestTrace)
	eachKernel(t, func(t *testing.T, k kernel) {
		x := guarded[byte](t, longestTrace+64)
		sweep(longestTrace, func(n int, p, _ placement) {
			for i := range raw {
				trace := place(x, raw[i][:n], p)
				if k.classify(trace); !bytes.Equal(trace, classes[i][:n]) {
					t.Fatalf("%v at %d: %v, want %v", raw[i][:n], p, trace, classes[i][:n])
				}
			}
		})
	})
}

func TestNewBitsIgnoresWhatWasSeen(t *testing.T) {
	raw, seen := traces(longestTrace)
	for _, virgin := range seen {
		for j := range virgin {
			virgin[j] = ^virgin[j]
		}
	}
	eachKernel(t, func(t *testing.T, k kernel) {
		x, y := guarded[byte](t, longestTrace+64), guarded[byte](t, longestTrace+64)
		sweep(longestTrace, func(n int, p, q placement) {
			for i := range raw {
				trace, virgin := place(x, raw[i][:n], p), place(y, seen[i][:n], q)
				if k.newBits(trace, virgin) || !bytes.Equal(trace, raw[i][:n]) || !bytes.Equal(virgin, seen[i][:n]) {
					t.Fatalf("%v at %d and %d: found new bits or changed an argument", raw[i][:n], p, q)
				}
			}
		})
	})
}

// One hit among zeros must be noticed wherever it is, by both kernels that skip.
func TestLoneHit(t *testing.T) {
	eachKernel(t, func(t *testing.T, k kernel) {
		trace, virgin := make([]byte, longestTrace), make([]byte, longestTrace)
		for i := range trace {
			hits := byte(1 + i%255)
			trace[i], virgin[i] = hits, naiveClass(hits)
			if !k.newBits(trace, virgin) || k.newBits(trace[:i], virgin[:i]) || !k.newBits(trace[:i+1], virgin[:i+1]) {
				t.Fatalf("newBits is wrong about %d hits at %d", hits, i)
			}
			if k.classify(trace); !bytes.Equal(trace, virgin) {
				t.Fatalf("classify is wrong about %d hits at %d", hits, i)
			}
			trace[i], virgin[i] = 0, 0
		}
	})
}

func TestLengthsAreChecked(t *testing.T) {
	short, long := make([]byte, 64), make([]byte, 128)
	mustPanic(t, "asm: Hamming of slices of different lengths", func() { Hamming(long, short) })
	mustPanic(t, "asm: NewBits of slices of different lengths", func() { NewBits(long, short) })
	const ragged = "asm: ColumnDistances needs dst and from of one length, a multiple of LineBits"
	mustPanic(t, ragged, func() { ColumnDistances(make([]uint32, LineBits), nil, 0, nil, nil, nil) })
	mustPanic(t, ragged, func() { ColumnDistances(make([]uint32, 8), make([]uint32, 8), 0, nil, nil, nil) })
	ColumnDistances(nil, nil, 0, nil, nil, nil)
	const tooLong = "asm: AccumulateNear of a row longer than another argument"
	sums, row := make([]uint64, 65), make([]uint32, 65)
	mustPanic(t, tooLong, func() { AccumulateNear(sums, row, row, row[:64], 0, sums) })
	mustPanic(t, tooLong, func() { AccumulateNear(sums, row, row, row, 0, sums[:1]) })
}

func TestArgumentsStayOnTheStack(t *testing.T) {
	allocations := testing.AllocsPerRun(10, func() {
		var a, b [100]byte
		var dst, from [LineBits]uint32
		var sums [LineBits]uint64
		Classify(a[:])
		NewBits(a[:], b[:])
		var lines [1]Line
		ColumnDistances(dst[:], from[:], int32(Hamming(a[:], b[:])), lines[:], []uint32{0}, nil)
		var near [LineBits / 64]uint64
		AccumulateNear(sums[:], from[:], dst[:], dst[:], 0, near[:])
	})
	if allocations != 0 {
		t.Errorf("%v allocations, want none", allocations)
	}
}

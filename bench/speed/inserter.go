package main

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/daemon/matrix"
)

const (
	inserterCommand = "-inserter"
	defaultMemory   = 1 << 30
	batchRows       = 500
)

// serveInserter is the matrix as a worker. Its arguments are a number of seeds, and a file
// of their traces or "dense". For each number on standard input it makes that many inserts on
// one core, and prints the nanoseconds of one. The numbers below have other meanings.
func serveInserter(args []string) error {
	if err := asm.OverrideError(); err != nil {
		return err
	}
	seeds, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	if args[1] == "dense" {
		return contest(denseRow, seeds)
	}
	rows, err := readTraces(args[1])
	if err != nil {
		return err
	}
	return contest(func(i int, _ []uint32) []uint32 { return rows[i] }, seeds)
}

const (
	checkRequest = 0  // check the distances
	stepRequest  = -1 // extend the index by a step, and print its nanoseconds, or 0 if it is complete
)

// A rowSource returns the i'th row, and may use buffer for it.
type rowSource func(i int, buffer []uint32) []uint32

// denseRow is the worst case: every byte of the map has a random class.
func denseRow(i int, row []uint32) []uint32 {
	rng := rand.NewPCG(uint64(i), 0)
	for row = row[:0]; len(row) < mapBytes; {
		for classes, k := rng.Uint64(), 0; k < 16; classes, k = classes/8, k+1 {
			row = append(row, uint32(8*len(row))+uint32(classes%8))
		}
	}
	return row
}

func readTraces(path string) (rows [][]uint32, err error) {
	data, err := os.ReadFile(path)
	words := make([]uint32, len(data)/4)
	for i := range words {
		words[i] = binary.LittleEndian.Uint32(data[4*i:])
	}
	for ; len(words) > 0; words = words[1+words[0]:] {
		rows = append(rows, words[1:1+words[0]])
	}
	return rows, err
}

func contest(rowOf rowSource, seeds int) error {
	m, rows := matrix.New(defaultMemory), make([][]uint32, batchRows)
	nextRows := func(n int) [][]uint32 {
		for k := range n {
			rows[k] = rowOf(m.Len()+k, rows[k])
		}
		return rows[:n]
	}
	for m.Len() < seeds {
		m.Add(nextRows(min(batchRows, seeds-m.Len()))...)
	}
	m.SetCores(1)
	for {
		var inserts int
		if _, err := fmt.Scanln(&inserts); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		switch {
		case inserts == checkRequest:
			if err := checkAgainstBitmaps(m, rowOf, 0, m.Len()-1); err != nil {
				return err
			}
			fmt.Println(0)
		case inserts == stepRequest && !m.WantsIndex():
			fmt.Println(0)
		case inserts == stepRequest:
			start := time.Now()
			m.ExtendIndex()
			fmt.Println(float64(time.Since(start)))
		default:
			next, start := nextRows(inserts), time.Now()
			for _, row := range next {
				m.Add(row)
			}
			fmt.Println(float64(time.Since(start)) / float64(inserts))
		}
	}
}

// checkAgainstBitmaps compares some seeds' distances and scores with a dense scan.
func checkAgainstBitmaps(m *matrix.Matrix, rowOf rowSource, seeds ...int) error {
	var row []uint32
	expand := func(i int, bitmap []byte) []byte {
		clear(bitmap)
		row = rowOf(i, row)
		for _, position := range row {
			bitmap[position/8] |= 1 << (position % 8)
		}
		return bitmap
	}
	other := make([]byte, mapBytes)
	for _, i := range seeds {
		one, want, sum := expand(i, make([]byte, mapBytes)), make([]uint32, m.Len()), uint64(0)
		for j := range want {
			want[j] = uint32(asm.Hamming(one, expand(j, other)))
			sum += uint64(want[j])
		}
		if m.Sums()[i] != sum || m.Maxima()[i] != slices.Max(want) || !slices.Equal(m.Row(i, nil), want) {
			return fmt.Errorf("seed %d: its sum, maximum or distances differ from the bitmaps'", i)
		}
		nearest := slices.Min(slices.DeleteFunc(want, func(d uint32) bool { return d == 0 }))
		if got := m.Neighbours(i)[0].Distance; got != nearest {
			return fmt.Errorf("seed %d: its nearest neighbour is at %d, but the bitmaps say %d", i, got, nearest)
		}
	}
	return nil
}

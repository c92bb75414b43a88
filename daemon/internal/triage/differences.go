package triage

import (
	"encoding/hex"

	"github.com/aymanbagabas/go-udiff/lcs"
)

// A Difference is a run of bytes in a crashing input, and what the nearest input has in its place.
type Difference struct {
	Crash   Span `json:"crash"`
	Nearest Span `json:"nearest"`
}

// A Span is a run of bytes, which may be empty.
type Span struct {
	Offset int    `json:"offset"`
	Length int    `json:"length"`
	Hex    string `json:"hex"` // of its first bytes
}

const maxDifferences, maxSpanBytes = 32, 32

// differences returns the first differences, and the number of all.
func differences(crashing, nearest []byte) (first []Difference, all int) {
	edits := lcs.DiffBytes(crashing, nearest)
	// Most mutations overwrite. A search for common parts would show one in a run of equal
	// bytes as a deletion and an insertion elsewhere.
	if len(crashing) == len(nearest) {
		if inPlace := overwrites(crashing, nearest); size(inPlace) <= 2*size(edits) {
			edits = inPlace
		}
	}
	first = []Difference{}
	for _, edit := range edits[:min(len(edits), maxDifferences)] {
		first = append(first, Difference{span(crashing, edit.Start, edit.End), span(nearest, edit.ReplStart, edit.ReplEnd)})
	}
	return first, len(edits)
}

func overwrites(a, b []byte) []lcs.Diff {
	var edits []lcs.Diff
	for i := 0; i < len(a); i++ {
		start := i
		for i < len(a) && a[i] != b[i] {
			i++
		}
		if i > start {
			edits = append(edits, lcs.Diff{Start: start, End: i, ReplStart: start, ReplEnd: i})
		}
	}
	return edits
}

func size(edits []lcs.Diff) (bytes int) {
	for _, edit := range edits {
		bytes += edit.End - edit.Start
	}
	return bytes
}

func span(data []byte, start, end int) Span {
	return Span{Offset: start, Length: end - start, Hex: hex.EncodeToString(data[start:min(end, start+maxSpanBytes)])}
}

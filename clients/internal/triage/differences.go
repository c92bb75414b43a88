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
	// Most mutations overwrite. A search for common parts shows one in a run of equal bytes as
	// a deletion and an insertion elsewhere, so it is used only where it explains more.
	edits := overwrites(crashing, nearest)
	if shifted := coalesce(lcs.DiffBytes(crashing, nearest)); cost(shifted) < cost(edits) {
		edits = shifted
	}
	first = []Difference{}
	for _, edit := range edits[:min(len(edits), maxDifferences)] {
		first = append(first, Difference{span(crashing, edit.Start, edit.End), span(nearest, edit.ReplStart, edit.ReplEnd)})
	}
	return first, len(edits)
}

// overwrites compares byte by byte, and takes what one input has beyond the other for one edit.
func overwrites(a, b []byte) []lcs.Diff {
	var edits []lcs.Diff
	common := min(len(a), len(b))
	for i := range common {
		if a[i] != b[i] {
			edits = append(edits, lcs.Diff{Start: i, End: i + 1, ReplStart: i, ReplEnd: i + 1})
		}
	}
	if len(a) != len(b) {
		edits = append(edits, lcs.Diff{Start: common, End: len(a), ReplStart: common, ReplEnd: len(b)})
	}
	return coalesce(edits)
}

// Edits with fewer equal bytes than this between them read better as one.
const smallestGap = 3

func coalesce(edits []lcs.Diff) []lcs.Diff {
	var joined []lcs.Diff
	for _, edit := range edits {
		if last := len(joined) - 1; last >= 0 && edit.Start-joined[last].End < smallestGap {
			joined[last].End = edit.End
			joined[last].ReplEnd = edit.ReplEnd
		} else {
			joined = append(joined, edit)
		}
	}
	return joined
}

// cost is how much there is to read.
func cost(edits []lcs.Diff) (bytes int) {
	for _, edit := range edits {
		bytes += smallestGap + max(edit.End-edit.Start, edit.ReplEnd-edit.ReplStart)
	}
	return bytes
}

func span(data []byte, start, end int) Span {
	return Span{Offset: start, Length: end - start, Hex: hex.EncodeToString(data[start:min(end, start+maxSpanBytes)])}
}

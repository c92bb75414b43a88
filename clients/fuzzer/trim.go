package fuzzer

import (
	"bytes"
	"slices"
	"time"
)

const (
	trimResolution = 64
	minTrimBlock   = 4
	// trimShare is the part of the target's time that trimming may take in picked rounds.
	// They are short and go to many entries, so it would otherwise take half.
	trimShare = 0.08
)

// trimming is how far an entry's trimming has come. It goes through the input from
// the end, in ever smaller blocks.
type trimming struct {
	block  int // 0 before the start
	finest int
	end    int // of the next block to remove
}

func (t *trimming) begin(length int) {
	t.finest = max(length/trimResolution, minTrimBlock)
	t.block = max(length/4, t.finest)
	t.end = length
}

// next returns the block to try without, in an input that now has this length.
func (t *trimming) next(length int) (start, end int, more bool) {
	for t.block >= t.finest && (t.end <= 0 || t.block >= length) {
		t.block /= 2
		t.end = length
	}
	if t.block < t.finest {
		return 0, 0, false
	}
	end = t.end
	t.end -= t.block
	return max(t.end, 0), end, true
}

// trim removes the blocks of an entry that its trace does not depend on, so that
// mutations land on bytes that matter.
func (f *fuzzer) trim(e *entry) error {
	t := &e.trimming
	if f.noTrim || t.block < t.finest || f.turn.hasUsed(stepsShare) {
		return nil
	}
	if f.turn.fillsLimit() && float64(f.trimmingTime) > trimShare*float64(f.busy) {
		return nil
	}
	defer func(before time.Duration) { f.trimmingTime += f.busy - before }(f.busy)
	if t.block == 0 {
		t.begin(len(e.input))
	}
	input := e.input
	path := f.coverage.Steady(slices.Clone(e.trace))
	for !f.turn.hasUsed(stepsShare) {
		start, end, more := t.next(len(input))
		if !more {
			break
		}
		if len(input)-(end-start) < f.MinLength {
			continue
		}
		f.scratch = append(append(f.scratch[:0], input[:start]...), input[end:]...)
		same, err := f.tryPath(f.scratch, origin{e, "trim"}, path)
		if same {
			input = bytes.Clone(f.scratch)
		}
		if err == nil {
			err = f.takeOffers()
		}
		if err != nil {
			return err
		}
	}
	if len(input) == len(e.input) {
		return nil
	}
	e.input = input
	f.queue.rate(e)
	f.publish(e)
	return f.dir.Replace(e.file, input)
}

package corpus

import (
	"context"
	"slices"

	"github.com/dsssched/dsssched/daemon/matrix"
	"github.com/dsssched/dsssched/daemon/policy"
)

// seedsPerStep is how many seeds are compared between two looks at the context.
const seedsPerStep = 2048

// Compare computes every distance. The matrix stores none of them: the commands
// read the sums, the maxima and at most a few rows, which are quicker to compute again.
func (c *Corpus) Compare(ctx context.Context, bits policy.Bits) (*matrix.Matrix, error) {
	m := matrix.New(0)
	rows := make([][]uint32, 0, seedsPerStep)
	for seeds := range slices.Chunk(c.Seeds, seedsPerStep) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		rows = rows[:0]
		for i := range seeds {
			rows = append(rows, bits.Positions(seeds[i].Trace))
		}
		m.Add(rows...)
	}
	return m, nil
}

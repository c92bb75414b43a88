package compare

import (
	"encoding/binary"
	"iter"
	"math/bits"
)

// Integers yields the site and the operands of each comparison of up to eight bytes. The table
// does not say which are signed, so all but single bytes are taken to be.
func (l *Log) Integers() iter.Seq2[int, [2]int64] {
	return func(yield func(int, [2]int64) bool) {
		for _, span := range l.spans {
			for _, c := range l.comparisons[span.start:span.end] {
				if c.kind != integers || c.operands[0].length > 8 {
					continue
				}
				if !yield(span.site, [2]int64{c.operands[0].integer(), c.operands[1].integer()}) {
					return
				}
			}
		}
	}
}

func (o *operand) integer() int64 {
	if o.length == 1 {
		return int64(o.data[0])
	}
	unused := 64 - 8*o.length
	return int64(binary.LittleEndian.Uint64(o.data[:])) << unused >> unused
}

// SiteOf returns the site of the call of a hook that returns to an address in the running process.
// The runtime takes the XXH3 of the address's eight bytes.
func SiteOf(address uint64) int {
	const key, prime = 0xc73ab174c5ecd5a2, 0x9fb21c651e98df25
	h := bits.RotateLeft64(address, 32) ^ key
	h = (h ^ bits.RotateLeft64(h, 24) ^ bits.RotateLeft64(h, 49)) * prime
	h = (h ^ (h>>35 + 8)) * prime
	return int((h ^ h>>28) % sites)
}

//go:build !amd64 || purego

package asm

func runnable() []kernel { return []kernel{portable} }

func (kernel) hamming(a, b []byte) int { return hammingPortable(a, b) }

func (kernel) columnDistances(dst, from []uint32, growth int32, lines []Line, gained, lost []uint32) {
	columnDistancesPortable(dst, from, growth, lines, gained, lost)
}

func (kernel) accumulateNear(
	sums []uint64, maxima, row, limits []uint32, limit uint32, near []uint64,
) (uint64, uint32) {
	clear(near[:(len(row)+63)/64])
	markNearPortable(row, limits, limit, near, 0)
	return accumulatePortable(sums, maxima, row)
}

func (kernel) classify(trace []byte) { classifyPortable(trace) }

func (kernel) newBits(trace, virgin []byte) bool { return newBitsPortable(trace, virgin) }

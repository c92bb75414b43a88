package matrix

import (
	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/asm"
)

// preferHugePages spares each column that is read a walk of the page tables.
func preferHugePages(lines []asm.Line) {
	const hugePage = 2 << 20
	if memory := asBytes(lines[:cap(lines)]); len(memory) >= 2*hugePage {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE) // it is only advice
	}
}

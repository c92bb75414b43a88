//go:build unix

package asm

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

// guarded returns at least n elements that lie between two unreadable pages.
func guarded[T any](t *testing.T, n int) []T {
	t.Helper()
	page, element := os.Getpagesize(), int(unsafe.Sizeof(*new(T)))
	size := (n*element + page - 1) / page * page
	mapping, err := unix.Mmap(-1, 0, size+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = unix.Munmap(mapping) })
	if err := unix.Mprotect(mapping[page:page+size], unix.PROT_READ|unix.PROT_WRITE); err != nil {
		t.Fatal(err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&mapping[page])), size/element)
}

// A placement says where in a guarded region an argument lies: that many
// elements after its start or, for atEnd, flush against its end.
type placement int

const (
	atStart placement = 0
	atEnd   placement = -1
)

// place copies values into region.
func place[T any](region, values []T, p placement) []T {
	if p == atEnd {
		p = placement(len(region) - len(values))
	}
	dst := region[p:][:len(values)]
	copy(dst, values)
	return dst
}

// sweep visits every length up to longest against both guard pages and at every
// alignment. With -short it takes the alignments in turn.
func sweep(longest int, visit func(n int, p, q placement)) {
	for n := range longest + 1 {
		visit(n, atStart, atEnd)
		visit(n, atEnd, atStart)
		for shift := range 64 {
			if !testing.Short() || shift == n*7%64 {
				visit(n, placement(shift), placement((3*shift+n)%64))
			}
		}
	}
}

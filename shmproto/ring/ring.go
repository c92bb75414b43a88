// Package ring is a byte stream from one client to the daemon, in a sealed memfd.
// docs/internals/protocol.md gives the layout. Neither end ever waits, and neither trusts
// what the other can write: each keeps its own cursor and bounds the peer's.
//
// The cursors are sequentially consistent atomics. A store to one publishes the
// copy that came before it; a load orders the copy that follows.
package ring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/bits"
	"os"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	magic      = "dssring1"
	capacityAt = 8
	writtenAt  = 128 // the counters are two cache lines apart, for prefetchers that fetch pairs
	readAt     = 256
	offeredAt  = 384
	headerSize = 4096
)

// ErrCorrupt is wrapped by every error about what the peer did to the ring.
var ErrCorrupt = errors.New("the ring is corrupt")

type memory []byte

func (m memory) counter(offset int) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&m[offset]))
}

func (m memory) capacity() uint64 { return uint64(len(m) - headerSize) }

// from returns the data area as it continues from a position of the stream.
func (m memory) from(cursor uint64) (first, wrapped []byte) {
	data, start := m[headerSize:], cursor&(m.capacity()-1)
	return data[start:], data[:start]
}

func (m memory) unread(written, read uint64) (int, error) {
	if written-read > m.capacity() { // a cursor that went backwards wraps, and fails too
		return 0, fmt.Errorf("%w: %d bytes written and %d read do not fit its %d",
			ErrCorrupt, written, read, m.capacity())
	}
	return int(written - read), nil
}

func mapShared(file *os.File, size int) (memory, error) {
	m, err := unix.Mmap(int(file.Fd()), 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	return m, os.NewSyscallError("mapping the ring", err)
}

// Reader is the daemon's end. Read belongs to one goroutine; Written and Offer may
// be called beside it.
type Reader struct {
	shared memory
	read   uint64
}

// Create makes a ring. The caller sends the file to the client, and closes it.
func Create(capacity int) (*Reader, *os.File, error) {
	if capacity <= 0 || bits.OnesCount(uint(capacity)) != 1 {
		return nil, nil, fmt.Errorf("ring capacity %d is not a power of two", capacity)
	}
	fd, err := unix.MemfdCreate("dsssched-ring", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "ring")
	var shared memory
	if err = file.Truncate(int64(headerSize + capacity)); err == nil {
		// Sealed, no client can shrink the file and turn our next load into a SIGBUS.
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_SEAL)
	}
	if err == nil {
		shared, err = mapShared(file, headerSize+capacity)
	}
	if err != nil {
		return nil, nil, errors.Join(err, file.Close())
	}
	copy(shared, magic)
	binary.LittleEndian.PutUint64(shared[capacityAt:], uint64(capacity))
	return &Reader{shared: shared}, file, nil
}

// Read moves the waiting bytes to the end of stream.
func (r *Reader) Read(stream []byte) ([]byte, error) {
	n, err := r.shared.unread(r.Written(), r.read)
	if err != nil {
		return stream, err
	}
	first, wrapped := r.shared.from(r.read)
	first = first[:min(n, len(first))]
	stream = append(append(stream, first...), wrapped[:n-len(first)]...)
	r.read += uint64(n)
	r.shared.counter(readAt).Store(r.read) // only now may the client reuse the bytes
	return stream, nil
}

// Written returns how many bytes the client claims to have written in all.
func (r *Reader) Written() uint64 { return r.shared.counter(writtenAt).Load() }

// Offer tells the client that there may be inputs to fetch.
func (r *Reader) Offer() { r.shared.counter(offeredAt).Add(1) }

// Close unmaps the ring. No other call may be under way, or follow.
func (r *Reader) Close() error { return unix.Munmap(r.shared) }

// Writer is the client's end. Write belongs to one goroutine; Offered may be
// called beside it.
type Writer struct {
	shared  memory
	written uint64
}

// Open maps the ring that the daemon sent. The caller closes the file.
func Open(file *os.File) (*Writer, error) {
	if seals, err := unix.FcntlInt(file.Fd(), unix.F_GET_SEALS, 0); err != nil || seals&unix.F_SEAL_SHRINK == 0 {
		return nil, fmt.Errorf("%w: it is not sealed against shrinking", ErrCorrupt)
	}
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	capacity := info.Size() - headerSize
	if capacity <= 0 || bits.OnesCount64(uint64(capacity)) != 1 {
		return nil, fmt.Errorf("%w: %d bytes are not a header and a power of two", ErrCorrupt, info.Size())
	}
	shared, err := mapShared(file, int(info.Size()))
	if err != nil {
		return nil, err
	}
	if string(shared[:len(magic)]) != magic || binary.LittleEndian.Uint64(shared[capacityAt:]) != uint64(capacity) {
		return nil, errors.Join(fmt.Errorf("%w: its header has the wrong magic or capacity", ErrCorrupt),
			unix.Munmap(shared))
	}
	return &Writer{shared: shared}, nil
}

// Write puts in as much of stream as fits, and returns the rest. A full ring is
// not an error.
func (w *Writer) Write(stream []byte) (rest []byte, err error) {
	used, err := w.shared.unread(w.written, w.shared.counter(readAt).Load())
	if err != nil {
		return stream, err
	}
	n := min(len(stream), int(w.shared.capacity())-used)
	first, wrapped := w.shared.from(w.written)
	copy(wrapped, stream[copy(first, stream[:n]):n])
	w.written += uint64(n)
	w.shared.counter(writtenAt).Store(w.written) // only now may the daemon see the bytes
	return stream[n:], nil
}

// Offered returns a number that changes when there may be inputs to fetch.
func (w *Writer) Offered() uint64 { return w.shared.counter(offeredAt).Load() }

// Close unmaps the ring. No other call may be under way, or follow.
func (w *Writer) Close() error { return unix.Munmap(w.shared) }

package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/clients/cpus"
)

const (
	// Built for this CPU, CRoaring's AVX2 source may use AVX-512's three-input
	// logic. That is its fastest form, and the peer for all but our AVX2 kernel.
	croaring     = "croaring"
	croaringAVX2 = "croaring-avx2"
	plainRead    = "read"
	pairRead     = "read-both"
	goLoop       = "math/bits"

	nativePeer    = workDir + "/peer"
	avx2Peer      = workDir + "/peer-avx2"
	workerCommand = "-worker"
)

// A worker works on its main thread, which is the one that race pins.
func init() { runtime.LockOSThread() }

// A worker is a process that times its own work on request, as c/peer.c
// describes. Each of our kernels is one too, because a process has one kernel.
type worker struct {
	cmd     *exec.Cmd
	request io.WriteCloser
	answer  *bufio.Reader
}

// A layout is one bitmap, a gap, and count more bitmaps.
type layout struct{ bytes, count, gap int }

// bitmaps are in memory that all workers share: in a virtual machine, each process's
// own pages would have a speed of their own.
type bitmaps struct {
	file *os.File
	layout
}

// newBitmaps hands fill one map of zeros after another.
func newBitmaps(l layout, fill func([]byte)) (bitmaps, error) {
	fd, err := unix.MemfdCreate("bitmaps", unix.MFD_CLOEXEC)
	if err != nil {
		return bitmaps{}, err
	}
	b, one := bitmaps{os.NewFile(uintptr(fd), "bitmaps"), l}, make([]byte, l.bytes)
	for i := range l.count + 1 {
		clear(one)
		fill(one)
		if _, err := b.file.WriteAt(one, int64(i*l.bytes+min(i, 1)*l.gap)); err != nil {
			return bitmaps{}, errors.Join(err, b.file.Close())
		}
	}
	return b, nil
}

func fillRandom(bitmap []byte) {
	for at := 0; at < len(bitmap); at += 8 {
		binary.LittleEndian.PutUint64(bitmap[at:], rand.Uint64())
	}
}

// startPeer starts CRoaring on bitmaps of its own, of 64 KiB.
func startPeer(ctx context.Context, count int, fill func([]byte)) (*worker, error) {
	b, err := newBitmaps(layout{bytes: mapBytes, count: count}, fill)
	if err != nil {
		return nil, err
	}
	defer b.file.Close()
	return startWorker(ctx, croaring, b)
}

// startWorker starts a peer or one of our kernels, and waits until it has
// made a first pass.
func startWorker(ctx context.Context, name string, b bitmaps) (*worker, error) {
	args := []string{name, strconv.Itoa(b.bytes), strconv.Itoa(b.count), strconv.Itoa(b.gap)}
	var cmd *exec.Cmd
	switch name {
	case croaringAVX2:
		cmd = command(ctx, avx2Peer, args...)
	case croaring, plainRead, pairRead:
		cmd = command(ctx, nativePeer, args...)
	default:
		cmd = command(ctx, "/proc/self/exe", append([]string{workerCommand}, args...)...)
		if name != goLoop {
			cmd.Env = append(os.Environ(), "DSSSCHED_KERNEL="+name)
		}
	}
	cmd.ExtraFiles = []*os.File{b.file}
	c, err := start(cmd)
	if err != nil {
		return nil, err
	}
	if _, err := c.time(1); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

func start(cmd *exec.Cmd) (*worker, error) {
	cmd.Stderr = os.Stderr
	answer, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	request, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	return &worker{cmd, request, bufio.NewReader(answer)}, cmd.Start()
}

// ask sends a number and reads so many in answer.
func (c *worker) ask(number, answers int) (series, error) {
	values := make(series, answers)
	_, err := fmt.Fprintln(c.request, number)
	for i := 0; err == nil && i < answers; i++ {
		_, err = fmt.Fscanln(c.answer, &values[i])
	}
	if err != nil {
		err = fmt.Errorf("%s: %w", c.cmd, err)
	}
	return values, err
}

// time returns the nanoseconds of one pass.
func (c *worker) time(passes int) (float64, error) {
	values, err := c.ask(passes, 1)
	return values[0], err
}

func (c *worker) stop() {
	_ = c.request.Close()
	_ = c.cmd.Wait()
}

// moveToLastCore puts workers on one core, because in a virtual machine each core has neighbours of its own.
func (c *worker) moveToLastCore() error {
	return cpus.Bind(c.cmd.Process.Pid, slices.Max(cpus.Allowed()))
}

// race times the workers in turn, round after round.
func race(ctx context.Context, names []string, l layout, rounds, passes int) (map[string]series, error) {
	b, err := newBitmaps(l, fillRandom)
	if err != nil {
		return nil, err
	}
	defer b.file.Close()
	var field []*worker
	for _, name := range names {
		c, err := startWorker(ctx, name, b)
		if err != nil {
			return nil, err
		}
		defer c.stop()
		if err := c.moveToLastCore(); err != nil {
			return nil, err
		}
		field = append(field, c)
	}
	times := map[string]series{}
	for range rounds {
		for _, i := range rand.Perm(len(field)) {
			// The core takes a while to settle after another kind of code.
			if _, err := field[i].time((passes + 1) / 2); err != nil {
				return nil, err
			}
			t, err := field[i].time(passes)
			if err != nil {
				return nil, err
			}
			times[names[i]] = append(times[names[i]], t)
		}
	}
	return times, nil
}

// serveWorker is c/peer.c for the workers that are written in Go.
func serveWorker(args []string) error {
	var name string
	var bytes, count, gap, passes int
	if _, err := fmt.Sscan(strings.Join(args, " "), &name, &bytes, &count, &gap); err != nil {
		return err
	}
	if err := asm.OverrideError(); err != nil {
		return err
	}
	shared, err := unix.Mmap(3, 0, (count+1)*bytes+gap, unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return err
	}
	one, others := shared[:bytes], slices.Collect(slices.Chunk(shared[bytes+gap:], bytes))
	for {
		if _, err := fmt.Fscanln(rawPipe(unix.Stdin), &passes); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		start := time.Now()
		if name == goLoop {
			repeatMathBits(passes, one, others)
		} else {
			repeatHamming(passes, one, others)
		}
		if _, err := fmt.Fprintln(rawPipe(unix.Stdout), float64(time.Since(start))/float64(passes)); err != nil {
			return err
		}
	}
}

// A rawPipe blocks without telling Go's scheduler. After an ordinary wait, its monitor thread
// would wake every 20 µs during the next millisecond, which is the one being timed.
type rawPipe int

func (p rawPipe) Read(b []byte) (int, error)  { return p.transfer(unix.SYS_READ, b) }
func (p rawPipe) Write(b []byte) (int, error) { return p.transfer(unix.SYS_WRITE, b) }

func (p rawPipe) transfer(call uintptr, b []byte) (int, error) {
	n, _, errno := unix.RawSyscall(call, uintptr(p), uintptr(unsafe.Pointer(&b[0])), uintptr(len(b)))
	switch {
	case errno != 0:
		return 0, errno
	case n == 0:
		return 0, io.EOF
	}
	return int(n), nil
}

func repeatHamming(passes int, one []byte, others [][]byte) {
	for range passes {
		for _, other := range others {
			asm.Hamming(one, other)
		}
	}
}

func repeatMathBits(passes int, one []byte, others [][]byte) {
	words := func(b []byte) []uint64 { return unsafe.Slice((*uint64)(unsafe.Pointer(&b[0])), len(b)/8) }
	for range passes {
		for _, other := range others {
			mathBits(words(one), words(other))
		}
	}
}

// mathBits is the loop that a Go programmer would write. Inlined, it would keep
// its count in memory and run at half the speed.
//
//go:noinline
func mathBits(a, b []uint64) (n int) {
	b = b[:len(a)]
	for i := range a {
		n += bits.OnesCount64(a[i] ^ b[i])
	}
	return n
}

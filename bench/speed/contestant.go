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
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/asm"
)

const (
	peer              = workDir + "/peer"
	contestantCommand = "-contestant"
)

// A contestant is a process that compares one bitmap with others on request,
// as c/peer.c describes. Each has its own, because a process has one kernel.
type contestant struct {
	cmd     *exec.Cmd
	request io.WriteCloser
	answer  *bufio.Reader
}

// startContestant starts "croaring", "read", "math/bits" or one of our kernels,
// and waits until it has made a first pass.
func startContestant(ctx context.Context, name string, bytes, count int, traceFile ...string) (*contestant, error) {
	args := append([]string{name, strconv.Itoa(bytes), strconv.Itoa(count)}, traceFile...)
	c := &contestant{cmd: command(ctx, peer, args...)}
	if name != "croaring" && name != "read" {
		c.cmd = command(ctx, "/proc/self/exe", append([]string{contestantCommand}, args...)...)
		if name != "math/bits" {
			c.cmd.Env = append(os.Environ(), "DSSSCHED_KERNEL="+name)
		}
	}
	c.cmd.Stderr = os.Stderr
	answer, err := c.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	c.answer = bufio.NewReader(answer)
	if c.request, err = c.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := c.cmd.Start(); err != nil {
		return nil, err
	}
	if _, err := c.time(1); err != nil {
		c.stop()
		return nil, err
	}
	return c, nil
}

// time returns the nanoseconds of one pass.
func (c *contestant) time(passes int) (nanoseconds float64, err error) {
	if _, err = fmt.Fprintln(c.request, passes); err == nil {
		_, err = fmt.Fscanln(c.answer, &nanoseconds)
	}
	if err != nil {
		return 0, fmt.Errorf("%s: %w", c.cmd, err)
	}
	return nanoseconds, nil
}

func (c *contestant) stop() {
	_ = c.request.Close()
	_ = c.cmd.Wait()
}

// race times the contestants in turn, round after round.
func race(ctx context.Context, names []string, bytes, count, rounds, passes int) (map[string]series, error) {
	var field []*contestant
	for _, name := range names {
		c, err := startContestant(ctx, name, bytes, count)
		if err != nil {
			return nil, err
		}
		defer c.stop()
		field = append(field, c)
	}
	times := map[string]series{}
	for range rounds {
		for i, c := range field {
			t, err := c.time(passes)
			if err != nil {
				return nil, err
			}
			times[names[i]] = append(times[names[i]], t)
		}
	}
	return times, nil
}

var sink int

// serveContestant is c/peer.c for the contestants that are written in Go.
func serveContestant(args []string) error {
	var name string
	var bytes, count, passes int
	if _, err := fmt.Sscan(strings.Join(args, " "), &name, &bytes, &count); err != nil {
		return err
	}
	if err := asm.OverrideError(); err != nil {
		return err
	}
	// Mapped, so that the bitmaps are aligned and paged as the peer's are.
	bitmaps, err := unix.Mmap(-1, 0, (count+1)*bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return err
	}
	for at := 0; at < len(bitmaps); at += 8 {
		binary.LittleEndian.PutUint64(bitmaps[at:], rand.Uint64())
	}
	one, plain := bitmaps[:bytes], name == "math/bits"
	for {
		if _, err := fmt.Scanln(&passes); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		start := time.Now()
		for range passes {
			for at := bytes; at < len(bitmaps); at += bytes {
				if plain {
					sink = mathBits(one, bitmaps[at:at+bytes])
				} else {
					sink = asm.Hamming(one, bitmaps[at:at+bytes])
				}
			}
		}
		fmt.Println(float64(time.Since(start)) / float64(passes))
	}
}

// mathBits is the loop that a Go programmer would write over []uint64.
func mathBits(a, b []byte) (n int) {
	x := unsafe.Slice((*uint64)(unsafe.Pointer(&a[0])), len(a)/8)
	y := unsafe.Slice((*uint64)(unsafe.Pointer(&b[0])), len(x))
	for i := range x {
		n += bits.OnesCount64(x[i] ^ y[i])
	}
	return n
}

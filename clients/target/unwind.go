package target

import (
	"cmp"
	"context"
	"os/exec"
	"slices"
	"sync"

	"github.com/dsssched/dsssched/clients/target/stack"
)

// maxFrames is enough to see the cycle of a recursion, as in a sanitizer's report.
const maxFrames = 250

// An unwinder remembers gdb's backtraces. A run under gdb takes hundreds of times as long as
// one without, and thousands of crashes have only a few distinct stacks.
type unwinder struct {
	mu       sync.Mutex
	known    map[stack.Address][]backtrace // by program counter
	failures map[stack.Address]int
}

// A backtrace holds the addresses of the frames, and where on the stack they were found. A
// stop with the same program counter and the same words in those slots has the same backtrace.
type backtrace struct {
	frames []stack.Frame
	slots  []slot
}

func newUnwinder() *unwinder {
	return &unwinder{known: map[stack.Address][]backtrace{}, failures: map[stack.Address]int{}}
}

func (u *unwinder) recall(s *stop) []stack.Frame {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, known := range u.known[s.pc] {
		if !slices.ContainsFunc(known.slots, s.lacks) {
			return known.frames
		}
	}
	return nil
}

func (u *unwinder) remember(s *stop, found backtrace) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.known[s.pc] = append(u.known[s.pc], found)
}

// fail records that gdb has not seen a crash, as when that happens in a forked child.
func (u *unwinder) fail(s *stop) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.failures[s.pc]++
}

func (u *unwinder) hasGivenUp(s *stop) bool {
	const patience = 4
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.failures[s.pc] >= patience && len(u.known[s.pc]) == 0
}

func (s *stop) lacks(wanted slot) bool {
	i, found := s.slotAt(wanted.depth)
	return !found || s.slots[i] != wanted
}

func (s *stop) slotAt(depth uint64) (int, bool) {
	return slices.BinarySearchFunc(s.slots, depth, func(have slot, depth uint64) int { return cmp.Compare(have.depth, depth) })
}

// unwind returns the user's frames of a stop.
func (b *Build) unwind(ctx context.Context, job job, s *stop) ([]stack.Frame, error) {
	if frames := b.unwinder.recall(s); frames != nil {
		return b.symbolizer.UserFrames(frames), nil
	}
	if b.unwinder.hasGivenUp(s) {
		return b.guessFrames(s), nil
	}
	gdb, err := exec.LookPath("gdb")
	if err != nil {
		b.Note("gdb is not installed, so crashes without a sanitizer's report are grouped by their innermost frame alone; " +
			"install gdb to see their stacks")
		return b.guessFrames(s), nil
	}
	job.traced = false
	job.Timeout += symbolizingTime
	job.debug = func(c *command, folder string) { c.underGDB(gdb, s, folder) }
	ended, err := b.execute(ctx, job)
	if err != nil {
		return nil, err
	}
	calls := parseGDB(ended.log)
	// An overflow strikes at whichever instruction first touches the page below the stack.
	if len(calls) == 0 || calls[0].address != s.pc && (s.fault == nil || !s.fault.BelowStack) {
		b.unwinder.fail(s)
		b.Note("some crashes did not recur under gdb, and have only their innermost frame")
		return b.guessFrames(s), nil
	}
	found, located := s.locate(calls)
	if located {
		b.unwinder.remember(s, found)
	}
	return b.symbolizer.UserFrames(found.frames), nil
}

// guessFrames does without gdb. The program counter is certain. If that lies in the runtime,
// the first word on the stack that points into the user's code is most likely the call.
func (b *Build) guessFrames(s *stop) []stack.Frame {
	frames := b.symbolizer.UserFrames([]stack.Frame{{Address: s.pc}})
	if s.fault != nil && s.fault.BelowStack { // the words of a recursion outnumber all others
		for _, word := range s.slots[:min(len(s.slots), maxFrames)] {
			frames = append(frames, b.symbolizer.UserFrames([]stack.Frame{caller(word.address)})...)
		}
	}
	for i := 0; len(frames) == 0 && i < len(s.slots); i++ {
		frames = b.symbolizer.UserFrames([]stack.Frame{caller(s.slots[i].address)})
	}
	return frames
}

// caller returns the frame of a return address, which may belong to the line after the call.
func caller(returnAddress stack.Address) stack.Frame {
	if returnAddress.Offset > 0 {
		returnAddress.Offset--
	}
	return stack.Frame{Address: returnAddress}
}

// A call is one of gdb's frames.
type call struct {
	address stack.Address
	depth   uint64 // of its stack pointer, above that of the innermost frame
}

// locate finds the return address of each call in the frame of the function that it called.
func (s *stop) locate(calls []call) (found backtrace, located bool) {
	found.frames = []stack.Frame{{Address: calls[0].address}}
	located = calls[0].address == s.pc
	calls = slices.Compact(calls) // gdb has a frame for each inlined call, which the symbolizer adds again
	for i := 1; i < len(calls) && calls[i].address.Module != ""; i++ {
		c := calls[i]
		first, _ := s.slotAt(calls[i-1].depth)
		end, _ := s.slotAt(c.depth)
		for end > first && s.slots[end-1].address != c.address {
			end--
		}
		switch {
		case end > first:
			found.slots = append(found.slots, s.slots[end-1])
		case i+1 < len(calls) && calls[i+1].depth == c.depth:
			// gdb has inferred a tail call, which a sanitizer's stack would not show.
			calls[i].depth = calls[i-1].depth
			continue
		default: // the address is in a register, or beyond what was read
			located = false
		}
		found.frames = append(found.frames, caller(c.address))
	}
	return found, located
}

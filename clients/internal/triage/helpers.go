package triage

import (
	"slices"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// A standing says whether a frame fails on behalf of its caller. We do not know our users'
// helpers by name, so it follows from what the binary says of the function.
type standing int

const (
	atFault     standing = iota // its callers are only ways to reach it
	maybeHelper                 // it is blamed, but each line that calls it is a bug of its own
	helper                      // its caller is blamed
)

// A helperRule judges the frames of one kind of fault.
type helperRule func(stack.Frame) standing

func helpersOf(c *crash.Crash) helperRule {
	switch c.Kind.Family() {
	case crash.Leak.Family(), crash.OutOfMemory.Family():
		return allocates
	case crash.Abort.Family(), crash.ExitStatus.Family():
		return stops(10) // with room to print a message first
	case crash.Assertion.Family(), crash.Exception.Family(), crash.Panic.Family():
		return stops(3)
	}
	switch {
	case c.Sanitizer == "" && (c.Kind == "ILL" || c.Kind == "TRAP"):
		return stops(3)
	case c.Kind == "double-free" || c.Kind == "bad-free" || c.Kind == "alloc-dealloc-mismatch":
		return frees
	case c.Kind.IsBadAccess():
		return accesses(c.Kind)
	}
	return func(stack.Frame) standing { return atFault }
}

// allocates knows xmalloc and a wrapper of strdup, and suspects a constructor. A function that
// cannot give the block to its caller has itself forgotten to free it.
func allocates(f stack.Frame) standing {
	switch {
	case f.Traits.ReturnsBytes && isWithin(f, 4):
		return helper
	case f.Traits.ReturnsBytes:
		return maybeHelper
	case (f.Traits.HandsOut || !f.Traits.Typed) && isWithin(f, 12):
		return maybeHelper
	}
	return atFault
}

// stops knows die(why), which never returns, and suspects check(ok), which tests its arguments at
// once. A function that never returns and is told nothing may be the very place of the bug.
func stops(lines int) helperRule {
	return func(f stack.Frame) standing {
		switch {
		case isFatal(f) && f.Traits.Parameters:
			return helper
		case isFatal(f), takesArguments(f) && isWithin(f, lines):
			return maybeHelper
		}
		return atFault
	}
}

// frees suspects a wrapper of free.
func frees(f stack.Frame) standing {
	if f.Traits.Parameters && isWithin(f, 3) {
		return maybeHelper
	}
	return atFault
}

// accesses suspects only an inlined function that faults at once, as one that reads a word does.
// Otherwise one overflow with fifty callers would be fifty bugs.
func accesses(kind crash.Kind) helperRule {
	return func(f stack.Frame) standing {
		switch {
		case kind == crash.NullAccess && isFatal(f): // some programs die by a write to address 0
			return maybeHelper
		case f.Inlined && f.Start > 0 && f.Line >= f.Start && isWithin(f, 2):
			return maybeHelper
		}
		return atFault
	}
}

// isFatal leaves out a long function that merely ends in exit.
func isFatal(f stack.Frame) bool { return f.Traits.NoReturn && isWithin(f, 40) }

func takesArguments(f stack.Frame) bool { return f.Traits.Parameters || !f.Traits.Typed }

// isWithin reports whether a frame is in the first lines of its function, or may be. In doubt we
// split: that costs the user a minute, and a merge can hide a new bug.
func isWithin(f stack.Frame, lines int) bool {
	return f.Start == 0 || f.Line <= f.Start+lines
}

// routeThrough returns the frames up to the first that is no helper, and the one to blame.
func routeThrough(rule helperRule, frames []stack.Frame) (route []stack.Frame, blamed int) {
	last := 0
	for ; last < len(frames)-1 && !isEntry(frames[last]); last++ {
		frame, suspects := frames[last], last-blamed
		recurs := slices.ContainsFunc(frames[:last], func(f stack.Frame) bool { return f.Name() == frame.Name() })
		standing := rule(frame)
		if standing == helper && !recurs && (suspects == 0 || frame.Traits.NoReturn) {
			blamed = last + 1
			continue
		}
		// Beyond one suspect only a thin wrapper is another, or each path through the small
		// functions of a parser would be a bug.
		const mostSuspects, thin = 3, 2
		isWrapper := suspects < mostSuspects && frame.Start > 0 && isWithin(frame, thin)
		if standing == atFault || recurs || suspects > 0 && standing != helper && !isWrapper {
			break
		}
	}
	return frames[:last+1], blamed
}

func isEntry(f stack.Frame) bool {
	return f.Function == "main" || f.Function == "LLVMFuzzerTestOneInput"
}

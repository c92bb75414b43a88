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
		return aborts(10) // with room to print a message first
	case crash.Assertion.Family(), crash.Exception.Family(), crash.Panic.Family():
		return aborts(3)
	}
	switch {
	case c.Sanitizer == "" && (c.Kind == "ILL" || c.Kind == "TRAP"):
		return aborts(3)
	case c.Kind == "double-free" || c.Kind == "bad-free" || c.Kind == "alloc-dealloc-mismatch":
		return frees
	case c.Kind.IsBadAccess():
		return accesses(c.Kind)
	}
	return func(stack.Frame) standing { return atFault }
}

// allocates is the rule for leaks. A short function that returns bytes, such as xmalloc, is a helper,
// and a constructor may be one. A function that cannot give the block to its caller has itself
// forgotten to free it.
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

// aborts is the rule for a program that gives up. die(why), which never returns, is a helper. So may
// be check(ok), which tests its arguments within its first lines. A function that never returns and
// takes no arguments may be the very place of the bug.
func aborts(lines int) helperRule {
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

// frees is the rule for a bad free. A function that frees within its first lines may be a wrapper.
func frees(f stack.Frame) standing {
	if f.Traits.Parameters && isWithin(f, 3) {
		return maybeHelper
	}
	return atFault
}

// accesses is the rule for a bad access. Only an inlined function that faults within its first lines,
// such as read32, may be a helper. Otherwise one overflow with fifty callers would be fifty bugs.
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

// isFatal reports whether a function never returns. A long one that merely ends in exit does not count.
func isFatal(f stack.Frame) bool { return f.Traits.NoReturn && isWithin(f, 40) }

func takesArguments(f stack.Frame) bool { return f.Traits.Parameters || !f.Traits.Typed }

// isWithin reports whether a frame is in the first lines of its function, or may be. In doubt we
// split: that costs the user a minute, and a merge can hide a new bug.
func isWithin(f stack.Frame, lines int) bool {
	return f.Start == 0 || f.Line <= f.Start+lines
}

// routeThrough returns the frames up to the first that is no helper, and the index of the one to blame.
func routeThrough(rule helperRule, frames []stack.Frame) (route []stack.Frame, blamed int) {
	const mostSuspects, thin = 3, 2
	last := 0
	for ; last < len(frames)-1 && !stack.IsEntry(frames[last].Function); last++ {
		frame := frames[last]
		standing := rule(frame)
		recurs := slices.ContainsFunc(frames[:last], func(f stack.Frame) bool { return f.Name() == frame.Name() })
		if standing == atFault || recurs {
			break
		}
		suspects := last - blamed // the frames so far that may be helpers, and may be at fault
		if standing == helper && (suspects == 0 || frame.Traits.NoReturn) {
			blamed = last + 1
			continue
		}
		// Beyond one suspect only a thin wrapper is another, or each path through the small
		// functions of a parser would be a bug.
		isThinWrapper := suspects < mostSuspects && frame.Start > 0 && isWithin(frame, thin)
		if suspects > 0 && standing == maybeHelper && !isThinWrapper {
			break
		}
	}
	return frames[:last+1], blamed
}

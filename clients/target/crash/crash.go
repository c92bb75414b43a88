// Package crash reads what a dying program has printed, and says what kind of fault it was.
package crash

import (
	"fmt"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/target/stack"
)

// A Crash describes one failed run.
type Crash struct {
	Kind      Kind
	Access    string // Read, Write, or "" if that is not known
	Sanitizer string // the one that found the fault, as in "AddressSanitizer"
	// Signal is set if the fault showed as one, and not to a sanitizer's own check.
	Signal syscall.Signal
	// Checked is set if a check that was compiled into the user's code has found the fault, and not
	// the sanitizer's allocator or its replacement for a function of libc.
	Checked bool
	Message string // the report's own words
	// Detail tells faults of one kind apart: an assertion's condition, an exception's type.
	Detail string
	// Source is the file and line that the message names.
	Source stack.Frame

	Memory Memory
	// Text is the sanitizer's whole report, with its frames named, or else the end of standard error.
	Text string

	Frames  []stack.Frame // innermost first
	Related []Related
}

// Memory says what a bad access touched, or how much has leaked. Whatever is not known is zero.
type Memory struct {
	Size     int64  `json:"size,omitempty"`    // in bytes
	Address  string `json:"address,omitempty"` // in hexadecimal
	Variable string `json:"variable,omitempty"`
	Where    string `json:"where,omitempty"` // as in "0 bytes after a heap block of 4 bytes"

	offset, blockSize int64 // of the address in that block
}

// Related is a further stack of a report, such as the one that freed the memory.
type Related struct {
	Event  string        `json:"event"`
	Frames []stack.Frame `json:"stack"`
}

// The directions of an access.
const (
	Read  = "read"
	Write = "write"
)

// NoAddress stands for an address that no program can have. The processor does not tell which it was.
const NoAddress = 1 << 63

// A Fault is what the kernel says of a signal that an instruction has raised.
type Fault struct {
	Address, PC uint64
	// BelowStack is set if the address lies between the stack pointer and the stack's memory.
	BelowStack bool
}

// FromSignal describes a death by signal. The fault is nil if its address is not known.
func FromSignal(signal syscall.Signal, fault *Fault) *Crash {
	name := unix.SignalName(signal)
	c := &Crash{Kind: Kind(strings.TrimPrefix(name, "SIG")), Signal: signal, Message: "ended by " + name}
	switch {
	case name == "":
		c.Kind = "signal"
		c.Message = "ended by " + signal.String()
	case signal == syscall.SIGABRT:
		c.Kind = Abort
	case signal == syscall.SIGKILL:
		c.Kind = Killed
		c.Message += ", which is how the kernel ends a process when memory runs out"
	case signal == syscall.SIGSEGV && fault != nil:
		c.Kind = fault.kind()
		if fault.Address != NoAddress {
			c.Memory.Address = fmt.Sprintf("%#x", fault.Address)
		}
	}
	return c
}

const nullPage = 4096

func (f Fault) kind() Kind {
	switch {
	case f.Address == f.PC:
		return WildJump
	case f.Address < nullPage:
		return NullAccess
	case f.BelowStack:
		return StackOverflow
	}
	return WildAccess
}

// maxMessage bounds what is kept of a message, which may quote the whole input.
const maxMessage = 400

// excerpt returns a copy, so that a message does not keep the whole output in memory.
func excerpt(text string) string {
	text = strings.TrimSpace(text)
	if len(text) > maxMessage {
		return strings.ToValidUTF8(text[:maxMessage], "") + "..."
	}
	return strings.Clone(text)
}

// Explains reports whether a crash that comes after this undefined behaviour, in a run that goes on
// or in another build, is probably the same fault. Both must have the user's frames.
func (c *Crash) Explains(later *Crash) bool {
	if len(c.Frames) == 0 || len(later.Frames) == 0 {
		return true
	}
	a, b := c.Frames[0], later.Frames[0]
	if c.Kind == later.Kind {
		return a.Name() == b.Name() && a.Line == b.Line
	}
	mayShareLine := a.Line == b.Line || a.Line == 0 || b.Line == 0
	// A trap does not say which check has failed, so it may stand for any fault but an abort.
	trapMayExplain := c.Signal == syscall.SIGILL && later.Signal != syscall.SIGABRT
	return a.Name() == b.Name() && (mayShareLine || c.Kind.Family() == later.Kind.Family() || trapMayExplain)
}

// Package stack turns the addresses of a crash into the frames of the user's own code.
package stack

import (
	"fmt"
	"path/filepath"

	"github.com/dsssched/dsssched/clients/source"
)

// An Address is a place in a program or library. Address randomisation does not change it.
type Address struct {
	Module string `json:"module,omitempty"`
	Offset uint64 `json:"offset,omitempty"` // the virtual address in the module's ELF file
}

// A Frame is one call in a stack. Whatever is not known is zero.
type Frame struct {
	Function string `json:"function,omitempty"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Address

	// Start is the line on which the function begins.
	Start int `json:"start,omitempty"`
	// Inlined is set if the compiler put the function into its caller.
	Inlined bool          `json:"inlined,omitempty"`
	Traits  source.Traits `json:"-"`
}

// Name returns the function, or the address if that is all there is.
func (f Frame) Name() string {
	if f.Function != "" || f.Module == "" {
		return f.Function
	}
	return fmt.Sprintf("%s+%#x", filepath.Base(f.Module), f.Offset)
}

// IsEntry reports whether a function is where the user's code begins: main, or a libFuzzer harness.
func IsEntry(function string) bool { return function == "main" || function == "LLVMFuzzerTestOneInput" }

// Fold returns frames without the immediate repetitions that recursion leaves.
func Fold(frames []Frame) []Frame {
	var folded []Frame
	for _, frame := range frames {
		folded = append(folded, frame)
		folded = folded[:len(folded)-repeatedTail(folded)]
	}
	return folded
}

// repeatedTail returns the length of the shortest tail that repeats the frames before it.
func repeatedTail(frames []Frame) int {
	for length := 1; 2*length <= len(frames); length++ {
		tail := frames[len(frames)-length:]
		before := frames[len(frames)-2*length:]
		same := 0
		for same < length && tail[same].Name() == before[same].Name() && tail[same].Line == before[same].Line {
			same++
		}
		if same == length {
			return length
		}
	}
	return 0
}

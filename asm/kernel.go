package asm

import (
	"fmt"
	"os"
	"strings"
)

const overrideVariable = "DSSSCHED_KERNEL"

// A kernel is one implementation of every function. Its methods switch on it
// because a call through a function value would move arguments to the heap.
type kernel uint8

const (
	portable kernel = iota
	avx2
	avx512
)

func (k kernel) String() string {
	return [...]string{"portable", "avx2", "avx512"}[k]
}

var active, errOverride = choose(os.Getenv(overrideVariable), runnable())

// Kernel names the implementation in use: "portable", "avx2" or "avx512".
func Kernel() string { return active.String() }

// OverrideError is non-nil if DSSSCHED_KERNEL names a kernel that does not
// exist or cannot run here. The package then uses the kernel that it would have
// chosen itself, so a command should report the error and stop.
func OverrideError() error { return errOverride }

// choose picks from usable, which is ordered from slowest to fastest.
func choose(override string, usable []kernel) (kernel, error) {
	fastest := usable[len(usable)-1]
	if override == "" {
		return fastest, nil
	}
	var names []string
	for _, k := range usable {
		if k.String() == override {
			return k, nil
		}
		names = append(names, k.String())
	}
	cause := "there is no such kernel"
	switch override {
	case avx2.String():
		cause = "that kernel needs an amd64 build without the purego tag, and a CPU with AVX2"
	case avx512.String():
		cause = "that kernel needs an amd64 build without the purego tag, " +
			"and a CPU with AVX-512 F, BW, VL and VPOPCNTDQ"
	}
	return fastest, fmt.Errorf("%s=%q: %s; unset the variable or choose one of: %s",
		overrideVariable, override, cause, strings.Join(names, ", "))
}

package target

import (
	"cmp"
	"context"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
)

// Conditions say how a run differs from one by hand. The zero value is a fresh process.
type Conditions struct {
	// Fuzzer asks for a fuzzer's fork server and environment. The other fields imply it.
	Fuzzer bool `json:"fuzzer,omitempty"`
	// AddressSpace is the fuzzer's -m, in bytes.
	AddressSpace int64 `json:"address_space,omitempty"`
	// Earlier holds inputs to run first, in the same process if the harness is persistent.
	Earlier [][]byte `json:"earlier_inputs,omitempty"`
}

// IsZero reports whether the run is one that a user would make by hand.
func (c Conditions) IsZero() bool { return !c.Fuzzer && c.AddressSpace == 0 && len(c.Earlier) == 0 }

// runUnder is Run under a fuzzer's conditions.
func (b *Build) runUnder(ctx context.Context, input Input, limits Limits) (Result, error) {
	c := limits.Conditions
	isLong := func(data []byte) bool { return len(data) > forkserver.MaxInput }
	if (!b.Instrumented() && !b.Program.Script) || isLong(input.Data) {
		return b.runJob(ctx, b.jobUnder(input, limits))
	}
	watchedThrows, watchedJoins := b.rethrows.Load(), len(b.knownJoins())
	options := ServerOptions{Extension: input.Extension, Persistent: true, Explain: true}
	variables := b.sanitizerVariables(checks{}, "stderr")
	s, err := b.serve(ctx, options, variables, b.addressSpaceUnder(c))
	if err != nil && b.Program.Script && ctx.Err() == nil { // what it runs has no fork server
		return b.runJob(ctx, b.jobUnder(input, limits))
	}
	if err != nil {
		return Result{}, err
	}
	defer s.Close()
	for _, earlier := range slices.DeleteFunc(slices.Clone(c.Earlier), isLong) {
		if _, err := s.Run(earlier, limits.Timeout); err != nil {
			return Result{}, err
		}
	}
	s.locateHang = limits.HangIsBug
	if _, err := s.Run(input.Data, limits.Timeout); err != nil {
		return Result{}, err
	}
	if s.last.status.Stopped() { // a persistent harness waits for its next input
		s.last.status = 0
	}
	result, lacks, err := b.resultOf(&s.last, job{timeout: limits.Timeout, locateHang: limits.HangIsBug})
	if lacks.throw && !watchedThrows {
		b.rethrows.Store(true)
		return b.runUnder(ctx, input, limits)
	}
	if len(lacks.blocks) > 0 && len(b.knownJoins()) > watchedJoins {
		return b.runUnder(ctx, input, limits)
	}
	return result, err
}

// jobUnder comes as near to a fuzzer's conditions as a fresh process can.
func (b *Build) jobUnder(input Input, limits Limits) job {
	j := job{
		timeout:      limits.Timeout,
		locateHang:   limits.HangIsBug,
		addressSpace: b.addressSpaceUnder(limits.Conditions),
	}
	if b.takesFiles() {
		for _, earlier := range limits.Conditions.Earlier {
			j.inputs = append(j.inputs, Input{Data: earlier, Extension: input.Extension})
		}
	}
	j.inputs = append(j.inputs, input)
	return j
}

// addressSpaceUnder returns the fuzzer's -m, or 0 for a sanitizer that could not start under any limit.
func (b *Build) addressSpaceUnder(c Conditions) int64 {
	if c.IsZero() || b.Program.Runtime.ReservesAddressSpace() {
		return 0
	}
	return cmp.Or(c.AddressSpace, b.AddressSpace)
}

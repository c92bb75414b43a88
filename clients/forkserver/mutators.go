package forkserver

import (
	"errors"
	"time"
	"unsafe"
)

// A Mutator is a function by which a libFuzzer harness makes inputs of its own format.
type Mutator uint32

// The mutators.
const (
	CustomMutator   Mutator = 1 // LLVMFuzzerCustomMutator
	CustomCrossOver Mutator = 2 // LLVMFuzzerCustomCrossOver
)

// ErrMutator is the error for a mutator that has crashed or timed out. The Server is still of use.
var ErrMutator = errors.New("the harness's custom mutator has crashed or timed out")

// A mailbox is the shared input. AFL++'s runtime knows its first two fields, and the driver
// for libFuzzer binaries all.
type mailbox struct {
	size uint32
	data [MaxInput]byte

	offers                   Mutator
	mutation                 Mutator // which the driver clears when data holds the mutant
	seed, maxSize, donorSize uint32
	donor                    [MaxInput]byte

	mapSize    uint32
	hasThreads uint32 // the harness has started some by the end of its initialisation
	faultSite  uint32 // see Result.Site
	batch      batch
}

const mailboxSize = int(unsafe.Sizeof(mailbox{}))

func (s *Server) mailbox() *mailbox { return (*mailbox)(unsafe.Pointer(&s.sharedInput[0])) }

// Has reports whether the target has a mutator.
func (s *Server) Has(mutator Mutator) bool { return s.broken == nil && s.mailbox().offers&mutator != 0 }

// A Mutation asks for a mutant of Input.
type Mutation struct {
	Mutator      Mutator // one that the target has
	Input, Donor []byte  // only CustomCrossOver takes a donor
	Seed         uint32
	MaxLength    int
}

// RunMutant has the target make a mutant and run it. It appends the mutant to buffer, which may
// hold m.Input.
func (s *Server) RunMutant(buffer []byte, m Mutation, timeout time.Duration) ([]byte, Result, error) {
	if s.broken != nil {
		return buffer, Result{}, s.broken
	}
	box := s.mailbox()
	box.mutation, box.seed, box.maxSize = m.Mutator, m.Seed, uint32(min(m.MaxLength, MaxInput))
	box.donorSize = uint32(copy(box.donor[:], m.Donor))
	result, err := s.Run(m.Input, timeout)
	if err == nil && box.mutation != 0 {
		err = ErrMutator
	}
	box.mutation = 0
	return append(buffer, box.data[:min(box.size, MaxInput)]...), result, err
}

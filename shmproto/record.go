package shmproto

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/dsssched/dsssched/shmproto/trace"
)

// Trace is the coverage of one input.
type Trace = trace.Trace

// Record states the present condition of one entry of a client's queue.
type Record struct {
	Entry     uint32
	Retracted bool // the entry must not be picked; the fields below are unused
	Resumed   bool // it comes from an earlier run's queue
	ExecTime  time.Duration
	Origin    [sha256.Size]byte // digest of the bytes it had first; zero for "these bytes"
	Trace     Trace
	Name      string
	Input     []byte
	Imported  bool   // another fuzzer found it
	Steady    bool   // it hit the same edges in several runs in a row
	Parent    uint32 // 1 + the entry from which it was mutated, or 0
}

const (
	recordHeader   = 64
	kindSeed       = 1
	kindRetraction = 2
	flagResumed    = 1
	flagImported   = 2
	flagSteady     = 4
)

var le = binary.LittleEndian

// Check says why the daemon would not accept r, or returns nil.
func (r *Record) Check() error {
	switch {
	case r.Entry >= MaxEntries:
		return fmt.Errorf("%w: entry number %d is not below %d", ErrLimit, r.Entry, MaxEntries)
	case len(r.Name) > MaxText:
		return fmt.Errorf("%w: the name of entry %d has %d bytes, over %d", ErrLimit, r.Entry, len(r.Name), MaxText)
	case len(r.Input) > MaxInput:
		return fmt.Errorf("%w: input %q has %d bytes, over %d; shorten it", ErrLimit, r.Name, len(r.Input), MaxInput)
	case len(r.Trace) > MaxTrace:
		return fmt.Errorf("%w: the trace of %q has %d set bits, over %d; instrument less of the target",
			ErrLimit, r.Name, len(r.Trace), MaxTrace)
	}
	previous := int64(-1)
	for i, word := range r.Trace {
		if int64(word) <= previous {
			return fmt.Errorf("%w: the trace of %q is not strictly ascending at word %d", ErrMalformed, r.Name, i)
		}
		previous = int64(word)
	}
	if n := len(r.Trace); n > 0 && trace.Edge(r.Trace[n-1]) >= MaxMapSize {
		return fmt.Errorf("%w: %q hits edge %d, but a map has at most %d entries; instrument less of the target",
			ErrLimit, r.Name, trace.Edge(r.Trace[n-1]), MaxMapSize)
	}
	return nil
}

// Append appends r as the ring carries it. It does not check r.
func (r *Record) Append(stream []byte) []byte {
	var kind, flags uint16 = kindSeed, 0
	if r.Retracted {
		kind, r = kindRetraction, &Record{Entry: r.Entry}
	}
	if r.Resumed {
		flags |= flagResumed
	}
	if r.Imported {
		flags |= flagImported
	}
	if r.Steady {
		flags |= flagSteady
	}
	size := recordHeader + 4*len(r.Trace) + len(r.Name) + len(r.Input)
	micros := min(max(r.ExecTime.Microseconds(), 0), math.MaxUint32)
	stream = le.AppendUint32(slices.Grow(stream, size), uint32(size))
	stream = le.AppendUint16(le.AppendUint16(stream, kind), flags)
	for _, word := range []uint32{r.Entry, uint32(micros), uint32(len(r.Trace)), uint32(len(r.Name)),
		uint32(len(r.Input)), r.Parent} {
		stream = le.AppendUint32(stream, word)
	}
	stream = append(stream, r.Origin[:]...)
	for _, word := range r.Trace {
		stream = le.AppendUint32(stream, word)
	}
	return append(append(stream, r.Name...), r.Input...)
}

// ParseRecord checks and copies out the record that starts stream, and returns
// its size in bytes. The size is 0 if the record is not all there yet. The record
// is nil if it is of an unknown kind, or refused. After an error with a non-zero
// size, which wraps ErrLimit, the stream can be read on.
func ParseRecord(stream []byte) (*Record, int, error) { return ParseRecordInto(new(Record), stream) }

// ParseRecordInto is ParseRecord for a caller that is done with r. It overwrites r, and uses
// the memory of its trace again.
func ParseRecordInto(r *Record, stream []byte) (*Record, int, error) {
	if len(stream) < recordHeader {
		return nil, 0, nil
	}
	size := int(le.Uint32(stream))
	switch {
	case size < recordHeader:
		return nil, 0, fmt.Errorf("%w: a record of %d bytes is shorter than its header", ErrMalformed, size)
	case size > maxRecord:
		return nil, 0, fmt.Errorf("%w: a record of %d bytes is past the limit of %d", ErrMalformed, size, maxRecord)
	case size > len(stream):
		return nil, 0, nil
	}
	spare := r.Trace
	*r = Record{Entry: le.Uint32(stream[8:])}
	switch le.Uint16(stream[4:]) {
	case kindRetraction:
		r.Retracted = true
	case kindSeed:
		if err := r.parseSeed(stream[:size], spare); err != nil {
			return nil, 0, err
		}
	default:
		return nil, size, nil
	}
	if err := r.Check(); errors.Is(err, ErrLimit) {
		return nil, size, err
	} else if err != nil {
		return nil, 0, err
	}
	return r, size, nil
}

func (r *Record) parseSeed(record []byte, spare Trace) error {
	words, name, input := int(le.Uint32(record[16:])), int(le.Uint32(record[20:])), int(le.Uint32(record[24:]))
	body := record[recordHeader:]
	if declared := 4*words + name + input; declared > len(body) {
		return fmt.Errorf("%w: a record declares %d bytes of trace, name and input but holds %d",
			ErrMalformed, declared, len(body))
	}
	r.Resumed = le.Uint16(record[6:])&flagResumed != 0
	r.Imported = le.Uint16(record[6:])&flagImported != 0
	r.Steady = le.Uint16(record[6:])&flagSteady != 0
	r.Parent = le.Uint32(record[28:])
	r.ExecTime = time.Duration(le.Uint32(record[12:])) * time.Microsecond
	copy(r.Origin[:], record[32:])
	r.Trace = parseTrace(body[:4*words], spare)
	body = body[4*words:]
	r.Name, r.Input = string(body[:name]), slices.Clone(body[name:name+input])
	return nil
}

// parseTrace takes four words at a time, because a large program's traces are most of
// what the ring carries.
func parseTrace(data []byte, spare Trace) Trace {
	words := len(data) / 4
	if cap(spare) < max(words, 1) {
		spare = make(Trace, words)
	}
	trace := spare[:words]
	rest := trace
	for ; len(rest) >= 4 && len(data) >= 16; rest, data = rest[4:], data[16:] {
		rest[0], rest[1] = le.Uint32(data), le.Uint32(data[4:])
		rest[2], rest[3] = le.Uint32(data[8:]), le.Uint32(data[12:])
	}
	for i := range rest {
		rest[i] = le.Uint32(data[4*i:])
	}
	return trace
}

// AppendInput appends one input to the file that an "inputs" message carries.
func AppendInput(file, input []byte) []byte {
	return append(le.AppendUint32(file, uint32(len(input))), input...)
}

// ParseInputs splits the file that an "inputs" message carries. The inputs alias it.
func ParseInputs(file []byte) ([][]byte, error) {
	var inputs [][]byte
	for len(file) > 0 {
		if len(file) < 4 || int(le.Uint32(file)) > len(file)-4 {
			return nil, fmt.Errorf("%w: offered input %d is cut short", ErrMalformed, len(inputs))
		}
		end := 4 + int(le.Uint32(file))
		inputs, file = append(inputs, file[4:end:end]), file[end:]
	}
	return inputs, nil
}

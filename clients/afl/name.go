package afl

import (
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Name is what a saved input's file name says about it, as in
// "id:000007,sig:11,src:000002+000005,time:8110,execs:20417,op:splice,rep:4".
// A name by hash, or any other name, says nothing: its ID is -1 and the rest is zero.
type Name struct {
	ID      int
	Signal  syscall.Signal // what ended a crash
	Parents []int          // ids in the queue, as it was numbered then; Peer's queue if that is set
	Peer    string         // the fuzzer from which it was imported
	// Time is how long the fuzzer had run, over all its resumes. Timed says that the name tells.
	Time      time.Duration
	Timed     bool
	Execs     int64
	Operation string
	NewEdge   bool   // it took an edge that none before it took
	Original  string // the file name of a seed
}

// ParseName reads a file's base name.
func ParseName(file string) Name {
	name := Name{ID: -1}
	separator := ":"
	if strings.HasPrefix(file, "id_") {
		separator = "_"
	}
	if !strings.HasPrefix(file, "id"+separator) {
		return name
	}
	// A seed's own name comes last, and may hold anything.
	file, name.Original, _ = strings.Cut(file, ",orig"+separator)
	for field := range strings.SplitSeq(file, ",") {
		key, value, _ := strings.Cut(field, separator)
		name.set(key, value)
	}
	if name.ID < 0 {
		return Name{ID: -1}
	}
	return name
}

func (n *Name) set(key, value string) {
	number, isNumber := leadingNumber(value)
	switch {
	case key == "id" && isNumber:
		n.ID = number
	case key == "sig":
		n.Signal = syscall.Signal(number)
	case key == "time" && isNumber:
		n.Time = time.Duration(number) * time.Millisecond
		n.Timed = true
	case key == "execs":
		n.Execs = int64(number)
	case key == "sync":
		n.Peer = value
	case key == "op":
		n.Operation = value
	case strings.HasPrefix(key, "+cov"):
		n.NewEdge = true
	case key == "src":
		for text := range strings.SplitSeq(value, "+") {
			if parent, isNumber := leadingNumber(text); isNumber {
				n.Parents = append(n.Parents, parent)
			}
		}
	}
}

// leadingNumber allows for the extension that afl-fuzz -e puts after the last field,
// and for the signal in "id_000003_06".
func leadingNumber(text string) (int, bool) {
	digits := text
	if end := strings.IndexAny(text, "._"); end >= 0 {
		digits = text[:end]
	}
	number, err := strconv.ParseUint(digits, 10, 63)
	if err != nil {
		return 0, false
	}
	return int(number), true
}

// NumberedName returns the name of a saved input, cut to what a file system takes. The details
// are fields such as "sig:11,src:000002".
func NumberedName(id int, details string) string {
	const maxName = 255
	name := fmt.Sprintf("id:%06d,%s", id, details)
	return name[:min(len(name), maxName)]
}

// HashName returns the name that libFuzzer gives an input, as AFL++ does under AFL_SHA1_FILENAMES.
func HashName(input []byte) string {
	digest := sha1.Sum(input)
	return hex.EncodeToString(digest[:])
}

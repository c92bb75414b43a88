package cli

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
)

// Jobs is a flag value that counts what runs at once. It is 0 for "all": one for each core.
type Jobs int

const maxJobs = 1024

// String returns the number.
func (j Jobs) String() string { return strconv.Itoa(int(j)) }

// Set reads the flag's value.
func (j *Jobs) Set(text string) error {
	if text == "all" {
		*j = 0
		return nil
	}
	count, err := strconv.Atoi(text)
	if err != nil || count < 0 || count > maxJobs {
		return fmt.Errorf("use 1 to %d, or all", maxJobs)
	}
	*j = Jobs(count)
	return nil
}

// Type names the flag's value in help texts.
func (*Jobs) Type() string { return "N" }

// Size is a flag value in bytes, such as 512MiB.
type Size int64

// String returns the size in a form that Set reads back exactly.
func (s Size) String() string {
	rounded := humanize.IBytes(uint64(s))
	if bytes, err := humanize.ParseBytes(rounded); err == nil && bytes == uint64(s) {
		return rounded
	}
	return strconv.FormatInt(int64(s), 10)
}

// Set reads the flag's value.
func (s *Size) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes > math.MaxInt64 {
		return fmt.Errorf("%q is not a size; try 0, 512MiB or 2GiB", text)
	}
	*s = Size(bytes)
	return nil
}

// Type names the flag's value in help texts.
func (*Size) Type() string { return "SIZE" }

// sourceLine is the value of --line.
type sourceLine struct {
	file   string
	number int
}

func (l *sourceLine) String() string { return "" }

func (*sourceLine) Type() string { return "FILE:N" }

func (l *sourceLine) Set(text string) (err error) {
	colon := strings.LastIndexByte(text, ':')
	if l.number, err = strconv.Atoi(text[colon+1:]); err != nil || colon < 1 || l.number < 1 {
		return errors.New("give a file and the number of a line, as in parser.c:212")
	}
	l.file = text[:colon]
	return nil
}

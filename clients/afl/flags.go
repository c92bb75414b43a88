package afl

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// NoTimeout is what "-t none" stands for: a timeout that no run reaches.
const NoTimeout = 100 * 365 * 24 * time.Hour

const none = "none"

// Timeout is a flag value in milliseconds, or "none".
type Timeout time.Duration

// String returns the timeout as Set reads it.
func (t Timeout) String() string {
	if time.Duration(t) == NoTimeout {
		return none
	}
	return strconv.FormatInt(time.Duration(t).Milliseconds(), 10)
}

// Set reads the flag's value. As for afl-fuzz, the number is decimal even with a leading zero,
// and a plus sign may follow it.
func (t *Timeout) Set(text string) error {
	if text == none {
		*t = Timeout(NoTimeout)
		return nil
	}
	millis, err := strconv.ParseUint(strings.TrimSuffix(text, "+"), 10, 31)
	if err != nil || millis == 0 {
		return fmt.Errorf("it must be at least 1 ms, as a whole number with no unit, or %s", none)
	}
	*t = Timeout(time.Duration(millis) * time.Millisecond)
	return nil
}

// Type names the flag's value in help texts.
func (*Timeout) Type() string { return "MS" }

// Megabytes is a flag value that holds bytes. It is written in MiB, or with one of
// the suffixes k, M, G and T, or as "none" for 0.
type Megabytes int64

// String returns the size as Set reads it.
func (m Megabytes) String() string {
	if m == 0 {
		return none
	}
	return strconv.FormatInt(int64(m>>10), 10) + "k"
}

// Set reads the flag's value.
func (m *Megabytes) Set(text string) error {
	if text == none {
		*m = 0
		return nil
	}
	digits := strings.TrimRight(text, "kMGT")
	shift, known := map[string]int{"k": 10, "": 20, "M": 20, "G": 30, "T": 40}[text[len(digits):]]
	count, err := strconv.ParseInt(digits, 10, 64)
	if !known || err != nil || count < 0 || count > math.MaxInt64>>(shift+1) {
		return fmt.Errorf("it must be a number of megabytes such as 200, a size such as 2G, or %s", none)
	}
	*m = Megabytes(count << shift)
	return nil
}

// Type names the flag's value in help texts.
func (*Megabytes) Type() string { return "MB" }

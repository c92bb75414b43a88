package cli

import (
	"fmt"
	"strconv"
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

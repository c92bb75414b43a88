package afl

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestValuesInAFLsSpelling(t *testing.T) {
	for _, c := range []struct {
		value   pflag.Value
		good    map[string]string
		refused string
	}{
		{
			new(Timeout),
			map[string]string{"50": "50", "0100": "100", "1000+": "1000", "none": "none"},
			"0 0x10 -1 5s 1.5 4294967296",
		},
		{
			new(Megabytes),
			map[string]string{"200": "204800k", "2G": "2097152k", "64k": "64k", "0": "none", "none": "none"},
			"-1 G 2GB 2GG 9999999T",
		},
	} {
		for text, want := range c.good {
			if err := c.value.Set(text); err != nil || c.value.String() != want {
				t.Errorf("%T reads %s as %s: %v", c.value, text, c.value, err)
			}
		}
		for _, text := range append(strings.Fields(c.refused), "") {
			if c.value.Set(text) == nil {
				t.Errorf("%T takes %q", c.value, text)
			}
		}
	}
}

package sanitizer

import (
	"testing"

	"github.com/dsssched/dsssched/clients/afl"
)

func TestRustPrintsNoBacktraceWhileFuzzing(t *testing.T) {
	users := afl.Environment{"RUST_BACKTRACE=full"}
	options := Read(nil, "", users)
	if got := append(users, options.ForFuzzing()...).Get("RUST_BACKTRACE"); got != "0" {
		t.Errorf("RUST_BACKTRACE is %q", got)
	}
}

package scripted

import (
	"os/exec"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// Sanitizers are the flags that make any memory error or undefined behaviour fatal.
var Sanitizers = []string{"-g", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"}

// Compile builds a C file of the checkout, which may include the client, and
// allows no warning.
func Compile(t testing.TB, source, output string, flags ...string) string {
	t.Helper()
	testenv.Need(t, "cc")
	cmd := exec.Command("cc", "-std=gnu11", "-Wall", "-Wextra", "-Wshadow", "-Werror",
		"-Iclients/c/src", "-o", output, source)
	cmd.Args = append(cmd.Args, flags...)
	cmd.Dir = testenv.Path()
	if log, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, log)
	}
	return output
}

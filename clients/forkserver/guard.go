package forkserver

import (
	"os/exec"

	"github.com/dsssched/dsssched/clients/internal/guardian"
)

// Guard changes a command that has not been started, such as another fuzzer's, so that
// it leaves no process behind, even if it is killed. Its Process is then a guardian: the
// program's parent, in the same process group. SIGTERM to the guardian ends the program
// within seconds. The exit status is the program's, or 128 plus the signal that ended it.
func Guard(cmd *exec.Cmd) { guardian.Wrap(cmd) }

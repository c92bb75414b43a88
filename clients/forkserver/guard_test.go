package forkserver

import (
	"bufio"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestGuardedProgramLeavesNoHelperAndKeepsItsStatus(t *testing.T) {
	testenv.Need(t, "setsid")
	const helper = "setsid sleep 600 & echo $!; "
	for script, want := range map[string]int{
		helper + "exit 7":        7,
		helper + "kill -KILL $$": 128 + int(syscall.SIGKILL),
		"trap 'exit 5' TERM; " + helper + "kill -TERM $PPID; wait": 5,
	} {
		cmd := exec.Command("sh", "-c", script)
		Guard(cmd)
		printed, err := cmd.StdoutPipe()
		testenv.Must(t, errors.Join(err, cmd.Start()))
		var pid int
		_, err = fmt.Fscan(bufio.NewReader(printed), &pid)
		testenv.Must(t, err)
		if err := cmd.Wait(); cmd.ProcessState.ExitCode() != want {
			t.Errorf("%s: %v, want status %d", script, err, want)
		}
		if syscall.Kill(pid, 0) == nil {
			t.Errorf("%s: the helper lives on", script)
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

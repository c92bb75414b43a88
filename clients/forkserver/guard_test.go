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

func TestGuardianSparesTheGroupThatItWasStartedIn(t *testing.T) {
	bystander := exec.CommandContext(t.Context(), "sleep", "600")
	bystander.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	testenv.Must(t, bystander.Start())

	cmd := exec.Command("sh", "-c", "sleep 600 & exit 7")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: bystander.Process.Pid}
	Guard(cmd)
	if err := cmd.Run(); cmd.ProcessState.ExitCode() != 7 {
		t.Errorf("%v, want status 7", err)
	}
	_ = bystander.Process.Signal(syscall.SIGTERM) // Wait tells if it was dead already
	if err := bystander.Wait(); bystander.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGTERM {
		t.Errorf("another member of the group ended with %v", err)
	}
}

//go:build linux

// Emulate is process 1 of the emulated machines that the script beside it
// boots. It runs each line of /plan, which is "STEP [NAME=VALUE]... PROGRAM
// [ARGUMENT]...", marks where the step's output starts and ends on the console,
// and reboots, which ends the emulation.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

func main() {
	if os.Getpid() != 1 {
		fmt.Fprintln(os.Stderr, "this program runs only inside an emulator; use bench/emulate/run")
		os.Exit(2)
	}
	plan, err := os.ReadFile("/plan")
	if err != nil {
		fmt.Println(err)
	}
	for line := range strings.Lines(string(plan)) {
		words := strings.Fields(line)
		fmt.Println("GUEST-STEP", words[0])
		fmt.Println("GUEST-EXIT", run(words[1:]))
	}
	_ = unix.IoctlSetInt(unix.Stdout, unix.TCSBRK, 1) // waits for the console to drain
	_ = unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART)
}

func run(words []string) (status int) {
	var env []string
	for strings.Contains(words[0], "=") {
		env, words = append(env, words[0]), words[1:]
	}
	cmd := exec.Command(words[0], words[1:]...)
	// A nil Stdin would need /dev/null, which the guest lacks.
	cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		fmt.Println(err)
	}
	return cmd.ProcessState.ExitCode()
}

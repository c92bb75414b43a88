package guardian

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// Package initialisation runs on the main thread, which lives as long as the
// process. That matters, because a parent-death signal follows the starting thread.
func init() {
	if exit, isGuardian := takeOver(os.Args, gainedPrivileges()); isGuardian {
		unix.Exit(exit)
	}
}

// takeOver plays the role that a process's arguments name, if they name one. A guardian runs whatever
// its starter orders, so a process with more privileges than its starter refuses every role.
func takeOver(args []string, privileged bool) (exit int, isGuardian bool) {
	var role func()
	switch {
	case len(args) == 1 && args[0] == processName:
		role = watch
	case len(args) == 2 && args[0] == runnerName:
		role = func() { serveRuns(args[1]) }
	case len(args) >= 2 && args[0] == wrapperName:
		role = func() { exit = runWrapped(args[1:]) }
	default:
		return 0, false
	}
	if privileged {
		fmt.Fprintln(os.Stderr, "a program that is set-user-ID or set-group-ID may not start a target or a fuzzer")
		return exitCannotRun, true
	}
	role()
	return exit, true
}

// gainedPrivileges is true of a set-user-ID program and its like.
func gainedPrivileges() bool {
	const atSecure = 23
	vector, _ := unix.Auxv() // the runtime always has it on Linux
	return slices.Contains(vector, [2]uintptr{atSecure, 1})
}

// becomeSubreaper has the kernel hand this process every orphan among its descendants.
func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

func limitAddressSpace(pid int, size int64) error {
	return unix.Prlimit(pid, unix.RLIMIT_AS, &unix.Rlimit{Cur: uint64(size), Max: uint64(size)}, nil)
}

// forbidCoreDumps keeps a crash from taking so long that it looks like a hang.
// A limit of one byte also stops a dump into a core_pattern pipe, which 0 does
// not. If it cannot be set, the limit is 0 already.
func forbidCoreDumps() {
	_ = unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{Cur: 1, Max: 1})
}

// startSelf starts cmd as a second process of this program, and returns a socket that leads to it.
func startSelf(cmd *exec.Cmd) (*os.File, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	ours, theirs := os.NewFile(uintptr(ends[0]), "guardian"), os.NewFile(uintptr(ends[1]), "caller")
	defer theirs.Close()
	cmd.Path = "/proc/self/exe"
	cmd.ExtraFiles = append([]*os.File{theirs}, cmd.ExtraFiles...)
	// A signal to the caller's whole group must not take the guardian with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, fmt.Errorf("%w; /proc must be mounted, and the limit on processes not reached", err)
	}
	return ours, nil
}

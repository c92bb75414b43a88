package guardian

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// killAll ends the descendants a generation at a time: the children of each one
// that dies become ours. It signals only children that it has not reaped, and their
// groups, so no id can have passed to a stranger.
func (w *watcher) killAll() {
	if w.child != 0 && unix.Kill(-w.child, unix.SIGKILL) == nil {
		w.reap(w.child, 0)
	}
	for w.reapEnded() {
		killed := false
		for _, pid := range children() {
			// The group goes too, or a process that keeps forking could stay ahead of us.
			// Our own is spared, because the caller and its shell's job may be in it.
			if group, err := unix.Getpgid(pid); err == nil && group > 1 && group != unix.Getpgrp() {
				_ = unix.Kill(-group, unix.SIGKILL)
			}
			killed = unix.Kill(pid, unix.SIGKILL) == nil || killed
		}
		if !killed { // what is left runs as another user
			return
		}
		w.reap(-1, 0)
	}
}

// reapEnded collects the children that have ended, and reports whether any is left.
func (w *watcher) reapEnded() bool {
	for {
		if pid := w.reap(-1, unix.WNOHANG); pid <= 0 {
			return pid == 0
		}
	}
}

// reap returns the result of wait4: a process id, 0 if none has ended, or -1 if there is none.
func (w *watcher) reap(which, options int) int {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(which, &status, options|unix.WALL, nil)
		if errors.Is(err, unix.EINTR) {
			continue
		}
		if pid > 0 && pid == w.child {
			w.child = 0
			w.childStatus = status
		}
		return pid
	}
}

// children reads every process's parent, because not every kernel has /proc/self/task/*/children.
func children() (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat") // the process may be gone
		var (
			state  string
			parent int
		)
		afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
		if _, err := fmt.Sscan(string(afterName), &state, &parent); err == nil && parent == os.Getpid() {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killGroupOnExit has the kernel kill a process group if the guardian itself is
// killed, which a parent-death signal does for the server but not for a stopped or
// hung child of it. Closing one end of a pipe sends the I/O signal of the other end
// to its owner; here that signal is SIGKILL and that owner is the group. Both
// ends are armed because either may be closed first.
func killGroupOnExit(group int) error {
	var pipe [2]int
	if err := unix.Pipe2(pipe[:], unix.O_CLOEXEC); err != nil {
		return err
	}
	steps := [][2]int{{unix.F_SETOWN, -group}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}}
	for _, fd := range pipe {
		for _, step := range steps {
			if _, err := unix.FcntlInt(uintptr(fd), step[0], step[1]); err != nil {
				return err
			}
		}
	}
	return nil
}

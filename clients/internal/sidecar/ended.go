package sidecar

import (
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Ended is an error that stands for how the fuzzer ended.
type Ended syscall.WaitStatus

func (Ended) Error() string { return "the fuzzer did not exit with status 0" }

// Mimic dies of the signal that the fuzzer died of, if any, because a shell tells
// that from every exit status. Otherwise it returns the status to exit with.
func (e Ended) Mimic() int {
	status := syscall.WaitStatus(e)
	if !status.Signaled() {
		return status.ExitStatus()
	}
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // our core would mislead, or replace the fuzzer's
	// signal.Reset would leave Go's own handler, which prints a trace for SIGSEGV.
	var defaultAction [4]uint64
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(status.Signal()), uintptr(unsafe.Pointer(&defaultAction)),
		0, 8, 0, 0)
	_ = unix.Kill(os.Getpid(), status.Signal())
	time.Sleep(time.Second)
	return 128 + int(status.Signal())
}

package forkserver

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These system calls of a run bypass Go's scheduler. Told of each one, it would
// wake its monitor thread and pass the goroutine between threads, on the very
// core that the target needs. To the scheduler a raw call looks like
// computation, so each of these is brief or is interrupted by preemption.

func outcome(n, _ uintptr, errno syscall.Errno) (int, error) {
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}

func read(fd int, p []byte) (int, error) {
	return outcome(unix.RawSyscall(unix.SYS_READ, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p))))
}

func write(fd int, p []byte) (int, error) {
	return outcome(unix.RawSyscall(unix.SYS_WRITE, uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p))))
}

func writeAt(fd int, p []byte, offset int) (int, error) {
	return outcome(unix.RawSyscall6(unix.SYS_PWRITE64,
		uintptr(fd), uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), uintptr(offset), 0, 0))
}

func seek(fd, whence int) (int, error) {
	return outcome(unix.RawSyscall(unix.SYS_LSEEK, uintptr(fd), 0, uintptr(whence)))
}

func truncate(fd, size int) error {
	_, err := outcome(unix.RawSyscall(unix.SYS_FTRUNCATE, uintptr(fd), uintptr(size), 0))
	return err
}

func create(path *byte) (int, error) {
	const flags = unix.O_WRONLY | unix.O_CREAT | unix.O_CLOEXEC | unix.O_NOFOLLOW
	cwd := unix.AT_FDCWD
	return outcome(unix.RawSyscall6(unix.SYS_OPENAT, uintptr(cwd), uintptr(unsafe.Pointer(path)), flags, 0o600, 0, 0))
}

// holdUntilReadable waits for fd, for at most limit, without giving up the
// goroutine's processor. A request to preempt the goroutine ends it early.
func holdUntilReadable(fd int, limit time.Duration) bool {
	poll, timeout := unix.PollFd{Fd: int32(fd), Events: unix.POLLIN}, unix.NsecToTimespec(int64(limit))
	n, _, _ := unix.RawSyscall6(unix.SYS_PPOLL,
		uintptr(unsafe.Pointer(&poll)), 1, uintptr(unsafe.Pointer(&timeout)), 0, 0, 0)
	return n == 1
}

// awaitReadable is the same wait made in the ordinary way. A signal ends it early.
func awaitReadable(fd int, limit time.Duration) bool {
	timeout := unix.NsecToTimespec(int64(limit))
	n, _ := unix.Ppoll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, &timeout, nil)
	return n == 1
}

package guardian

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// wrapperName is the first argument of a guardian whose other arguments are a command.
const wrapperName = "fuzzer-guardian"

const (
	// grace is how long a wrapped program has to end by itself, once it is asked to.
	grace = 8 * time.Second
	// exitCannotRun and exitSignaled are a shell's statuses for the same events.
	exitCannotRun = 126
	exitSignaled  = 128
)

// Wrap makes cmd start a guardian, which runs the program with its own environment
// and standard descriptors.
func Wrap(cmd *exec.Cmd) {
	cmd.Args = append([]string{wrapperName, cmd.Path}, cmd.Args[1:]...)
	cmd.Path = "/proc/self/exe"
}

// runWrapped is the guardian of a fuzzer. It returns the status that a shell would give.
func runWrapped(command []string) (exit int) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	began := time.Now()
	var w watcher
	err := becomeSubreaper()
	if err == nil {
		w.child, err = syscall.ForkExec(command[0], command, &syscall.ProcAttr{
			Env:   os.Environ(),
			Files: []uintptr{0, 1, 2},
			Sys:   &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM},
		})
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "cannot run %s: %v\n", command[0], err)
		return exitCannotRun
	}
	program := w.child
	w.awaitChild(signals)
	w.killAll()
	removeSegments(program, began)
	if w.childStatus.Signaled() {
		return exitSignaled + int(w.childStatus.Signal())
	}
	return w.childStatus.ExitStatus()
}

// awaitChild returns when the child has ended, or has used up its grace. The child is
// asked only once, since afl-fuzz skips its last save at a second signal.
func (w *watcher) awaitChild(signals <-chan os.Signal) {
	var overdue <-chan time.Time
	for w.child != 0 {
		select {
		case <-overdue:
			return
		case received := <-signals:
			if received != unix.SIGCHLD && overdue == nil {
				_ = unix.Kill(w.child, unix.SIGTERM)
				_ = unix.Kill(w.child, unix.SIGCONT)
				overdue = time.After(grace)
			}
			w.reapEnded()
		}
	}
}

// removeSegments frees the shared memory that a killed afl-fuzz leaves to the kernel for
// good. The time keeps it off the segments of an earlier process that had the same id.
func removeSegments(creator int, since time.Time) {
	const idColumn, creatorColumn = 1, 4
	table, _ := os.ReadFile("/proc/sysvipc/shm") // a kernel without the file has no segments
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) <= creatorColumn || fields[creatorColumn] != strconv.Itoa(creator) {
			continue
		}
		id, err := strconv.Atoi(fields[idColumn])
		var segment unix.SysvShmDesc
		if err == nil {
			_, err = unix.SysvShmCtl(id, unix.IPC_STAT, &segment)
		}
		created := time.Unix(int64(segment.Ctime), 0) //nolint:unconvert // 32 bits on some machines
		// The kernel's clock for this may be a tick behind ours.
		if err == nil && segment.Nattch == 0 && created.After(since.Add(-2*time.Second)) {
			_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
		}
	}
}

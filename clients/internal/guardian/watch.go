package guardian

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// The descriptors at which AFL's runtime looks for the fuzzer.
const (
	aflControlFD = 198
	aflStatusFD  = 199
)

// A watcher is the state of a guardian process.
type watcher struct {
	orders
	control, status *os.File
	child           int // the fork server, or the current run; 0 once it is reaped
	childStatus     syscall.WaitStatus
}

// watch is the guardian of a fork server. It returns once the caller has ended it, or has died.
func watch() {
	for _, fd := range []int{callerFD, controlFD, statusFD} {
		unix.CloseOnExec(fd)
	}
	caller := os.NewFile(callerFD, "caller")
	w := watcher{control: os.NewFile(controlFD, "control"), status: os.NewFile(statusFD, "status")}
	if json.NewDecoder(caller).Decode(&w.orders) != nil {
		return
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGCHLD, unix.SIGTERM, unix.SIGINT, unix.SIGHUP)
	// If a report cannot be written the caller is dead, which the next read shows.
	reports := json.NewEncoder(caller)
	started := w.begin()
	_ = reports.Encode(started)

	callerDied := make(chan bool, 1)
	go func() {
		_, err := caller.Read(make([]byte, 1))
		callerDied <- err != nil
	}()
	died := w.serve(signals, callerDied)
	w.killAll()
	if died && w.Litter != "" {
		_ = os.RemoveAll(w.Litter)
	}
	_ = reports.Encode(report{Status: w.childStatus})
}

func (w *watcher) begin() report {
	err := becomeSubreaper()
	if !w.AllowCores {
		forbidCoreDumps()
	}
	started := report{PID: os.Getpid()}
	switch {
	case err != nil:
	case w.ExecEachRun:
		w.say(0) // the handshake of a fork server with no options
	default:
		err = w.startForkServer()
		started.PID = w.child
	}
	errors.As(err, &started.Errno)
	return started
}

func (w *watcher) startForkServer() error {
	// Once the server holds the only copies, its death closes the pipes.
	defer w.control.Close()
	defer w.status.Close()
	const closed = ^uintptr(0)
	files := slices.Repeat([]uintptr{closed}, aflStatusFD+1)
	files[aflControlFD] = controlFD
	files[aflStatusFD] = statusFD
	if err := w.startChild(files); err != nil {
		return err
	}
	return killGroupOnExit(w.child)
}

// startChild fills in the first three of files.
func (w *watcher) startChild(files []uintptr) (err error) {
	copy(files, []uintptr{0, 1, 2})
	w.child, err = syscall.ForkExec(string(w.Path), convert[string](w.Args), &syscall.ProcAttr{
		Env:   convert[string](w.Env),
		Files: files,
		Sys:   &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL},
	})
	return err
}

// serve reaps orphans, and answers requests to run, until it is time to end.
func (w *watcher) serve(signals <-chan os.Signal, callerDied <-chan bool) (died bool) {
	requests := make(chan struct{})
	if w.ExecEachRun {
		go func() {
			for word := make([]byte, 4); ; requests <- struct{}{} {
				if _, err := io.ReadFull(w.control, word); err != nil {
					return
				}
			}
		}()
	}
	for {
		select {
		case died := <-callerDied:
			return died
		case <-requests:
			if !w.startRun() {
				return false
			}
		case received := <-signals:
			if received != unix.SIGCHLD {
				return false
			}
			running := w.child != 0
			w.reapEnded()
			if w.ExecEachRun && running && w.child == 0 {
				w.say(uint32(w.childStatus))
			}
		}
	}
}

func (w *watcher) startRun() (started bool) {
	if w.startChild(make([]uintptr, 3)) != nil {
		return false
	}
	if w.MemoryLimit > 0 {
		_ = limitAddressSpace(w.child, w.MemoryLimit) // the run may be over
	}
	w.say(uint32(w.child))
	return true
}

// say sends a word of the fork-server protocol. A caller that is not listening is about to end us.
func (w *watcher) say(word uint32) { _ = binary.Write(w.status, binary.NativeEndian, word) }

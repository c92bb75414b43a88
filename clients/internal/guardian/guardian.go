// Package guardian starts a program so that none of its descendants outlives the
// caller, whether they leave their session, or the caller is killed, or both.
//
// A guardian is a second process of the caller's own executable, which this
// package's init function takes over before main. It is the program's parent and a
// subreaper, so the kernel hands it every orphan. It kills them all when the
// caller says so, or when the socket between the two closes.
//
// There are three roles. [Start] guards a fork server (watch.go), [StartRunner] one fresh
// process after another (runner.go), and [Wrap] a fuzzer (wrap.go).
package guardian

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

// processName is the guardian's only argument, by which it knows what it is.
const processName = "forkserver-guardian"

// The descriptors that a guardian is started with, after the standard three.
const (
	callerFD = iota + 3
	controlFD
	statusFD
)

// A Job is a program that speaks AFL's fork-server protocol.
type Job struct {
	Path      string
	Args, Env []string
	// Stdin and Output may be nil, for /dev/null.
	Stdin, Output *os.File
	// Control and Status become the program's descriptors 198 and 199.
	Control, Status *os.File
	Settings
}

// Settings are the parts of a Job that reach the guardian as they are.
type Settings struct {
	// ExecEachRun makes the guardian the fork server: it starts the program anew for each run.
	ExecEachRun bool
	// MemoryLimit bounds the address space of each such run, if it is positive.
	MemoryLimit int64
	AllowCores  bool
	// Litter is a folder to remove if the caller dies.
	Litter string
}

// orders is the caller's first message. Its text is in bytes because JSON strings must be UTF-8.
type orders struct {
	Path      []byte
	Args, Env [][]byte
	Settings
}

// A report is the guardian's message after the start, and again before it exits.
type report struct {
	PID    int
	Errno  syscall.Errno
	Status syscall.WaitStatus
}

// A Guardian is the caller's handle on a running Job.
type Guardian struct {
	// PID is the fork server's process id.
	PID int

	cmd     *exec.Cmd
	socket  *os.File
	reports *json.Decoder
	end     func() syscall.WaitStatus
}

// Start starts a guardian, which starts the job. The caller must End the result.
func Start(job Job) (*Guardian, error) {
	g := &Guardian{cmd: &exec.Cmd{Args: []string{processName}, ExtraFiles: []*os.File{job.Control, job.Status}}}
	g.end = sync.OnceValue(g.finish)
	if job.Stdin != nil {
		g.cmd.Stdin = job.Stdin
	}
	if job.Output != nil {
		g.cmd.Stdout = job.Output
		g.cmd.Stderr = job.Output
	}
	socket, err := startSelf(g.cmd)
	if err != nil {
		return nil, err
	}
	g.socket = socket
	g.reports = json.NewDecoder(socket)
	if err := g.instruct(job); err != nil {
		g.End()
		return nil, err
	}
	return g, nil
}

func (g *Guardian) instruct(job Job) error {
	message, err := json.Marshal(orders{
		Path:     []byte(job.Path),
		Args:     convert[[]byte](job.Args),
		Env:      convert[[]byte](job.Env),
		Settings: job.Settings,
	})
	if err != nil {
		return err
	}
	var started report
	_, err = g.socket.Write(message)
	if err == nil {
		err = g.reports.Decode(&started)
	}
	switch {
	case errors.Is(err, io.EOF):
		return errors.New("the process that should watch over it ended at once; " +
			"the machine may be out of memory or threads, or this program is set-user-ID")
	case err != nil:
		return err
	case started.Errno != 0:
		return &os.PathError{Op: "exec", Path: job.Path, Err: started.Errno}
	}
	g.PID = started.PID
	return nil
}

// End kills every process of the job, waits until all are gone, and returns the fork
// server's wait status. It may be called from any goroutine, and more than once.
func (g *Guardian) End() syscall.WaitStatus { return g.end() }

func (g *Guardian) finish() syscall.WaitStatus {
	// A guardian that was killed has taken the fork server's group with it.
	last := report{Status: syscall.WaitStatus(syscall.SIGKILL)}
	if _, err := g.socket.Write([]byte{'.'}); err == nil {
		_ = g.reports.Decode(&last)
	}
	g.socket.Close()
	_ = g.cmd.Wait()
	return last.Status
}

func convert[To, From string | []byte](texts []From) []To {
	converted := make([]To, len(texts))
	for i, text := range texts {
		converted[i] = To(text)
	}
	return converted
}

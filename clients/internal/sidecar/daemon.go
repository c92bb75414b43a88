package sidecar

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dsssched/dsssched/shmproto/places"
)

// Daemon describes the daemon that some fuzzers need.
type Daemon struct {
	// Socket and State are the values of those flags, or "" for their defaults.
	Socket, State string
	// Flags are the other flags of serve that the user gave, each as --name=value.
	Flags []string
	// CheckFlags finds mistakes in those without a daemon, for one that can only start later.
	CheckFlags func() error
	// Output is the absolute path of the fuzzers' output folder, or "".
	Output string
	// Fresh says that the fuzzers replace every queue in Output, so that the seeds stored
	// there describe inputs that will no longer exist.
	Fresh bool
}

// ExitContested is the exit status of a daemon whose socket or state another holds.
// That one may be about to listen, or about to leave.
const ExitContested = 75 // EX_TEMPFAIL

var (
	errContested = errors.New("cannot start the daemon")
	errDied      = errors.New("the daemon died")
)

// resolved returns d with an absolute Socket, and a State that is absolute or "" for none.
func (d Daemon) resolved() (_ Daemon, err error) {
	d.Fresh = d.Fresh && d.State == "" // a folder that the user named may serve other campaigns
	if d.State != "" {
		d.State, err = places.StateFolder(d.State, "")
	} else if d.Output != "" {
		d.State = filepath.Join(d.Output, places.StateInOutput)
	}
	if err != nil {
		return d, err
	}
	d.Socket, err = places.NamedSocket(d.Socket)
	if d.Socket == "" && err == nil {
		d.Socket, err = places.RunSocket(cmp.Or(d.State, d.Output, strconv.Itoa(os.Getpid())))
	}
	return d, err
}

// Failure is what `serve --sidecar` writes to standard output when it ends with an error.
type Failure struct {
	Error string `json:"error"`
}

// daemonProcess is a `dsssched serve` that this process started.
type daemonProcess struct {
	*Process
	failure bytes.Buffer // its standard output
}

func (d Daemon) start() (*daemonProcess, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ours := []string{
		"--socket=" + d.Socket,
		"--state=" + cmp.Or(d.State, places.NoState),
		fmt.Sprint("--fresh=", d.Fresh),
		"--sidecar",
	}
	cmd := exec.Command(self, slices.Concat([]string{"serve"}, d.Flags, ours)...)
	log := &Log{}
	if d.State != "" {
		log.Path = filepath.Join(d.State, "daemon.log")
	}
	cmd.Stderr = log
	p := &daemonProcess{}
	cmd.Stdout = &p.failure
	if p.Process, err = Start(cmd); err != nil {
		return nil, err
	}
	return p, nil
}

// outcome returns the error with which the daemon has ended.
func (p *daemonProcess) outcome() error {
	var failure Failure
	switch {
	case p.State().Success():
		return nil
	case json.Unmarshal(p.failure.Bytes(), &failure) != nil:
		return fmt.Errorf("%w: %v", errDied, p.State())
	case p.State().ExitCode() == ExitContested:
		return fmt.Errorf("%w: %s", errContested, failure.Error)
	}
	return errors.New(failure.Error)
}

// Package status is the daemon's account of itself: the document, how to ask a
// daemon for it, and how it reads as text.
package status

import (
	"os"
	"runtime"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Document is the output of `dsssched status --json`. Its keys are a promise.
type Document struct {
	Version string        `json:"version"`
	Kernel  string        `json:"kernel"`
	Policy  string        `json:"policy"`
	Bits    string        `json:"bits"`
	Socket  safetext.Text `json:"socket"`
	State   safetext.Text `json:"state,omitempty"`
	Page    string        `json:"page,omitempty"` // the address of the live page
	Started time.Time     `json:"started"`
	Process
	// Sidecar says that a `run` or a `fuzz` started the daemon, which ends with that command.
	Sidecar bool `json:"sidecar,omitempty"`

	Warnings     []safetext.Text `json:"warnings"`
	WarningCodes []string        `json:"warning_codes"` // one for each of Warnings
	Campaigns    []Campaign      `json:"campaigns"`
	Groups       []Group         `json:"groups"`
	Cluster      *Cluster        `json:"cluster,omitempty"`
}

// Warn adds a warning. Its code names its kind for programs.
func (d *Document) Warn(code, text string) {
	d.Warnings = append(d.Warnings, safetext.Text(text))
	d.WarningCodes = append(d.WarningCodes, code)
}

// Process is what the daemon costs.
type Process struct {
	PID         int     `json:"pid"`
	CPUSeconds  float64 `json:"cpu_seconds"`
	MemoryBytes int64   `json:"memory_bytes"` // resident, without the state file's cached pages
	Descriptors int     `json:"descriptors"`
	Goroutines  int     `json:"goroutines"`
}

// ThisProcess measures the calling process. What cannot be read stays 0.
func ThisProcess() Process {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_SELF, &usage)
	p := Process{
		PID: os.Getpid(), CPUSeconds: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(),
		Goroutines: runtime.NumGoroutine(),
	}
	if self, err := procfs.Self(); err == nil {
		memory, _ := self.NewStatus()
		p.MemoryBytes = int64(memory.RssAnon + memory.RssShmem)
		p.Descriptors, _ = self.FileDescriptorsLen()
	}
	return p
}

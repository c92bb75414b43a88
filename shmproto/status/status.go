// Package status is the daemon's account of itself: the document, how to ask a
// daemon for it, and how it reads as text.
package status

import (
	"bytes"
	"os"
	"runtime"
	"strconv"
	"time"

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
	Warnings  []safetext.Text `json:"warnings"`
	Campaigns []Campaign      `json:"campaigns"`
	Groups    []Group         `json:"groups"`
	Cluster   *Cluster        `json:"cluster,omitempty"`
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
	descriptors, _ := os.ReadDir("/proc/self/fd")
	p := Process{
		PID: os.Getpid(), CPUSeconds: time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds(),
		Descriptors: len(descriptors), Goroutines: runtime.NumGoroutine(),
	}
	text, _ := os.ReadFile("/proc/self/status")
	for line := range bytes.Lines(text) {
		if fields := bytes.Fields(line); len(fields) == 3 && (string(fields[0]) == "RssAnon:" || string(fields[0]) == "RssShmem:") {
			kibibytes, _ := strconv.ParseInt(string(fields[1]), 10, 64)
			p.MemoryBytes += kibibytes << 10
		}
	}
	return p
}

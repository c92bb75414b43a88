package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/fuzzer"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

const (
	eraseLine   = "\r\x1b[K"
	logInterval = 10 * time.Second
)

// A console shows notices and the status: on a terminal as one line that is
// redrawn, and elsewhere as a line every ten seconds.
type console struct {
	out     io.Writer
	width   func() int // nil if out is not a terminal
	drawn   bool
	nextLog time.Duration
}

func newConsole(out *os.File) *console {
	c := &console{out: out}
	if fd := int(out.Fd()); term.IsTerminal(fd) && os.Getenv("TERM") != "dumb" && !afl.IsOn("AFL_NO_UI") {
		c.width = func() int {
			width, _, _ := term.GetSize(fd)
			return width
		}
	}
	return c
}

func (c *console) notice(message string) {
	if c.drawn {
		fmt.Fprint(c.out, eraseLine)
		c.drawn = false
	}
	fmt.Fprintln(c.out, "dssfuzz:", safetext.Message(message)) // messages quote file names
}

func (c *console) warn(message string) { c.notice("warning: " + message) }

func (c *console) progress(stats fuzzer.Stats) {
	line := status(stats, stats.ExecsPerSecond)
	if c.width != nil {
		if width := c.width(); width > 1 {
			line = line[:min(len(line), width-1)]
		}
		fmt.Fprint(c.out, eraseLine, line)
		c.drawn = true
	} else if stats.Elapsed >= c.nextLog {
		c.notice(line)
		c.nextLog = stats.Elapsed.Truncate(logInterval) + logInterval
	}
}

func (c *console) summary(stats fuzzer.Stats) {
	if stats.Queue == 0 {
		c.notice("stopped before fuzzing began")
		return
	}
	c.notice("stopped after " + status(stats, float64(stats.Execs)/stats.Elapsed.Seconds()))
}

// status puts first what must survive a narrow terminal.
func status(s fuzzer.Stats, speed float64) string {
	line := fmt.Sprintf("%v  %s/s  edges %d  queue %d  crashes %d  hangs %d",
		s.Elapsed.Round(time.Second), humanize.Comma(int64(speed)), s.Edges, s.Queue, s.Crashes, s.Hangs)
	if s.Daemon.Attached {
		line += fmt.Sprintf("  picks %d", s.Daemon.Picks)
	} else {
		line += "  no daemon"
	}
	line += "  execs " + humanize.Comma(s.Execs)
	if s.UnstableEdges > 0 {
		line += fmt.Sprintf("  unstable %d", s.UnstableEdges)
	}
	return line
}

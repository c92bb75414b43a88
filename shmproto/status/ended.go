package status

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// HasEnded is also true of a run that was killed.
func (s *Summary) HasEnded() bool {
	return s.State != Running || s.PID <= 0 || errors.Is(unix.Kill(s.PID, 0), unix.ESRCH)
}

// Verdict says how far the run has come.
func (s *Summary) Verdict() Verdict {
	switch {
	case s.State == Finished:
		return Verdict{"finished", Good}
	case s.State == Failed:
		return Verdict{"FAILED", Bad}
	case s.HasEnded():
		return Verdict{"KILLED before it finished", Bad}
	}
	return Verdict{"running", Quiet}
}

// String reads like "3 crashes and 1 hang", and is "" if nothing is unchecked.
func (u Unchecked) String() string {
	var parts []string
	for i, count := range []int{u.Crashes, u.Hangs, u.Inputs} {
		if count > 0 {
			parts = append(parts, counted(count, []string{"crash", "hang", "input"}[i]))
		}
	}
	return someOf(append(parts, u.Steps...))
}

// TextFor describes the run in Width columns.
func (s *Summary) TextFor(screen Screen, now time.Time) string {
	out := sheet{now: now, colour: screen.Colour}
	out.heading("", safetext.Command(s.target()...), "", s.Verdict())
	if s.Error != "" {
		out.write(Bad, "  ERROR: ", s.Error)
	}
	out.fact("when", "started %s, last heard of %s", Ago(s.Started, now), Ago(s.Updated, now))
	out.fact("fuzzed", "%s with %s of %s", Brief(s.Fuzzed()), counted(len(s.Fuzzers), "instance"), s.Fuzzer)
	out.fact("speed", "%s executions a second, %s in all",
		Compact(float64(s.Execs)/max(s.FuzzedSeconds, 1)), Compact(float64(s.Execs)))
	out.fact("edges", "%d; last new edge %s", s.Edges, Ago(s.LastEdge, now))
	out.fact("bugs", "%s", s.Bugs)
	if unchecked := s.Unchecked.String(); unchecked != "" {
		out.write(Warn, "  UNCHECKED: ", unchecked)
	}
	out.fact("corpus", "%s", safetext.Terminal(s.Corpus))
	for _, b := range s.Builds {
		out.fact("build", "%.12s, %s", b.ID, fmt.Sprint(b.Role, ": ", safetext.Command(b.Command...)))
	}
	if s.Targets != "" {
		room := len(s.Harnesses)
		if screen.Rows > 0 {
			room = max(screen.Rows-len(out.lines)-1, 1)
		}
		out.blank()
		out.lines = append(out.lines, HarnessTable(s.Harnesses, room, now)...)
	}
	return strings.Join(out.lines[1:], "\n") + "\n"
}

// target is the plain build's command, or the folder of the harnesses.
func (s *Summary) target() []string {
	if s.Targets != "" {
		return []string{s.Targets}
	}
	return s.Builds[0].Command
}

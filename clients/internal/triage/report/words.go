package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

const severityCaveat = "Severity is a guide to what to fix first. It does not say what can be exploited."

// A quoter makes outside text safe in one kind of report.
type quoter func(string) string

func counted(n int, noun string) string { return english.Plural(n, noun, "") }

func prefixed(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}

func summary(r *triage.Report) string {
	crashes, fresh := 0, 0
	for _, b := range r.Bugs {
		crashes += len(b.Inputs)
		if b.New {
			fresh++
		}
	}
	parts := []string{fmt.Sprintf("%s from %s", counted(len(r.Bugs), "bug"), counted(crashes, "crashing file"))}
	if r.Compared {
		parts = append(parts, fmt.Sprintf("%d new, %d fixed", fresh, len(r.Fixed)))
	}
	if len(r.Unchecked) > 0 {
		parts = append(parts, fmt.Sprintf("%d unchecked", len(r.Unchecked)))
	}
	parts = append(parts, fmt.Sprintf("%d not reproduced", len(r.NotReproduced)), counted(len(r.Hangs), "hang"))
	return counted(r.Replayed, "file") + " replayed: " + strings.Join(parts, ", ")
}

// state is empty if there was nothing to compare with.
func state(r *triage.Report, b *triage.Bug) string {
	switch {
	case !r.Compared:
		return ""
	case b.New:
		return "new"
	}
	return "known"
}

func outcome(file triage.File) string {
	return fmt.Sprintf("%s; %s", counted(file.Tries, "try"), file.Outcome)
}

func sighting(first *triage.Sighting, quote quoter) string {
	text := first.Time.Format(time.DateTime) + " UTC"
	if first.Fuzzer != "" {
		text += " by " + quote(first.Fuzzer)
	}
	return text + ", as " + quote(first.Input)
}

func sizes(b *triage.Bug) string {
	text := counted(b.Size, "byte")
	if b.Size < b.InputSize {
		text += fmt.Sprintf(", shrunk from %d", b.InputSize)
	}
	if b.Flaky {
		text += "; some inputs crash only now and then"
	}
	return text
}

func nearest(n *triage.Nearest, quote quoter) string {
	return fmt.Sprintf("%s, at distance %d", quote(string(n.Name.Name)), n.Distance)
}

func split(s *triage.Split, quote quoter) string {
	one, other := s.Clusters[0], s.Clusters[1]
	return fmt.Sprintf("This group may hold two bugs: %d of the sampled inputs, such as %s, are %d edges away from the other %d, such as %s.",
		one.Inputs, quote(one.Example), s.Distance, other.Inputs, quote(other.Example))
}

// stackLines returns lines that are safe to print.
func stackLines(frames []stack.Frame, most int) (lines []string) {
	for _, frame := range frames[:min(len(frames), most)] {
		line := orDash(frame.Name()) + prefixed("  ", frame.File)
		if frame.Line > 0 {
			line += fmt.Sprintf(":%d", frame.Line)
		}
		lines = append(lines, safetext.Line(line))
	}
	if len(frames) > most {
		lines = append(lines, "and "+counted(len(frames)-most, "more frame"))
	}
	return lines
}

func differenceLines(n *triage.Nearest, most int) (lines []string) {
	shown := n.Differences[:min(len(n.Differences), most)]
	for _, d := range shown {
		lines = append(lines, fmt.Sprintf("at byte %d the crash has %s in place of %s", d.Crash.Offset, spanBytes(d.Crash), spanBytes(d.Nearest)))
	}
	if n.Changes > len(shown) {
		lines = append(lines, "and "+counted(n.Changes-len(shown), "more difference"))
	}
	return lines
}

func spanBytes(s triage.Span) string {
	const mostBytes = 8
	switch {
	case s.Length == 0:
		return "nothing"
	case s.Length > mostBytes:
		return fmt.Sprintf("%s... (%d bytes)", s.Hex[:2*mostBytes], s.Length)
	}
	return s.Hex
}

package triage

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Findings is the error of a run that cannot be called clean.
type Findings struct {
	Bugs         int // that are new
	Unreproduced int // crashes that a fuzzer has saved, and that are not known
	Unchecked    int // crashes, hangs and earlier bugs that are not known
	NothingRead  bool
	// LeaksUnchecked is as in a Report.
	LeaksUnchecked bool
}

// ExitFindings is the exit status for Findings.
const ExitFindings = 3

func (f Findings) Error() string {
	var parts []string
	add := func(n int, one, several string) {
		if n > 0 {
			parts = append(parts, english.Plural(n, one, several))
		}
	}
	add(f.Bugs, "new bug", "")
	add(f.Unreproduced, "saved crash that does not recur", "saved crashes that do not recur")
	add(f.Unchecked, "finding that could not be checked", "findings that could not be checked")
	if f.NothingRead {
		parts = append(parts, "the target has read none of the inputs")
	}
	if f.LeaksUnchecked {
		parts = append(parts, "leaks could not be looked for (allow ptrace, or set ASAN_OPTIONS=detect_leaks=0)")
	}
	return strings.Join(parts, ", ")
}

// Verdict returns Findings, or nil if the report shows nothing but what is known.
func (r *Report) Verdict() error {
	f := Findings{NothingRead: r.NothingRead, LeaksUnchecked: r.LeaksUnchecked}
	count := func(n *int, isNew bool) {
		if isNew {
			*n++
		}
	}
	for _, b := range slices.Concat(r.Bugs, r.Nearby) {
		count(&f.Bugs, b.New)
	}
	for _, file := range r.NotReproduced {
		count(&f.Unreproduced, file.New)
	}
	for _, file := range r.UncheckedFiles {
		count(&f.Unchecked, file.New)
	}
	for _, record := range r.Unchecked {
		count(&f.Unchecked, record.New)
	}
	if f == (Findings{}) {
		return nil
	}
	return f
}

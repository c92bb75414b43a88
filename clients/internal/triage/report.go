package triage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// format numbers the JSON. The first format has no number.
const format = 2

// A Report is the result of a Session, and the JSON that scripts rely on. Its strings come from
// the target and from file names, and may hold anything.
type Report struct {
	Format int    `json:"format"`
	Bugs   []*Bug `json:"bugs"` // the gravest first
	// Nearby holds the bugs that no input shows, but that the search for causes has run into.
	Nearby        []*Bug `json:"nearby_bugs"`
	NotReproduced []File `json:"not_reproduced"`
	Hangs         []File `json:"hangs"` // the files of the bugs of that kind

	Fixed     []Record `json:"fixed"`
	Unchecked []Record `json:"unchecked"` // earlier bugs that were neither seen nor shown to be fixed
	// FixedInputs are the files at hand whose bugs are fixed, so that no later report doubts them.
	FixedInputs []Digest `json:"fixed_inputs,omitempty"`

	// UncheckedFiles have not been put to the target. Queue entries that only wait are just counted.
	UncheckedFiles  []File `json:"unchecked_files"`
	UncheckedInputs int    `json:"unchecked_inputs"`
	// NothingRead is set if the target was given inputs, and read none of them.
	NothingRead bool `json:"nothing_read,omitempty"`
	// LeaksUnchecked is set if a build that looks for leaks could not.
	LeaksUnchecked bool `json:"leaks_unchecked,omitempty"`

	Replayed int      `json:"replayed"` // files
	Compared bool     `json:"compared"` // with known bugs; if not, every bug is new
	Notes    []string `json:"notes"`
	Folder   string   `json:"folder"` // where relative paths start

	SkipFrames []*regexp.Regexp `json:"skip_frames,omitempty"`

	// The caller may add these.
	Campaign *status.Summary   `json:"campaign,omitempty"`
	Coverage *coverage.Summary `json:"coverage,omitempty"`

	// Kept holds the saved crashes that do not recur by themselves. Nothing else could show them.
	Kept map[Digest][]byte `json:"-"`
}

// A File is an input that a report lists by itself.
type File struct {
	safetext.Name        // its path
	SavedAs       Role   `json:"saved_as"`
	Fuzzer        string `json:"fuzzer,omitempty"`
	Tries         int    `json:"tries"`
	Outcome       string `json:"outcome"`
	Digest        Digest `json:"digest,omitzero"`
	// New is set if it may stand for a bug that is not known.
	New  bool   `json:"new"`
	Data []byte `json:"input_base64,omitempty"` // of a saved crash
}

// Report concludes from all that has been added. If ctx ends, it has what was done until then.
func (s *Session) Report(ctx context.Context, budget Budget) (*Report, error) {
	if err := s.replayEarlier(ctx); err != nil && ctx.Err() == nil {
		return nil, err
	}
	s.study(ctx, budget)
	return s.Snapshot(), nil
}

// Snapshot is a report for which nothing more is run.
func (s *Session) Snapshot() *Report {
	s.mu.Lock()
	defer s.mu.Unlock()
	r := &Report{
		Format: format, Bugs: []*Bug{}, Nearby: []*Bug{}, NotReproduced: []File{}, Hangs: []File{},
		Fixed: []Record{}, Unchecked: []Record{}, UncheckedFiles: []File{}, Kept: map[Digest][]byte{},
		NothingRead: s.read.notAll && !s.read.some && !s.anyStop(), Compared: s.Known != nil, Notes: s.Notes.list(),
		SkipFrames: s.SkipFrames, LeaksUnchecked: slices.ContainsFunc(s.builds, (*target.Build).LeakSearchFailed),
	}
	r.Folder, _ = os.Getwd() // without it, paths are tried as they are
	groups := s.groups()
	for _, g := range groups {
		if g.isNearby() {
			r.Nearby = append(r.Nearby, s.describe(g))
		} else {
			r.Bugs = append(r.Bugs, s.describe(g))
		}
	}
	for _, bugs := range [][]*Bug{r.Bugs, r.Nearby} {
		slices.SortStableFunc(bugs, func(a, b *Bug) int {
			return cmp.Or(cmp.Compare(b.Rank, a.Rank), cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line))
		})
	}
	s.listFiles(r, s.listEarlier(r, groups))
	return r
}

func (s *Session) anyStop() bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.sites)), func(at *site) bool { return !at.isLeak() })
}

// listEarlier adds the earlier bugs that are not among today's under their own id, and returns the
// inputs of the fixed ones.
func (s *Session) listEarlier(r *Report, groups []*group) (fixedInputs map[Digest]bool) {
	fixedInputs = map[Digest]bool{}
	listed := map[string]bool{} // both earlier reports may have a bug
	for _, g := range groups {
		listed[g.id] = true
	}
	for _, e := range s.earlier {
		if e.whole != e {
			continue
		}
		record, fixed := s.settleWhole(e, groups)
		switch {
		case e.nearby, len(e.groups) > 0 && (listed[e.ID] || !e.known):
			continue
		case len(e.groups) > 0: // it must stay known for a build that tells the two apart again
			record.Reason = "in this build it is part of bug " + e.groups[0].id
			fixed = false
		case fixed:
			for _, part := range e.parts {
				maps.Copy(fixedInputs, part.owns)
			}
		}
		switch {
		case listed[e.ID]:
		case fixed:
			r.Fixed = append(r.Fixed, record)
		default:
			r.Unchecked = append(r.Unchecked, record)
		}
		listed[e.ID] = true
	}
	return fixedInputs
}

// listFiles adds the files that no bug accounts for.
func (s *Session) listFiles(r *Report, fixedInputs map[Digest]bool) {
	metFixed := map[Digest]bool{}
	for _, f := range slices.SortedFunc(maps.Values(s.files), func(a, b *file) int { return cmp.Compare(a.Path, b.Path) }) {
		v := f.verdict
		listed := File{
			Name: safetext.JSON(f.Path), SavedAs: f.Role, Fuzzer: f.Fuzzer,
			Tries: max(v.tries, 1), Outcome: v.ending, Digest: f.digest,
		}
		if f.done && f.problem == nil {
			r.Replayed++
		}
		switch {
		case !f.done && f.Role == Queue:
			r.UncheckedInputs++
		case !f.done || f.problem != nil:
			listed.Tries, listed.Outcome, listed.New = 0, "there was no time to replay it", f.Role != Queue
			if f.problem != nil {
				listed.Outcome = f.problem.Error()
			}
			r.UncheckedFiles = append(r.UncheckedFiles, listed)
		case slices.ContainsFunc(v.hits, func(h hit) bool { return h.site.key.family == crash.Hang.Family() }):
			listed.Outcome = fmt.Sprintf("ran for more than %v", v.longest.Truncate(f.on.Timeout))
			r.Hangs = append(r.Hangs, listed)
		case v.recreated && f.data != nil:
			r.Kept[f.digest] = f.data
		case v.stops(), len(v.hits) > 0 && f.data == nil, f.Role == Queue:
		case !v.unread && (fixedInputs[f.digest] || s.Known.hasFixed(f.digest) || s.Previous.hasFixed(f.digest)):
			metFixed[f.digest] = true
		default:
			if f.data != nil {
				s.doubtSaved(r, f, &listed)
			}
			r.NotReproduced = append(r.NotReproduced, listed)
		}
	}
	r.FixedInputs = sortedDigests(metFixed)
}

// doubtSaved tells of a crash that a fuzzer saw, and we did not.
func (s *Session) doubtSaved(r *Report, f *file, listed *File) {
	isKnown := slices.ContainsFunc(s.earlier, func(e *earlierBug) bool { return e.known && e.on == f.on && e.owns[f.digest] })
	listed.New = !isKnown && !s.Known.doubts(f)
	if len(f.data) == 0 {
		listed.Outcome = "the file is empty: the fuzzer could not write it, as on a full disk, and the crash is lost"
		return
	}
	r.Kept[f.digest] = f.data
	if len(f.data) <= longestHeld {
		listed.Data = f.data
	}
}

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

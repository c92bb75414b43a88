package triage

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"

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
	// FixedInputs are the files at hand whose bugs are fixed, so that no later report
	// takes them for crashes that do not recur.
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
		Format:         format,
		NothingRead:    s.anyUnread && !s.anyRead && !s.anyCrash(),
		LeaksUnchecked: slices.ContainsFunc(s.builds, (*target.Build).LeakSearchFailed),
		Compared:       s.Known != nil,
		Notes:          s.Notes.list(),
		SkipFrames:     s.SkipFrames,
		Kept:           map[Digest][]byte{},

		// In the JSON an empty list is [], and not null.
		Bugs: []*Bug{}, Nearby: []*Bug{}, Fixed: []Record{}, Unchecked: []Record{},
		NotReproduced: []File{}, Hangs: []File{}, UncheckedFiles: []File{},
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

func (s *Session) anyCrash() bool {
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
		record, fixed := s.checkFixEverywhere(e, groups)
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
	for _, f := range slices.SortedFunc(maps.Values(s.files), byPath) {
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
			listed.Tries = 0
			listed.New = f.Role != Queue
			listed.Outcome = "there was no time to replay it"
			if f.problem != nil {
				listed.Outcome = f.problem.Error()
			}
			r.UncheckedFiles = append(r.UncheckedFiles, listed)
		case slices.ContainsFunc(v.hits, func(h hit) bool { return h.site.key.family == crash.Hang.Family() }):
			listed.Outcome = fmt.Sprintf("ran for more than %v", v.longest.Truncate(f.on.Timeout))
			r.Hangs = append(r.Hangs, listed)
		case v.recreated && f.data != nil:
			r.Kept[f.digest] = f.data
		case v.crashed(), len(v.hits) > 0 && f.data == nil: // its bug lists it
		case f.Role == Queue: // it has passed, as expected
		case !v.unread && (fixedInputs[f.digest] || s.wasFixed(f.digest)):
			metFixed[f.digest] = true
		default:
			if f.data != nil {
				s.keepUnreproduced(r, f, &listed)
			}
			r.NotReproduced = append(r.NotReproduced, listed)
		}
	}
	r.FixedInputs = sortedDigests(metFixed)
}

// keepUnreproduced adds the bytes of a crash that a fuzzer saw and we did not, and says whether it is new.
func (s *Session) keepUnreproduced(r *Report, f *file, listed *File) {
	ownsIt := func(e *earlierBug) bool { return e.known && e.on == f.on && e.owns[f.digest] }
	listed.New = !slices.ContainsFunc(s.earlier, ownsIt) && !s.Known.listsUnreproduced(f)
	if len(f.data) == 0 {
		listed.Outcome = "the file is empty: the fuzzer could not write it, as on a full disk, and the crash is lost"
		return
	}
	r.Kept[f.digest] = f.data
	if len(f.data) <= longestHeld {
		listed.Data = f.data
	}
}

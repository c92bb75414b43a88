package triage

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Known holds the bugs of an earlier report.
type Known struct{ records []Record }

// ReadKnown reads the JSON of an earlier report. Of each bug only the id is required.
func ReadKnown(path string) (*Known, error) {
	known, err := readKnown(path)
	if err != nil {
		return nil, fmt.Errorf("--known %s: %w; it takes what `dsssched triage --json` has printed, or a report.json",
			safetext.Terminal(path), withoutPath(err))
	}
	return known, nil
}

func readKnown(path string) (*Known, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(text) == 0 {
		return nil, errors.New("the file is empty, as it is when a shell redirects this command's output to it")
	}
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, err
	}
	var earlier struct{ Bugs, Unchecked []Record }
	if err := json.Unmarshal(text, &earlier); err != nil {
		return nil, err
	}
	if earlier.Bugs == nil {
		return nil, errors.New(`it has no list of "bugs"`)
	}
	known := &Known{}
	for i, record := range slices.Concat(earlier.Bugs, earlier.Unchecked) {
		if !validID.MatchString(record.ID) {
			return nil, fmt.Errorf("bug %d has the id %q, which is not one of ours", i+1, record.ID)
		}
		if !slices.ContainsFunc(known.records, func(r Record) bool { return r.ID == record.ID }) {
			known.records = append(known.records, record)
		}
	}
	return known, nil
}

// An earlierBug is a known bug, and what its reproducer does today.
type earlierBug struct {
	Record
	names    map[string]bool // of its files
	verdict  verdict
	untested string // why the verdict proves nothing, or ""
}

func (s *Session) replayKnown(ctx context.Context) error {
	if s.Known == nil || s.earlier != nil {
		return nil
	}
	earlier := make([]*earlierBug, len(s.Known.records))
	err := s.each(ctx, "known bugs", len(earlier), func(ctx context.Context, i int) (err error) {
		earlier[i], err = s.replayEarlier(ctx, s.Known.records[i])
		return err
	})
	if err == nil {
		s.mu.Lock()
		s.earlier = earlier
		s.mu.Unlock()
	}
	return err
}

func (s *Session) replayEarlier(ctx context.Context, record Record) (e *earlierBug, err error) {
	e = &earlierBug{Record: record, names: map[string]bool{}}
	for _, path := range record.Inputs {
		e.names[filepath.Base(path)] = true
	}
	input := target.Input{Data: record.Data, Extension: extensionOf(record.Reproducer)}
	if record.Data == nil {
		input, err = readInput(record.Reproducer)
		if err != nil {
			e.untested = "its reproducer is missing"
			return e, nil
		}
	}
	tries := s.Tries
	if record.Flaky {
		tries *= 4
	}
	_, e.verdict, err = s.judge(ctx, input, "", tries)
	switch {
	case e.verdict.site != nil && e.verdict.site.key.family != string(crash.Leak):
	case e.verdict.timedOut:
		e.untested = "its reproducer hangs"
	case e.verdict.unread:
		e.untested = "the target did not read its reproducer"
	case !slices.ContainsFunc(s.builds, func(b *target.Build) bool { return b.Detects(record.Sanitizer) }):
		e.untested = "it takes " + record.Sanitizer + " to see it"
	}
	return e, err
}

// settle sorts the earlier bugs that no group has taken over. One is fixed only if its reproducer
// has run to its end. A leak does not count against that, as it shows only after the end.
func (r *Report) settle(groups []*group, earlier []*earlierBug) {
	for _, e := range earlier {
		if slices.ContainsFunc(groups, func(g *group) bool { return g.earlier == e }) {
			continue
		}
		record := e.Record
		record.Reason = e.untested
		other := slices.IndexFunc(groups, func(g *group) bool { return slices.Contains(g.sites, e.verdict.site) })
		if other >= 0 && e.verdict.site.key.family != string(crash.Leak) {
			record.Reason = "its reproducer ends in bug " + groups[other].id
		}
		if record.Reason == "" {
			r.Fixed = append(r.Fixed, record)
		} else {
			r.Unchecked = append(r.Unchecked, record)
		}
	}
}

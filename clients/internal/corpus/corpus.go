// Package corpus runs folders of inputs on a build, and decides which files are worth keeping.
//
// A [Tracer] knows what each input does on one build; whatever needs a trace asks it. [Load] and
// [Minimize] serve the corpus commands, and [Grow] the end of a campaign. A file is removed only when
// fresh processes of every build show that others do all that it does. When in doubt, it stays.
package corpus

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/daemon/matrix"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Source says where a command's inputs and their traces are. It has either Maps or Build.
type Source struct {
	// Inputs holds at least one folder. With several, each name begins with its folder.
	Inputs []string

	Maps   []string // one folder, or one for each of Inputs
	Values Values

	Build *target.Build
	Options
	Wanted Wanted

	// Subject is the path of one more input, or the name of one in the folder. It is
	// loaded even if it crashes or hangs. SubjectMap overrides the search for its trace file.
	Subject, SubjectMap string

	Note func(text string) // receives each remark, as one line that is safe to print
}

// Wanted says which inputs become seeds, by what they do to the target.
type Wanted int

// The choices. The last two are afl-cmin's -C and -A.
const (
	Finishing Wanted = iota
	Crashing
	All
)

func (w Wanted) takes(outcome forkserver.Outcome) bool {
	return w == All || (w == Finishing && outcome == forkserver.Finished) ||
		(w == Crashing && outcome == forkserver.Crashed)
}

// kinds returns the parts of a fuzzer's output folder that hold such inputs.
func (w Wanted) kinds() []afl.Kind {
	switch w {
	case Crashing:
		return []afl.Kind{afl.Crashes}
	case All:
		return []afl.Kind{afl.Queue, afl.Crashes, afl.Hangs}
	}
	return []afl.Kind{afl.Queue}
}

// A Seed is one distinct input.
type Seed struct {
	File
	Name       string   // below the folder that was read; the first in byte order of its names
	Duplicates []string // its other names
}

// A Corpus holds at least one seed.
type Corpus struct {
	Seeds []Seed // by name, except that a subject from outside the folder is last
	// Subject is the index of Source.Subject, or -1.
	Subject int
	// Guest is set if the subject is among the seeds only because it is the subject.
	Guest bool
}

const (
	doesNotCrash = "does not crash the target"
	// equalTracesCause explains a corpus for which equalTraces holds.
	equalTracesCause = "the target may not be reading its input; " +
		"it needs @@ if it reads a file, and none if it reads standard input"
)

// Load reads and traces the inputs. Whatever it leaves out, it names.
func Load(ctx context.Context, s Source) (*Corpus, error) {
	entries, err := s.list()
	if err != nil {
		return nil, err
	}
	listed := len(entries)
	if s.Subject != "" {
		subject, err := s.findSubject(entries)
		if err != nil {
			return nil, err
		}
		entries = append(entries, subject)
	}
	if err := s.trace(ctx, entries, toDescribe, 0); err != nil {
		return nil, err
	}
	entries, subject := entries[:listed], entries[listed:]
	c, err := s.gather(entries, func(e *entry) bool {
		return len(subject) > 0 && e.wasRead() && e.Digest == subject[0].Digest
	})
	if err != nil {
		return nil, err
	}
	if equalTraces(c.files()) {
		s.notef("all %d traces are equal: %s", len(c.Seeds), equalTracesCause)
	}
	if len(subject) > 0 {
		return c, s.place(c, &subject[0])
	}
	return c, nil
}

// trace gives each entry a Run, or a fault. An input that takes longer than slow, unless that is 0, runs only once.
func (s *Source) trace(ctx context.Context, entries []entry, e effort, slow time.Duration) error {
	paths := make([]string, len(entries))
	for i := range entries {
		paths[i] = entries[i].Path
	}
	files := readFiles(ctx, paths, nil)
	if s.Build != nil {
		if err := s.run(ctx, files, e, slow); err != nil {
			return err
		}
	}
	for i := range entries {
		entries[i].File = files[i]
		entries[i].fault = s.faultOf(&entries[i])
	}
	if s.Build == nil {
		return s.readMaps(ctx, entries)
	}
	return context.Cause(ctx)
}

func (s *Source) run(ctx context.Context, files []File, e effort, slow time.Duration) error {
	if fixed := s.Build.InputFile; fixed != "" {
		info, err := os.Stat(fixed)
		isFixed := func(f File) bool {
			other, _ := os.Stat(f.Path)
			return os.SameFile(info, other)
		}
		if err == nil && slices.ContainsFunc(files, isFixed) {
			return fmt.Errorf("--file %s is one of the inputs, and would be overwritten; name a path outside them",
				show(fixed))
		}
	}
	tracer := NewTracer(s.Build, s.Options)
	if err := tracer.fill(ctx, files); err != nil {
		return err
	}
	err := tracer.settle(ctx, files, e, func(f *File) bool {
		isSubject := s.Subject != "" && f == &files[len(files)-1]
		return isSubject || (s.Wanted.takes(f.Outcome) && !f.isSlower(slow))
	})
	if unstable := unstableEdges(files); len(unstable) > 0 && err == nil {
		s.Note(describeUnstable(ctx, s.Build, unstable))
	}
	return err
}

func (f *File) isSlower(limit time.Duration) bool { return limit > 0 && f.Time > limit }

func (s *Source) faultOf(e *entry) string {
	if tooLong, is := errors.AsType[*afl.SizeError](e.Err); is {
		return fmt.Sprintf("has %s bytes, which is past the limit of %s", humanize.Comma(tooLong.Size),
			humanize.IBytes(uint64(tooLong.Limit)))
	}
	switch {
	case e.Err != nil:
		return "cannot be read: " + e.Err.Error()
	case e.subject || s.Wanted.takes(e.Outcome):
		return ""
	case e.Outcome == forkserver.Finished:
		return doesNotCrash
	}
	return s.Failure(&e.Run)
}

// Failure says what an input did to the target, or nothing if the run finished.
func (s *Source) Failure(run *Run) string {
	switch {
	case run.Outcome == forkserver.Finished:
		return ""
	case run.Outcome == forkserver.TimedOut:
		return fmt.Sprintf("hangs the target (over --timeout %d ms)", s.Timeout.Milliseconds())
	case run.Signal == 0:
		return "crashes the target (by its exit status)"
	}
	return fmt.Sprintf("crashes the target (%v)", run.Signal)
}

// gather makes one seed of each set of equal files, and names each other file, unless the caller will.
func (s *Source) gather(entries []entry, namedLater func(*entry) bool) (*Corpus, error) {
	if !slices.ContainsFunc(entries, func(e entry) bool { return e.fault == "" }) {
		return nil, s.nothingUsable(entries)
	}
	c := &Corpus{Subject: -1}
	byDigest := make(map[Digest][]int, len(entries))
	harmless := 0
	for _, e := range entries {
		equal := byDigest[e.Digest]
		twin := slices.IndexFunc(equal, func(i int) bool { return slices.Equal(c.Seeds[i].Trace, e.Trace) })
		switch {
		case e.fault == doesNotCrash: // the user asked for these to go
			harmless++
		case e.fault != "":
			if !namedLater(&e) {
				s.notef("%s %s; left out", show(e.name), e.fault)
			}
		case twin >= 0:
			first := &c.Seeds[equal[twin]]
			first.Duplicates = append(first.Duplicates, e.name)
		default:
			// Nothing tells which of two trace files is right, and dropping one could drop coverage.
			if len(equal) > 0 {
				s.notef("%s has the same bytes as %s but another trace, so both count; "+
					"the target is unstable, or a trace file is stale", show(e.name), show(c.Seeds[equal[0]].Name))
			}
			byDigest[e.Digest] = append(equal, len(c.Seeds))
			s.add(c, &e)
		}
	}
	if harmless > 0 {
		s.notef("%s did not crash the target; left out", Counted(harmless, "file"))
	}
	s.noteDuplicates(c)
	return c, nil
}

func (s *Source) add(c *Corpus, e *entry) {
	if len(e.Trace)+len(e.Sometimes) == 0 {
		s.notef("%s has an empty trace; it counts as covering nothing", show(e.name))
	}
	if e.erratic {
		s.notef("%s %v at first, but not each time that it was run again", show(e.name), e.Outcome)
	}
	c.Seeds = append(c.Seeds, Seed{File: e.File, Name: e.name})
}

// noteDuplicates says in one line how many files are copies of others.
func (s *Source) noteDuplicates(c *Corpus) {
	copied, total := filter(c.Seeds, func(seed *Seed) bool { return len(seed.Duplicates) > 0 }), 0
	for i := range copied {
		total += len(copied[i].Duplicates)
	}
	if total == 0 {
		return
	}
	same := fmt.Sprintf("%s has the same bytes as %s", show(copied[0].Duplicates[0]), show(copied[0].Name))
	if total == 1 {
		s.notef("%s; counted once", same)
		return
	}
	s.notef("%s are duplicates, and each input is counted once; for example, %s", Counted(total, "file"), same)
}

// place finds the subject among the seeds with its bytes, or adds it as a guest.
func (s *Source) place(c *Corpus, subject *entry) error {
	c.Subject = slices.IndexFunc(c.Seeds, func(seed Seed) bool {
		return seed.Digest == subject.Digest && (subject.fault != "" || slices.Equal(seed.Trace, subject.Trace))
	})
	switch {
	case c.Subject >= 0 && s.SubjectMap == "":
	case subject.Err == nil && subject.fault != "" && s.SubjectMap == "":
		return fmt.Errorf("%s %s; name its trace file with --map, or give the target in place of --maps",
			show(subject.name), subject.fault)
	case subject.fault != "":
		return fmt.Errorf("%s %s", show(subject.name), subject.fault)
	default:
		c.Subject, c.Guest = len(c.Seeds), true
		s.add(c, subject)
	}
	return nil
}

// nothingUsable names a few files only: when all fail, the cause is not in them.
func (s *Source) nothingUsable(entries []entry) error {
	for _, e := range entries[:min(len(entries), 10)] {
		s.notef("%s %s", show(e.name), e.fault)
	}
	remedy := "run the target on one by hand to see why"
	switch {
	case len(s.Maps) > 0:
		remedy = fmt.Sprintf("write the traces with: afl-showmap -r -i %s -o %s -- ./target @@", show(s.Inputs[0]),
			show(s.Maps[0]))
	case s.Wanted == Finishing && entries[0].Outcome == forkserver.Crashed:
		remedy += ", or if they are meant to crash it, use cmin -C or triage"
	}
	return fmt.Errorf("no input in %s is usable (%d tried); %s", s.inputNames(), len(entries), remedy)
}

func (s *Source) notef(format string, args ...any) { s.Note(fmt.Sprintf(format, args...)) }

func (c *Corpus) files() []File {
	files := make([]File, len(c.Seeds))
	for i := range c.Seeds {
		files[i] = c.Seeds[i].File
	}
	return files
}

// UniqueEdges returns the number of edges that only this seed takes.
func (c *Corpus) UniqueEdges(seed int) int {
	others := edgesOf(slices.Delete(c.files(), seed, seed+1))
	return len(slices.DeleteFunc(c.Seeds[seed].Trace.Edges(), others.has))
}

// Compare computes every distance. The matrix stores none of them: the commands
// read the sums, the maxima and at most a few rows, which are quicker to compute again.
func (c *Corpus) Compare(ctx context.Context, bits policy.Bits) (*matrix.Matrix, error) {
	const seedsPerStep = 2048 // between two looks at the context
	m := matrix.New(0)
	rows := make([][]uint32, 0, seedsPerStep)
	for seeds := range slices.Chunk(c.Seeds, seedsPerStep) {
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
		rows = rows[:0]
		for i := range seeds {
			rows = append(rows, bits.Positions(seeds[i].Trace))
		}
		m.Add(rows...)
	}
	return m, nil
}

// Counted writes "1 seed" and "1,024 seeds".
func Counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

// show is for every name and path in a note or an error.
var show = safetext.Terminal

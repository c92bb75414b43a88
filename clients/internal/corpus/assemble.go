package corpus

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
)

// equalTracesCause explains a corpus for which AllEqual holds.
const equalTracesCause = "the target may not be reading its input; it needs @@ if it reads a file, and none if it reads standard input"

// AllEqual reports whether there are several seeds, and no trace tells them apart.
func (c *Corpus) AllEqual() bool {
	differs := func(seed Seed) bool { return !slices.Equal(seed.Trace, c.Seeds[0].Trace) }
	return len(c.Seeds) > 1 && !slices.ContainsFunc(c.Seeds, differs)
}

// assemble makes one seed of each set of equal files, and accounts for every file
// that is not a seed of its own.
func (s *Source) assemble(files []file) (*Corpus, error) {
	var subject *file
	if last := len(files) - 1; files[last].subject {
		subject = &files[last]
		files = files[:last]
	}
	if !slices.ContainsFunc(files, func(f file) bool { return f.fault == "" }) {
		return nil, s.nothingUsable(files)
	}
	if len(s.Maps) > 0 {
		borrowTraces(files)
	}
	c := &Corpus{Subject: -1, home: s.Inputs[0]}
	s.leaveOut(c, files, subject)
	index := s.gather(c, files)
	s.noteDuplicates(c)
	if c.AllEqual() && !s.quietIfEqual {
		s.notef("all %d traces are equal: %s", len(c.Seeds), equalTracesCause)
	}
	if subject != nil {
		return c, s.place(c, subject, index[subject.digest])
	}
	return c, nil
}

// borrowTraces gives a file that has no map the trace of one with the same bytes.
// afl-showmap writes no map for a link.
func borrowTraces(files []file) {
	traced := make(map[[sha256.Size]byte]*file, len(files))
	for i := range files {
		if f := &files[i]; f.fault == "" && traced[f.digest] == nil {
			traced[f.digest] = f
		}
	}
	for i := range files {
		if f, twin := &files[i], traced[files[i].digest]; f.read && f.fault != "" && twin != nil {
			f.Trace = twin.Trace
			f.fault = ""
		}
	}
}

// leaveOut names each file that has a fault. Those that only fail to crash are
// counted, as the user asked for them to go.
func (s *Source) leaveOut(c *Corpus, files []file, subject *file) {
	harmless := 0
	for i := range files {
		f := &files[i]
		if f.fault == "" {
			continue
		}
		c.LeftOut++
		if f.read && f.Result.Outcome == forkserver.Crashed {
			c.crashes = append(c.crashes, f.Seed)
		}
		isSubject := subject != nil && subject.read && f.digest == subject.digest
		switch {
		case f.fault == doesNotCrash:
			harmless++
		case !isSubject:
			s.notef("%s %s; left out", show(f.Name), f.fault)
		}
	}
	if harmless > 0 {
		s.notef("%s did not crash the target; left out", Counted(harmless, "file"))
	}
}

// gather fills in c.Seeds, and returns their indexes by digest.
func (s *Source) gather(c *Corpus, files []file) map[[sha256.Size]byte][]int {
	index := make(map[[sha256.Size]byte][]int, len(files))
	for i := range files {
		f := &files[i]
		if f.fault != "" {
			continue
		}
		equal := index[f.digest]
		if k := slices.IndexFunc(equal, func(j int) bool { return slices.Equal(c.Seeds[j].Trace, f.Trace) }); k >= 0 {
			first := &c.Seeds[equal[k]]
			first.Duplicates = append(first.Duplicates, f.Name)
			first.copies = append(first.copies, f.location)
			continue
		}
		// Nothing tells which of two trace files is right, and dropping one could drop coverage.
		if len(equal) > 0 {
			s.notef("%s has the same bytes as %s but another trace, so both count; the target is unstable, or a trace file is stale",
				show(f.Name), show(c.Seeds[equal[0]].Name))
		}
		s.noteIfEmpty(f)
		index[f.digest] = append(equal, len(c.Seeds))
		c.Seeds = append(c.Seeds, f.Seed)
	}
	return index
}

// noteDuplicates says in one line how many files are copies of others.
func (s *Source) noteDuplicates(c *Corpus) {
	total := 0
	var example *Seed
	for i := range c.Seeds {
		total += len(c.Seeds[i].Duplicates)
		if example == nil && total > 0 {
			example = &c.Seeds[i]
		}
	}
	if total == 0 {
		return
	}
	same := fmt.Sprintf("%s has the same bytes as %s", show(example.Duplicates[0]), show(example.Name))
	if total == 1 {
		s.remarkf("%s; counted once", same)
		return
	}
	s.remarkf("%s are duplicates, and each input is counted once; for example, %s", Counted(total, "file"), same)
}

func (s *Source) noteIfEmpty(f *file) {
	if len(f.Trace) == 0 {
		s.notef("%s has an empty trace; it counts as covering nothing", show(f.Name))
	}
}

// place finds the subject among the seeds with its bytes, or adds it as a guest.
func (s *Source) place(c *Corpus, subject *file, equal []int) error {
	switch {
	case subject.read && len(equal) > 0 && s.SubjectMap == "" && s.Failure(subject.Result) == "":
		k := slices.IndexFunc(equal, func(i int) bool { return slices.Equal(c.Seeds[i].Trace, subject.Trace) })
		c.Subject = equal[max(k, 0)]
	case subject.read && subject.fault != "" && s.SubjectMap == "":
		return fmt.Errorf("%s %s; name its trace file with --map, or give the target in place of --maps", show(subject.Name), subject.fault)
	case subject.fault != "":
		return fmt.Errorf("%s %s", show(subject.Name), subject.fault)
	default:
		s.noteIfEmpty(subject)
		c.Subject = len(c.Seeds)
		c.Guest = true
		c.Seeds = append(c.Seeds, subject.Seed)
	}
	return nil
}

// nothingUsable names a few files only: when all fail, the cause is not in them.
func (s *Source) nothingUsable(files []file) error {
	for _, f := range files[:min(len(files), 10)] {
		s.notef("%s %s", show(f.Name), f.fault)
	}
	remedy := "run the target on one by hand to see why"
	switch {
	case len(s.Maps) > 0:
		remedy = fmt.Sprintf("write the traces with: afl-showmap -r -i %s -o %s -- ./target @@", show(s.Inputs[0]), show(s.Maps[0]))
	case s.Wanted == Finishing && files[0].Result.Outcome == forkserver.Crashed:
		remedy += ", or if they are meant to crash it, use cmin -C or triage"
	}
	return fmt.Errorf("no input in %s is usable (%d tried); %s", s.inputNames(), len(files), remedy)
}

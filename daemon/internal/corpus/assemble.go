package corpus

import (
	"crypto/sha256"
	"fmt"
	"slices"
)

// assemble makes one seed of each set of equal files, and names every file that
// is not a seed of its own.
func (s *Source) assemble(files []file) (*Corpus, error) {
	var subject *file
	if last := len(files) - 1; files[last].subject {
		files, subject = files[:last], &files[last]
	}
	traced := make(map[[sha256.Size]byte]*file, len(files))
	for i := range files {
		if f := &files[i]; f.fault == "" && traced[f.digest] == nil {
			traced[f.digest] = f
		}
	}
	if len(traced) == 0 {
		return nil, s.nothingUsable(files)
	}

	c := &Corpus{Seeds: make([]Seed, 0, len(traced)+1), Subject: -1}
	index := make(map[[sha256.Size]byte][]int, len(traced))
	for i := range files {
		f := &files[i]
		switch twin := traced[f.digest]; {
		case twin == nil:
		case s.Maps != "" && f.fault != "": // afl-showmap writes no map for a link
			f.Trace, f.fault = twin.Trace, ""
		case s.Maps == "": // of several runs of the same bytes, the first counts
			f.Trace = twin.Trace
		}
		if f.fault != "" {
			if subject == nil || !subject.read || f.digest != subject.digest {
				s.notef("%s %s; left out", show(f.Name), f.fault)
			}
			continue
		}
		equal := index[f.digest]
		if k := slices.IndexFunc(equal, func(j int) bool { return slices.Equal(c.Seeds[j].Trace, f.Trace) }); k >= 0 {
			first := &c.Seeds[equal[k]]
			first.Duplicates = append(first.Duplicates, f.Name)
			s.notef("%s has the same bytes as %s; counted once", show(f.Name), show(first.Name))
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
	if len(c.Seeds) > 1 && !slices.ContainsFunc(c.Seeds, func(seed Seed) bool { return !slices.Equal(seed.Trace, c.Seeds[0].Trace) }) {
		s.notef("all %d traces are equal: the target may not be reading its input; it needs @@ if it reads a file, and none if it reads standard input", len(c.Seeds))
	}
	if subject != nil {
		return c, s.place(c, subject, index[subject.digest])
	}
	return c, nil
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
		c.Subject, c.Guest = len(c.Seeds), true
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
	if s.Maps != "" {
		remedy = fmt.Sprintf("write the traces with: afl-showmap -r -i %s -o %s -- ./target @@", show(s.Inputs), show(s.Maps))
	}
	return fmt.Errorf("no input in %s is usable (%d tried); %s", show(s.Inputs), len(files), remedy)
}

package corpus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/bits"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// Values says what the numbers in trace files mean, which the files themselves do
// not. A pointer to one is a command-line flag value.
type Values string

// The meanings. The zero value is Raw, taken for granted.
const (
	Raw     Values = "raw"     // hit counts, from afl-showmap -r
	Classes Values = "classes" // 1 to 8 in text; one bit of each byte in a binary map
)

// String returns the flag's value.
func (v Values) String() string { return string(v) }

// Set reads the flag's value.
func (v *Values) Set(name string) error {
	if Values(name) != Raw && Values(name) != Classes {
		return errors.New("use raw for the files of afl-showmap -r, and classes for those written without -r")
	}
	*v = Values(name)
	return nil
}

// Type names the flag's value in help texts.
func (*Values) Type() string { return "raw|classes" }

// classOfCount is AFL's table, as the kernels apply it.
var classOfCount = func() (classes [256]int) {
	for count := 1; count < len(classes); count++ {
		classes[count] = trace.Class(trace.FromCounts([]byte{byte(count)})[0])
	}
	return classes
}()

// class returns the class for which a number in a trace file stands, if there is one.
func (v Values) class(value uint8, binary bool) (class int, ok bool) {
	switch {
	case v != Classes:
		return classOfCount[value], true
	case binary:
		return bits.TrailingZeros8(value), bits.OnesCount8(value) == 1
	}
	return int(value) - 1, value <= 8
}

// A mapFile is the trace file of one input.
type mapFile struct {
	path   string // empty if there is none
	size   int
	binary bool
	trace  trace.Trace
	// hasCounts and differs say that it has a number that is no class, and one that would mean another class.
	hasCounts, differs bool
}

// readMaps gives each entry the trace in its map, or a fault.
func (s *Source) readMaps(ctx context.Context, entries []entry) error {
	maps, errs := make([]mapFile, len(entries)), make([]error, len(entries))
	var group errgroup.Group
	group.SetLimit(max(s.Jobs, 1))
	for i := range entries {
		if entries[i].Err == nil && ctx.Err() == nil {
			group.Go(func() error {
				maps[i], errs[i] = readMap(s.mapPaths(&entries[i]), s.Values)
				entries[i].Trace = maps[i].trace
				return errs[i]
			})
		}
	}
	if group.Wait() != nil { // the first file's error, so that a second run says the same
		return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
	}
	s.matchMaps(entries, maps)
	s.compareSizes(maps)
	hasCounts := slices.ContainsFunc(maps, func(m mapFile) bool { return m.hasCounts })
	if s.Values == "" && !hasCounts && slices.ContainsFunc(maps, func(m mapFile) bool { return m.differs }) {
		s.notef("the trace files are read as hit counts; if afl-showmap wrote them without -r, pass --values classes")
	}
	return context.Cause(ctx)
}

// mapPaths lists where an entry's map may be. afl-showmap reads sub-folders, but
// writes all maps side by side.
func (s *Source) mapPaths(e *entry) []string {
	if e.subject && s.SubjectMap != "" {
		return []string{s.SubjectMap}
	}
	folder := s.Maps[0]
	if len(s.Maps) > 1 {
		folder = s.Maps[e.origin]
	}
	base := filepath.Base(e.name)
	if e.below == "" || e.below == base {
		return []string{join(folder, base)}
	}
	return []string{join(folder, e.below), join(folder, base)}
}

// readMap parses the first of the files that exists.
func readMap(paths []string, values Values) (mapFile, error) {
	for _, path := range paths {
		data, err := afl.ReadInput(path, maxMapFile)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
			continue
		}
		m := mapFile{path: path, size: len(data)}
		var hits []hit
		if err == nil {
			hits, m.binary, err = parseMap(make([]hit, 0, min(len(data)/8, 1<<12)), data)
		}
		if bad, ok := errors.AsType[*lineError](err); ok {
			return m, fmt.Errorf("%s:%d: %w", show(path), bad.line, err)
		} else if err != nil {
			return m, fmt.Errorf("trace file %s: %w", show(path), err)
		}
		return m, m.classify(hits, values)
	}
	return mapFile{}, nil
}

func (m *mapFile) classify(hits []hit, values Values) error {
	m.trace = make(trace.Trace, len(hits))
	for i, h := range hits {
		edge, value := h>>8, uint8(h)
		class, ok := values.class(value, m.binary)
		if !ok {
			return fmt.Errorf("trace file %s gives edge %d the value %d, which is no class; use --values raw",
				show(m.path), edge, value)
		}
		m.trace[i] = trace.Word(edge, class)
		other, isClass := Classes.class(value, m.binary)
		m.hasCounts, m.differs = m.hasCounts || !isClass, m.differs || other != class
	}
	return nil
}

// matchMaps faults the entries that have no map, or one that may be another input's.
func (s *Source) matchMaps(entries []entry, maps []mapFile) {
	owners := make(map[string]Digest, len(entries))
	for i := range entries {
		e, path := &entries[i], maps[i].path
		owner, taken := owners[path]
		switch {
		case e.Err != nil:
		case path == "":
			e.fault = "has no trace file " + show(s.mapPaths(e)[0])
			if e.Length == 0 {
				e.fault += " (afl-showmap skips empty inputs)"
			}
		case !taken:
			owners[path] = e.Digest
		case owner != e.Digest && e.subject:
			e.fault = fmt.Sprintf("has no trace file: %s is that of another input", show(path))
		case owner != e.Digest:
			owners[path] = Digest{} // equal to no input, so that all who claim the map lose it
		}
	}
	traced := make(map[Digest]trace.Trace, len(entries))
	for i := range entries {
		switch e := &entries[i]; {
		case e.fault != "":
		case owners[maps[i].path] != e.Digest:
			e.fault = fmt.Sprintf("shares the trace file %s with a different input of the same name",
				show(maps[i].path))
		case traced[e.Digest] == nil && !e.subject:
			traced[e.Digest] = e.Trace
		}
	}
	// afl-showmap writes no map for a link, so an entry may borrow that of one with the same bytes.
	for i := range entries {
		if e := &entries[i]; e.fault != "" && !e.subject && traced[e.Digest] != nil {
			e.Trace, e.fault = traced[e.Digest], ""
		}
	}
}

// compareSizes catches binary maps of several builds, and files that are no maps at all.
func (s *Source) compareSizes(maps []mapFile) {
	maps = filter(maps, func(m *mapFile) bool { return m.binary })
	if other := slices.IndexFunc(maps, func(m mapFile) bool { return m.size != maps[0].size }); other >= 0 {
		s.notef("binary maps of one build have one size, but %s has %d bytes and %s has %d; "+
			"check that all are afl-showmap's, of one target",
			show(maps[0].path), maps[0].size, show(maps[other].path), maps[other].size)
	}
}

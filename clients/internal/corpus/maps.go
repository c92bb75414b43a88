package corpus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/shmproto"
)

// A mapFile is the trace file of one input.
type mapFile struct {
	path     string // empty if there is none
	size     int
	binary   bool
	hits     []hit
	greatest uint8
	stray    hit // one that cannot be a class
}

func (m *mapFile) classes() *scale {
	if m.binary {
		return binaryClasses
	}
	return textClasses
}

// readMaps gives each file the trace in its map, or a fault.
func (s *Source) readMaps(ctx context.Context, files []file) error {
	maps := make([]mapFile, len(files))
	readers := make([]mapReader, s.Jobs)
	err := s.eachInput(ctx, files, shmproto.MaxInput, func(int) {}, func(job, i int, _ []byte) (err error) {
		maps[i], err = readers[job].read(s.mapPaths(&files[i]))
		return err
	})
	if err != nil {
		return err
	}
	s.matchMaps(files, maps)
	s.compareSizes(maps)
	s.noteMixedKinds(maps)
	for _, binary := range []bool{false, true} {
		scale, err := s.chooseScale(maps, binary)
		if err != nil {
			return err
		}
		for i := range maps {
			if maps[i].binary == binary {
				files[i].Trace = scale.trace(maps[i].hits)
			}
		}
	}
	return nil
}

// mapPaths lists where a file's map may be. afl-showmap reads sub-folders, but
// writes all maps side by side.
func (s *Source) mapPaths(f *file) []string {
	if f.subject && s.SubjectMap != "" {
		return []string{s.SubjectMap}
	}
	folder := s.Maps[0]
	if len(s.Maps) > 1 {
		folder = s.Maps[f.origin]
	}
	base := filepath.Base(f.Name)
	if f.below == "" || f.below == base {
		return []string{join(folder, base)}
	}
	return []string{join(folder, f.below), join(folder, base)}
}

// A mapReader holds one job's buffers.
type mapReader struct {
	buffer readBuffer
	hits   []hit
}

// read parses the first of the files that exists.
func (r *mapReader) read(paths []string) (mapFile, error) {
	for _, path := range paths {
		data, err := r.buffer.read(path, maxMapFile)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) {
			continue
		}
		m := mapFile{path: path, size: len(data)}
		if err == nil {
			r.hits, m.binary, err = parseMap(r.hits[:0], data)
		}
		if bad, ok := errors.AsType[*lineError](err); ok {
			return m, fmt.Errorf("%s:%d: %w", show(path), bad.line, err)
		} else if err != nil {
			return m, fmt.Errorf("trace file %s: %w", show(path), err)
		}
		m.hits = slices.Clone(r.hits)
		m.greatest, m.stray = m.classes().survey(m.hits)
		return m, nil
	}
	return mapFile{}, nil
}

// matchMaps faults the files that have no map, or one that may be another input's.
func (s *Source) matchMaps(files []file, maps []mapFile) {
	owners := make(map[string]*file, len(files))
	for i := range files {
		f, path := &files[i], maps[i].path
		owner, taken := owners[path]
		switch {
		case !f.read:
		case path == "":
			f.fault = "has no trace file " + show(s.mapPaths(f)[0])
			if f.Length == 0 {
				f.fault += " (afl-showmap skips empty inputs)"
			}
		case !taken:
			owners[path] = f
		case owner.digest != f.digest && f.subject:
			f.fault = fmt.Sprintf("has no trace file: %s is that of another input", show(path))
		case owner.digest != f.digest:
			owners[path] = &file{} // equal to no input, so that all who claim the map lose it
		}
	}
	for i := range files {
		if f := &files[i]; f.fault == "" && owners[maps[i].path].digest != f.digest {
			f.fault = fmt.Sprintf("shares the trace file %s with a different input of the same name", show(maps[i].path))
		}
	}
}

// compareSizes catches binary maps of several builds, and files that are no maps at all.
func (s *Source) compareSizes(maps []mapFile) {
	first := slices.IndexFunc(maps, func(m mapFile) bool { return m.binary })
	if other := slices.IndexFunc(maps, func(m mapFile) bool { return m.binary && m.size != maps[first].size }); other >= 0 {
		s.notef("binary maps of one build have one size, but %s has %d bytes and %s has %d; check that all are afl-showmap's, of one target",
			show(maps[first].path), maps[first].size, show(maps[other].path), maps[other].size)
	}
}

// chooseScale decides once for all text maps, and once for all binary ones: one
// file with small counts alone looks the same under either meaning.
func (s *Source) chooseScale(maps []mapFile, binary bool) (*scale, error) {
	if s.Values == Raw {
		return rawCounts, nil
	}
	var greatest uint8
	for _, m := range maps {
		switch {
		case m.binary != binary:
		case m.stray != 0 && s.Values == Classes:
			return nil, fmt.Errorf("trace file %s gives edge %d the value %d, which is no class; use --values raw", show(m.path), m.stray>>8, uint8(m.stray))
		case m.stray != 0:
			return rawCounts, nil
		default:
			greatest = max(greatest, m.greatest)
		}
	}
	const remedy = "if they come from afl-showmap -r, pass --values raw"
	if binary {
		if s.Values != Classes && greatest > 2 {
			s.notef("every byte of the binary maps is a single bit, so they are read as classes; %s", remedy)
		}
		return binaryClasses, nil
	}
	if s.Values != Classes && greatest > 1 {
		s.notef("no value in the trace files is over 8, so they are read as classes; %s (without -r, afl-showmap 4.04c drops edges)", remedy)
	}
	return textClasses, nil
}

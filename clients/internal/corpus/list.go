package corpus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
)

// An entry is a file of a [Source] on its way to being a seed.
type entry struct {
	File
	name    string // as the user sees it
	origin  int    // the index of its folder in Source.Inputs
	below   string // its name below that folder
	subject bool
	fault   string // why it is no seed, as a predicate: "is too long"
}

// Files returns the paths of a corpus's files, and names what is no input.
func Files(folder string, note func(string)) ([]string, error) {
	inputs, err := afl.ListInputs(folder, func(input afl.Input, reason string) {
		note(fmt.Sprintf("%s %s; left out", show(input.Path), reason))
	})
	paths := make([]string, len(inputs))
	for i, input := range inputs {
		paths[i] = input.Path
	}
	return paths, err
}

// ExpandPatterns replaces each folder that does not exist, but is a pattern such as
// "out/*/queue", by what it matches. afl-cmin takes such patterns too.
func ExpandPatterns(folders []string) []string {
	var expanded []string
	for _, folder := range folders {
		matches, _ := filepath.Glob(folder) // a bad pattern is reported as a missing folder
		if exists(folder) || len(matches) == 0 {
			matches = []string{folder}
		}
		expanded = append(expanded, matches...)
	}
	return expanded
}

// list returns the files of all the input folders, in byte order of their names.
func (s *Source) list() (entries []entry, err error) {
	var maps, seen, empty []string
	for _, folder := range s.Maps {
		if err := checkFolder("--maps", folder); err != nil {
			return nil, err
		}
		maps = append(maps, resolve(folder))
	}
	for origin, folder := range s.Inputs {
		switch err := checkFolder("--inputs", folder); {
		case err != nil:
			return nil, err
		case slices.Contains(maps, resolve(folder)):
			return nil, fmt.Errorf("--inputs and --maps are both %s; the trace files need a folder of their own",
				show(folder))
		case slices.Contains(seen, resolve(folder)):
			s.notef("--inputs names the folder %s twice; it is read once", show(folder))
			continue
		}
		seen = append(seen, resolve(folder))
		own, err := s.listFolder(origin)
		if err != nil {
			return nil, fmt.Errorf("--inputs %s: %s", show(folder), show(err.Error()))
		}
		for _, inner := range maps { // the trace files may lie among the inputs
			if strings.HasPrefix(inner, join(resolve(folder), "")) {
				own = slices.DeleteFunc(own, func(e entry) bool {
					return strings.HasPrefix(resolve(e.Path), inner+"/")
				})
			}
		}
		if entries = append(entries, own...); len(own) == 0 {
			empty = append(empty, folder)
		}
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("--inputs %s holds no input files", s.inputNames())
	}
	for _, folder := range empty {
		s.notef("--inputs %s holds no input files", show(folder))
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return strings.Compare(a.name, b.name) })
	return entries, nil
}

// listFolder reads, of a fuzzer's output folder, only the parts that can hold what the source wants.
func (s *Source) listFolder(origin int) ([]entry, error) {
	folder, label := s.Inputs[origin], ""
	parts := afl.InputFolders(folder, s.Wanted.kinds()...)
	for _, part := range parts {
		if part != folder {
			s.notef("%s is a fuzzer's output folder; reading only %s", show(folder), show(part))
		}
	}
	if len(s.Inputs) > 1 {
		label = join(folder, "")
	} else if len(parts) == 1 { // the same names as if the part itself had been given
		folder = parts[0]
	}
	skip := func(input afl.Input, reason string) { s.notef("%s %s; left out", show(label+input.Name), reason) }
	inputs, err := afl.ListInputs(folder, skip, s.Wanted.kinds()...)
	entries := make([]entry, len(inputs))
	for i, input := range inputs {
		entries[i] = entry{File: File{Path: input.Path}, name: label + input.Name, origin: origin, below: input.Name}
	}
	return entries, err
}

// inputNames is for a message.
func (s *Source) inputNames() string {
	names := make([]string, len(s.Inputs))
	for i, folder := range s.Inputs {
		names[i] = show(folder)
	}
	return strings.Join(names, " and ")
}

// findSubject takes the subject for a path, and failing that for a name in the folders.
func (s *Source) findSubject(entries []entry) (entry, error) {
	subject := entry{File: File{Path: s.Subject}, name: s.Subject}
	_, err := os.Stat(s.Subject)
	missing := errors.Is(err, fs.ErrNotExist)
	switch i := slices.IndexFunc(entries, func(e entry) bool { return e.name == s.Subject }); {
	case missing && i < 0:
		return entry{}, fmt.Errorf("%s does not exist, here or in %s", show(s.Subject), s.inputNames())
	case missing || (i >= 0 && resolve(entries[i].Path) == resolve(s.Subject)):
		subject = entries[i]
	}
	subject.subject = true
	return subject, nil
}

func checkFolder(flag, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s %s: %w", flag, show(path), errors.Unwrap(err))
	case !info.IsDir():
		return fmt.Errorf("%s %s is a file; name the folder that holds it", flag, show(path))
	}
	return nil
}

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

var errNoFiles = errors.New("no input files")

// Files returns the paths of the input files below a plain folder.
func Files(folder string, note func(string)) ([]string, error) {
	w := walker{source: &Source{Note: note}}
	err := w.walk(folder, "", nil)
	paths := make([]string, len(w.files))
	for i := range w.files {
		paths[i] = w.files[i].path
	}
	return paths, err
}

// list returns the files of all the input folders, in byte order of their names.
func (s *Source) list() ([]file, error) {
	w := walker{source: s}
	for _, folder := range s.Maps {
		info, err := statFolder("--maps", folder)
		if err != nil {
			return nil, err
		}
		w.maps = append(w.maps, info)
	}
	var (
		seen  []fs.FileInfo
		empty []string
	)
	for origin, folder := range s.Inputs {
		info, err := statFolder("--inputs", folder)
		switch {
		case err != nil:
			return nil, err
		case containsFile(w.maps, info):
			return nil, fmt.Errorf("--inputs and --maps are both %s; the trace files need a folder of their own", show(folder))
		case containsFile(seen, info):
			s.notef("--inputs names the folder %s twice; it is read once", show(folder))
			continue
		}
		seen = append(seen, info)
		before := len(w.files)
		if err := w.readInputs(origin); err != nil {
			return nil, err
		}
		if len(w.files) == before {
			empty = append(empty, folder)
		}
	}
	if len(w.files) == 0 {
		return nil, fmt.Errorf("--inputs %s holds %w", s.inputNames(), errNoFiles)
	}
	for _, folder := range empty {
		s.remarkf("--inputs %s holds no input files", show(folder))
	}
	slices.SortStableFunc(w.files, func(a, b file) int { return strings.Compare(a.Name, b.Name) })
	return w.files, nil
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
func (s *Source) findSubject(files []file) (file, error) {
	subject := file{Seed: Seed{Name: s.Subject}, subject: true}
	subject.path = s.Subject
	info, err := os.Stat(s.Subject)
	i := slices.IndexFunc(files, func(f file) bool { return f.Name == s.Subject })
	switch {
	case errors.Is(err, fs.ErrNotExist) && i < 0:
		return file{}, fmt.Errorf("%s does not exist, here or in %s", show(s.Subject), s.inputNames())
	case errors.Is(err, fs.ErrNotExist):
		subject.location = files[i].location
	case i >= 0 && isFile(files[i].path, info):
		subject.location = files[i].location
	}
	return subject, nil
}

// join is filepath.Join without the cleaning, which misreads link/../name.
func join(folder, name string) string { return strings.TrimSuffix(folder, "/") + "/" + name }

func statFolder(flag, path string) (fs.FileInfo, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s %s: %w", flag, show(path), errors.Unwrap(err))
	case !info.IsDir():
		return nil, fmt.Errorf("%s %s is a file; name the folder that holds it", flag, show(path))
	}
	return info, nil
}

func containsFile(infos []fs.FileInfo, info fs.FileInfo) bool {
	return slices.ContainsFunc(infos, func(other fs.FileInfo) bool { return os.SameFile(other, info) })
}

func isFile(path string, info fs.FileInfo) bool {
	other, err := os.Stat(path)
	return err == nil && os.SameFile(other, info)
}

type walker struct {
	source *Source
	maps   []fs.FileInfo // may lie among the inputs
	files  []file

	origin int    // the index of the input folder that is being read
	label  string // what its names begin with
}

// readInputs collects the files of one input folder. Of a fuzzer's output folder
// it reads only the parts that can hold what the source wants.
func (w *walker) readInputs(origin int) error {
	s := w.source
	folder := s.Inputs[origin]
	w.origin = origin
	if len(s.Inputs) > 1 {
		w.label = join(folder, "")
	}
	instances := afl.Instances(folder)
	if len(instances) == 0 {
		return w.walk(folder, "", nil)
	}
	var parts []string
	for _, instance := range instances {
		for _, kind := range s.Wanted.kinds() {
			parts = append(parts, instance.Folders(kind)...)
		}
	}
	for _, part := range parts {
		s.remarkf("%s is a fuzzer's output folder; reading only %s", show(folder), show(part))
		prefix := strings.TrimPrefix(part, join(folder, "")) + "/"
		if len(parts) == 1 && len(s.Inputs) == 1 { // the same names as if the part itself had been given
			prefix = ""
		}
		if err := w.walk(part, prefix, nil); err != nil {
			return err
		}
	}
	return nil
}

// walk collects the files below folder, following symbolic links. Like AFL it
// stays out of hidden folders, such as a queue's .state.
func (w *walker) walk(folder, prefix string, ancestors []fs.FileInfo) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	if containsFile(w.maps, info) {
		return nil
	}
	if containsFile(ancestors, info) {
		w.source.notef("%s links to a folder that contains it; left out", show(folder))
		return nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return fmt.Errorf("folder %s cannot be read: %w", show(folder), errors.Unwrap(err))
	}
	w.files = slices.Grow(w.files, len(entries))
	for _, entry := range entries {
		below := prefix + entry.Name()
		f := file{Seed: Seed{Name: w.label + below}}
		f.location = location{path: join(folder, entry.Name()), origin: w.origin, below: below}
		kind := entry.Type()
		if kind == fs.ModeSymlink {
			target, err := os.Stat(f.path)
			if err != nil {
				w.source.notef("%s is a broken link (%v); left out", show(f.Name), errors.Unwrap(err))
				continue
			}
			kind = target.Mode().Type()
		}
		switch {
		case kind.IsDir() && strings.HasPrefix(entry.Name(), "."):
		case kind.IsDir():
			if err := w.walk(f.path, below+"/", append(ancestors, info)); err != nil {
				return err
			}
		case !kind.IsRegular():
			w.source.notef("%s is %v; left out", show(f.Name), errNotAFile)
		case afl.IsReadme(f.path, entries):
			w.source.notef("%s is AFL's note and no input; left out", show(f.Name))
		default:
			w.files = append(w.files, f)
		}
	}
	return nil
}

// ExpandPatterns replaces each folder that does not exist, but is a pattern such as
// "out/*/queue", by what it matches. afl-cmin takes such patterns too.
func ExpandPatterns(folders []string) []string {
	var expanded []string
	for _, folder := range folders {
		matches, _ := filepath.Glob(folder) // a bad pattern is reported as a missing folder
		if _, err := os.Lstat(folder); err == nil || len(matches) == 0 {
			matches = []string{folder}
		}
		expanded = append(expanded, matches...)
	}
	return expanded
}

package corpus

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// list returns the input files in byte order of their names.
func (s *Source) list() ([]file, error) {
	inputs, err := statFolder("--inputs", s.Inputs)
	if err != nil {
		return nil, err
	}
	w := walker{source: s}
	if s.Maps != "" {
		if w.maps, err = statFolder("--maps", s.Maps); err != nil {
			return nil, err
		}
		if os.SameFile(inputs, w.maps) {
			return nil, fmt.Errorf("--inputs and --maps are both %s; the trace files need a folder of their own", show(s.Inputs))
		}
	}
	queues := findQueues(s.Inputs)
	for _, queue := range queues {
		s.notef("%s is a fuzzer's output folder; reading only %s", show(s.Inputs), show(join(s.Inputs, queue)))
	}
	if len(queues) == 0 {
		err = w.walk(s.Inputs, "", nil)
	}
	for _, queue := range queues {
		prefix := queue + "/"
		if len(queues) == 1 { // the same names as if the queue itself had been given
			prefix = ""
		}
		err = errors.Join(err, w.walk(join(s.Inputs, queue), prefix, nil))
	}
	if err != nil {
		return nil, err
	}
	if len(w.files) == 0 {
		return nil, fmt.Errorf("--inputs %s holds no input files", show(s.Inputs))
	}
	slices.SortFunc(w.files, func(a, b file) int { return strings.Compare(a.Name, b.Name) })
	return w.files, nil
}

// findSubject takes the subject for a path, and failing that for a name in the folder.
func (s *Source) findSubject(files []file) (file, error) {
	subject := file{Seed: Seed{Name: s.Subject, path: s.Subject}, subject: true}
	if _, err := os.Stat(s.Subject); errors.Is(err, fs.ErrNotExist) {
		i := slices.IndexFunc(files, func(f file) bool { return f.Name == s.Subject })
		if i < 0 {
			return file{}, fmt.Errorf("%s does not exist, here or in %s", show(s.Subject), show(s.Inputs))
		}
		subject.path = files[i].path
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

// findQueues returns the queues, relative to folder, if that is the output
// folder of one fuzzer or of several.
func findQueues(folder string) []string {
	if isFuzzerFolder(folder) {
		return []string{"queue"}
	}
	var queues []string
	entries, _ := os.ReadDir(folder) // the walk reports a failure
	for _, entry := range entries {
		if !entry.Type().IsRegular() && !isHidden(entry) && isFuzzerFolder(join(folder, entry.Name())) {
			queues = append(queues, filepath.Join(entry.Name(), "queue"))
		}
	}
	return queues
}

// isFuzzerFolder wants more than a sub-folder named queue, which any corpus may have.
func isFuzzerFolder(folder string) bool {
	if info, err := os.Stat(join(folder, "queue")); err != nil || !info.IsDir() {
		return false
	}
	for _, sign := range []string{"fuzzer_stats", "plot_data", "crashes", "hangs", "queue/.state"} {
		if _, err := os.Lstat(join(folder, sign)); err == nil {
			return true
		}
	}
	entries, _ := os.ReadDir(join(folder, "queue"))
	return slices.ContainsFunc(entries, isNamedByAFL)
}

func isHidden(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func isNamedByAFL(entry fs.DirEntry) bool {
	return strings.HasPrefix(entry.Name(), "id:") || strings.HasPrefix(entry.Name(), "id_")
}

type walker struct {
	source *Source
	maps   fs.FileInfo // may lie among the inputs
	files  []file
}

// walk collects the files below folder, following symbolic links. Like AFL it
// stays out of hidden folders, such as a queue's .state.
func (w *walker) walk(folder, prefix string, ancestors []fs.FileInfo) error {
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	if w.maps != nil && os.SameFile(info, w.maps) {
		return nil
	}
	if slices.ContainsFunc(ancestors, func(a fs.FileInfo) bool { return os.SameFile(a, info) }) {
		w.source.notef("%s links to a folder that contains it; left out", show(folder))
		return nil
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return fmt.Errorf("folder %s cannot be read: %w", show(folder), errors.Unwrap(err))
	}
	byAFL := slices.ContainsFunc(entries, isNamedByAFL) || filepath.Base(folder) == "queue"
	w.files = slices.Grow(w.files, len(entries))
	for _, entry := range entries {
		f := file{Seed: Seed{Name: prefix + entry.Name(), path: join(folder, entry.Name())}}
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
		case kind.IsDir() && isHidden(entry):
		case kind.IsDir():
			if err := w.walk(f.path, f.Name+"/", append(ancestors, info)); err != nil {
				return err
			}
		case !kind.IsRegular():
			w.source.notef("%s is %v; left out", show(f.Name), errNotAFile)
		case byAFL && entry.Name() == "README.txt":
			w.source.notef("%s is AFL's note and no input; left out", show(f.Name))
		default:
			w.files = append(w.files, f)
		}
	}
	return nil
}

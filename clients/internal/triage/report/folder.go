package report

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

const (
	jsonName       = "report.json"
	markdownName   = "report.md"
	sarifName      = "report.sarif"
	bugsFolder     = "bugs"
	reproducerName = "reproducer"

	// indexTitle also tells a folder of ours from someone else's.
	indexTitle = "# Bugs found by dsssched"
)

var ownNames = []string{jsonName, markdownName, sarifName, bugsFolder}

// CheckFolder returns an error if Save would harm one of the inputs or a file that it has not written.
func CheckFolder(folder string, inputs []string) error {
	name := safetext.Terminal(folder)
	for _, input := range inputs {
		// Of a fuzzer's output folder only the queues, crashes and hangs are inputs.
		isPlainFolder := resolve(folder) == resolve(input) && afl.Instances(input) == nil
		if isPlainFolder || contains(filepath.Join(folder, bugsFolder), input) {
			return fmt.Errorf("--output %s would write among the inputs in %s; name another folder", name, safetext.Terminal(input))
		}
	}
	if _, kind, owned := afl.Owner(folder); owned {
		return fmt.Errorf("--output %s holds a fuzzer's %s; name another folder", name, kind)
	}
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return fmt.Errorf("--output %s: %w", name, errors.Unwrap(err))
	}
	if index, _ := os.ReadFile(filepath.Join(folder, markdownName)); bytes.HasPrefix(index, []byte(indexTitle)) {
		return nil
	}
	for _, entry := range entries {
		info, err := entry.Info()
		isEmpty := err == nil && info.Size() == 0 // as when a shell has just made it for our output
		if !isEmpty && slices.Contains(ownNames, entry.Name()) {
			return fmt.Errorf("--output %s holds %s, which is not part of an earlier report; name another folder", name, entry.Name())
		}
	}
	return nil
}

// PartOf returns a test for the inputs that are files of the report in folder.
func PartOf(folder string) func(triage.Input) bool {
	folder = resolve(folder)
	return func(input triage.Input) bool {
		relative, _ := filepath.Rel(folder, resolve(input.Path))
		top, _, _ := strings.Cut(relative, "/")
		return slices.Contains(ownNames, top)
	}
}

// contains reports whether a path is a folder or lies below it.
func contains(folder, path string) bool {
	relative, err := filepath.Rel(resolve(folder), resolve(path))
	return err == nil && filepath.IsLocal(relative)
}

func resolve(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	absolute, _ := filepath.Abs(path)
	return absolute
}

// Save writes the report into a folder, in place of an earlier one, and points each bug to its
// reproducer there. Files that it has not written stay.
func Save(folder string, r *triage.Report) error {
	if err := save(folder, r); err != nil {
		return fmt.Errorf("writing the report: %w", err)
	}
	return nil
}

func save(folder string, r *triage.Report) error {
	// The index comes first, since it is what lets a second try into the folder.
	if err := writeFile(filepath.Join(folder, markdownName), indexPage(r)); err != nil {
		return err
	}
	current := map[string]bool{}
	for _, b := range r.Bugs {
		page := filepath.Join(folder, bugsFolder, b.ID, markdownName)
		reproducer := filepath.Join(folder, bugsFolder, b.ID, reproducerName+b.Extension)
		current[page] = true
		current[reproducer] = true
		b.Relocate(reproducer)
		if err := errors.Join(writeFile(reproducer, b.Data), writeFile(page, bugPage(r, b))); err != nil {
			return err
		}
	}
	var json, sarif bytes.Buffer
	if err := errors.Join(JSON(&json, r), writeSARIF(&sarif, r)); err != nil {
		return err
	}
	err := errors.Join(writeFile(filepath.Join(folder, jsonName), json.Bytes()), writeFile(filepath.Join(folder, sarifName), sarif.Bytes()))
	if err != nil {
		return err
	}
	return removeStale(filepath.Join(folder, bugsFolder), current)
}

func removeStale(bugs string, current map[string]bool) error {
	folders, _ := os.ReadDir(bugs) // there may never have been a bug
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		files, _ := os.ReadDir(filepath.Join(bugs, folder.Name()))
		for _, file := range files {
			path := filepath.Join(bugs, folder.Name(), file.Name())
			ours := file.Name() == markdownName || strings.TrimSuffix(file.Name(), filepath.Ext(file.Name())) == reproducerName
			if !ours || current[path] {
				continue
			}
			if err := os.Remove(path); err != nil {
				return err
			}
		}
		_ = os.Remove(filepath.Join(bugs, folder.Name())) // only if it is empty
	}
	return nil
}

// Cache gives a path to the reproducers that have none, for a report that is not saved. They go
// into the user's cache, named by their content.
func Cache(r *triage.Report) error {
	for _, b := range r.Bugs {
		if b.Reproducer != "" {
			continue
		}
		cache, err := os.UserCacheDir()
		if err == nil {
			name := fmt.Sprintf("%s-%.4x%s", b.ID, sha256.Sum256(b.Data), b.Extension)
			b.Relocate(filepath.Join(cache, "dsssched", "reproducers", name))
			err = writeFile(b.Reproducer, b.Data)
		}
		if err != nil {
			return fmt.Errorf("nowhere to keep the reproducers: %w; name a folder with --output", err)
		}
	}
	return nil
}

// writeFile replaces a file in one step, because the old one may be the only list of known bugs.
func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	partial := fmt.Sprintf("%s.%d.partial", path, os.Getpid())
	defer os.Remove(partial)
	if err := os.WriteFile(partial, data, 0o666); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

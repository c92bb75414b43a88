package report

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// JSONName is the file in a report's folder that a later run reads.
const JSONName = "report.json"

const (
	markdownName   = "report.md"
	sarifName      = "report.sarif"
	bugsFolder     = "bugs"
	nearbyFolder   = "nearby"
	keptFolder     = "not-reproduced"
	reproducerName = "reproducer"
	outputName     = "output.txt"

	// indexTitle also tells a folder of ours from someone else's.
	indexTitle = "# Bugs found by dsssched"
)

var ownNames = []string{JSONName, markdownName, sarifName, bugsFolder, nearbyFolder, keptFolder}

// CheckFolder returns an error if Save would harm one of the inputs or a file that it has not written.
func CheckFolder(folder string, inputs []string) error {
	name := safetext.Terminal(folder)
	for _, input := range inputs {
		// Of a fuzzer's output folder only the queues, crashes and hangs are inputs.
		isPlainFolder := places.Real(folder) == places.Real(input) && afl.Instances(input) == nil
		liesIn := func(part string) bool { return contains(filepath.Join(folder, part), input) }
		if isPlainFolder || liesIn(bugsFolder) || liesIn(nearbyFolder) {
			return fmt.Errorf("--output %s would write among the inputs in %s; name another folder",
				name, safetext.Terminal(input))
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
			return fmt.Errorf("--output %s holds %s, which is not part of an earlier report; name another folder",
				name, entry.Name())
		}
	}
	return nil
}

// PartOf returns a test for the inputs that are files of the report in folder.
func PartOf(folder string) func(triage.Input) bool {
	folder = places.Real(folder)
	return func(input triage.Input) bool {
		relative, _ := filepath.Rel(folder, places.Real(input.Path))
		top, _, _ := strings.Cut(relative, "/")
		return slices.Contains(ownNames, top)
	}
}

// contains reports whether a path is a folder or lies below it.
func contains(folder, path string) bool {
	relative, err := filepath.Rel(places.Real(folder), places.Real(path))
	return err == nil && filepath.IsLocal(relative)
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
	// The index comes first. CheckFolder knows our folders by it, and must accept one that is half written.
	if err := writeFile(filepath.Join(folder, markdownName), indexPage(r)); err != nil {
		return err
	}
	files := map[string][]byte{}
	sources := triage.Sources{}
	for _, b := range slices.Concat(r.Bugs, r.Nearby) {
		own := filepath.Join(folder, folderOf(r, b))
		maps.Copy(files, relocate(b, filepath.Join(own, reproducerName)))
		files[filepath.Join(own, markdownName)] = bugPage(r, b, sources)
		if b.Text != "" {
			files[filepath.Join(own, outputName)] = []byte(safetext.Message(expandTabs(b.Text)))
		}
	}
	for digest, data := range r.Kept {
		files[filepath.Join(folder, keptFolder, digest.String())] = data
	}
	for path, data := range files {
		if err := writeFile(path, data); err != nil {
			return err
		}
	}
	var json, sarif bytes.Buffer
	if err := errors.Join(JSON(&json, r), writeSARIF(&sarif, r)); err != nil {
		return err
	}
	if err := writeFile(filepath.Join(folder, JSONName), json.Bytes()); err != nil {
		return err
	}
	if err := writeFile(filepath.Join(folder, sarifName), sarif.Bytes()); err != nil {
		return err
	}
	return removeStale(folder, files, r.Unchecked)
}

// folderOf returns the folder of a bug's files, within the report's.
func folderOf(r *triage.Report, b *triage.Bug) string {
	if slices.Contains(r.Nearby, b) {
		return filepath.Join(nearbyFolder, b.ID)
	}
	return filepath.Join(bugsFolder, b.ID)
}

// relocate points a bug to files whose paths begin with stem, and returns what they must hold.
func relocate(b *triage.Bug, stem string) map[string][]byte {
	files := map[string][]byte{stem + b.Extension: b.Data}
	var earlier []string
	for i, data := range b.Conditions.Earlier {
		earlier = append(earlier, fmt.Sprintf("%s-earlier-%d%s", stem, i+1, b.Extension))
		files[earlier[i]] = data
	}
	b.Relocate(stem+b.Extension, earlier...)
	return files
}

// bugFile matches the names that save gives in a bug's folder.
var bugFile = regexp.MustCompile(`^(report\.md|output\.txt|reproducer(-earlier-\d+)?(\.\w+)?)$`)

// removeStale removes the files of the bugs that are gone. Those of an unchecked bug stay. So do the
// crashes that did not recur, since each may be the only trace of a bug.
func removeStale(folder string, current map[string][]byte, unchecked []triage.Record) error {
	for _, parent := range []string{bugsFolder, nearbyFolder} {
		bugs, _ := os.ReadDir(filepath.Join(folder, parent)) // there may never have been one
		for _, bug := range bugs {
			isUnchecked := slices.ContainsFunc(unchecked, func(r triage.Record) bool { return r.ID == bug.Name() })
			if !bug.IsDir() || isUnchecked {
				continue
			}
			own := filepath.Join(folder, parent, bug.Name())
			files, _ := os.ReadDir(own)
			for _, file := range files {
				path := filepath.Join(own, file.Name())
				if _, isCurrent := current[path]; isCurrent || !bugFile.MatchString(file.Name()) {
					continue
				}
				if err := os.Remove(path); err != nil {
					return err
				}
			}
			_ = os.Remove(own) // only if it is empty
		}
	}
	return nil
}

// writeFile replaces a file in one step, because the old one may be the only list of known bugs.
// A campaign saves its report again and again, and most of it stays the same.
func writeFile(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return renameio.WriteFile(path, data, 0o666, renameio.WithTempDir(filepath.Dir(path)))
}

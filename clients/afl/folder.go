// Package afl holds the formats that we share with AFL's tools: the output folder, the names of
// saved inputs, fuzzer_stats, dictionaries, the values of flags, and environment variables.
//
// An [Instance] reads a fuzzer's folder, and changes nothing; the fuzzer may be running.
// An [Output] writes one.
package afl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/shmproto/places"
)

// An Instance is the folder of one fuzzer.
type Instance struct {
	Name   string // as given to -M or -S, or "default"
	Folder string
}

// A Kind is one of the three sets of inputs that a fuzzer saves.
type Kind string

// The kinds, by the names of their folders.
const (
	Queue   Kind = "queue"
	Crashes Kind = "crashes"
	Hangs   Kind = "hangs"
)

const (
	// resumeFolder holds the old queue while a resuming afl-fuzz builds the new one.
	resumeFolder = "_resume"
	readme       = "README.txt"
)

// Instances returns the fuzzers of an output folder, by name. The folder of a
// single fuzzer gives that fuzzer. Any other folder gives none.
func Instances(folder string) []Instance {
	if isInstance(folder) {
		name := folder
		if absolute, err := filepath.Abs(folder); err == nil {
			name = absolute
		}
		return []Instance{{Name: filepath.Base(name), Folder: folder}}
	}
	var instances []Instance
	entries, _ := os.ReadDir(folder) // a folder that cannot be read shows no fuzzer
	for _, entry := range entries {
		path := join(folder, entry.Name())
		if !entry.Type().IsRegular() && !isHidden(entry) && isInstance(path) {
			instances = append(instances, Instance{Name: entry.Name(), Folder: path})
		}
	}
	return instances
}

// isInstance reports whether a folder is a fuzzer's. A sub-folder named queue or crashes is not enough,
// since any corpus may have one.
func isInstance(folder string) bool {
	has := func(name string) bool {
		_, err := os.Stat(join(folder, name))
		return err == nil
	}
	hasQueue := isFolder(join(folder, string(Queue))) || isFolder(join(folder, resumeFolder))
	if !hasQueue {
		return has(statsFile) && has(string(Crashes))
	}
	if slices.ContainsFunc([]string{statsFile, plotFile, string(Crashes), string(Hangs), "queue/.state"}, has) {
		return true
	}
	entries, _ := os.ReadDir(join(folder, string(Queue)))
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return ParseName(entry.Name()).ID >= 0 })
}

// Folders returns the existing folders of one kind, oldest first. A resume sets
// crashes and hangs aside under a name with the date, and they are still findings.
// A resume that was cut short leaves the whole queue in _resume, and part of it in queue.
func (i Instance) Folders(kind Kind) []string {
	var names []string
	if kind == Queue {
		names = append(names, resumeFolder)
	} else {
		entries, _ := os.ReadDir(i.Folder) // sorted, and so by date
		for _, entry := range entries {
			if isSetAside(entry.Name(), kind) {
				names = append(names, entry.Name())
			}
		}
	}
	var folders []string
	for _, name := range append(names, string(kind)) {
		if path := join(i.Folder, name); isFolder(path) {
			folders = append(folders, path)
		}
	}
	return folders
}

// isSetAside knows "crashes.2026-01-31-12:00:00", and "crashes_20260131120000" from
// an AFL that was built for file systems without colons.
func isSetAside(name string, kind Kind) bool {
	rest, found := strings.CutPrefix(name, string(kind))
	return found && len(rest) > 1 && (rest[0] == '.' || rest[0] == '_') && rest[1] >= '0' && rest[1] <= '9'
}

// An Entry is one saved input.
type Entry struct {
	Name
	Path     string
	Instance string
}

// Entries lists the inputs in Folders(kind), each folder's by name.
func (i Instance) Entries(kind Kind) ([]Entry, error) {
	var entries []Entry
	for _, folder := range i.Folders(kind) {
		files, err := os.ReadDir(folder)
		if err != nil && !errors.Is(err, fs.ErrNotExist) { // a resume may have just moved it
			return nil, err
		}
		for _, file := range files {
			if file.IsDir() || isHidden(file) || file.Name() == readme {
				continue
			}
			entries = append(entries, Entry{
				Name:     ParseName(file.Name()),
				Path:     join(folder, file.Name()),
				Instance: i.Name,
			})
		}
	}
	return entries, nil
}

// Owner returns the fuzzer that folder belongs to and what it holds, if it is
// one of that fuzzer's Folders.
func Owner(folder string) (instance Instance, kind Kind, found bool) {
	resolved := places.Real(folder)
	if _, err := os.Stat(resolved); err != nil || !isInstance(filepath.Dir(resolved)) {
		return Instance{}, "", false
	}
	instance = Instances(filepath.Dir(resolved))[0]
	for _, kind := range []Kind{Queue, Crashes, Hangs} {
		if slices.Contains(instance.Folders(kind), resolved) {
			return instance, kind, true
		}
	}
	return Instance{}, "", false
}

// isReadme reports whether a file of this name, among siblings, is the note that
// AFL leaves beside its crashes. Elsewhere a README.txt may be an input like any other.
func isReadme(path string, siblings []fs.DirEntry) bool {
	if filepath.Base(path) != readme {
		return false
	}
	folder := filepath.Dir(path)
	if _, _, owned := Owner(folder); owned || filepath.Base(folder) == string(Queue) {
		return true
	}
	return slices.ContainsFunc(siblings, func(entry fs.DirEntry) bool { return ParseName(entry.Name()).ID >= 0 })
}

// join is filepath.Join without the cleaning, which misreads link/../name.
func join(folder, name string) string { return strings.TrimSuffix(folder, "/") + "/" + name }

func isHidden(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), ".") }

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

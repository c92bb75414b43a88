package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// settings names each condition under which a folder's trials were made.
type settings map[string]string

func (e *experiment) settingsFile() string { return filepath.Join(e.folder, "settings.json") }

// lockFolder keeps a second benchmark from deleting the trials that are running.
func (e *experiment) lockFolder() (*os.File, error) {
	if err := os.MkdirAll(e.folder, 0o755); err != nil {
		return nil, err
	}
	lock, err := os.Open(e.folder)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		lock.Close()
		return nil, fmt.Errorf("%s is in use by another benchmark (%w); wait for it, or choose another --out",
			e.folder, err)
	}
	return lock, nil
}

// timing is the settings on which even a report depends.
func (e *experiment) timing() settings {
	return settings{"--time": e.length.String(), "--grow": e.grow.String()}
}

// completions lists, relative to the folder, the mark of each trial and growth that has ended.
func (e *experiment) completions() []string {
	marks, _ := fs.Glob(os.DirFS(e.folder), "*/*/*/"+completionName) // the pattern is sound
	return marks
}

// recordedSettings is empty until a run has ended, so that a command that failed can be corrected.
func (e *experiment) recordedSettings() (settings, error) {
	recorded := settings{}
	if err := readJSON(e.settingsFile(), &recorded); errors.Is(err, fs.ErrNotExist) {
		if files, _ := os.ReadDir(e.folder); len(files) > 0 {
			return nil, fmt.Errorf("%s holds files that are not a benchmark's; choose another --out", e.folder)
		}
	} else if err != nil {
		return nil, err
	}
	if len(e.completions()) == 0 {
		return settings{}, nil
	}
	return recorded, nil
}

// merge adds now to the folder's settings, and refuses to change any of them.
func (e *experiment) merge(now settings) (settings, error) {
	all, err := e.recordedSettings()
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if old, known := all[key]; known && old != now[key] {
			return nil, fmt.Errorf("%s has trials for which %s was %s, and now it is %s; "+
				"change it back, or choose another --out", e.folder, key, old, now[key])
		}
		all[key] = now[key]
	}
	return all, nil
}

// recordSettings refuses to mix new trials with ones made under other conditions.
// More trials, arms and targets may be added to a folder.
func (e *experiment) recordSettings() error {
	now := e.timing()
	files := map[string]string{}
	for _, t := range e.targets {
		words := append([]string{fmt.Sprint(t.seeds, t.command)}, t.flags("--dict", "--timeout")...)
		now["target "+t.name] = strings.Join(words, " ")
		files["the program of "+t.name] = t.command[0]
		files["the corpus of "+t.name] = t.seeds
		for kind, program := range map[string]string{"CmpLog": t.cmpLog, "sanitizer": t.sanitizer} {
			if program != "" {
				files[fmt.Sprintf("the %s build of %s", kind, t.name)] = program
			}
		}
		for _, dictionary := range t.dictionaries {
			files["the dictionary "+dictionary] = dictionary
		}
	}
	for _, a := range e.arms {
		now["arm "+a.name] = strings.Join(slices.Concat(a.env, a.command), " ")
		for _, t := range e.targets {
			for role, program := range a.programs(t) {
				files[fmt.Sprintf("the %s of arm %s", role, a.name)] = program
			}
		}
	}
	for key, path := range files {
		content, err := digest(path)
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", key, err)
		}
		now[key] = content
	}
	all, err := e.merge(now)
	if err != nil {
		return err
	}
	return writeJSON(e.settingsFile(), all)
}

func readJSON(path string, into any) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// writeJSON replaces a file in one step, since its presence marks work as done.
func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", " ")
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, text, 0o644, renameio.WithTempDir(filepath.Dir(path)))
}

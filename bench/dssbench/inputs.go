package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/clients/afl"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// startedFuzzers lists those of an output folder that have come past their dry run.
func startedFuzzers(out string) []afl.Instance {
	return slices.DeleteFunc(afl.Instances(out), func(fuzzer afl.Instance) bool { return !exists(fuzzer.StatsPath()) })
}

// listInputs returns the files of a corpus that are not empty, or else the one file at path.
func listInputs(path string) (paths []string, err error) {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		return []string{path}, nil
	}
	inputs, err := afl.ListInputs(path, func(afl.Input, string) {})
	for _, input := range inputs {
		if info, err := os.Stat(input.Path); err == nil && info.Size() > 0 {
			paths = append(paths, input.Path)
		}
	}
	return paths, err
}

// copyInputs replaces a folder by one with the inputs named by their indexes. Given the names
// of a queue, afl-fuzz would keep some, with their times of finding, and act as if resuming.
func copyInputs(inputs []string, folder string) error {
	return fillFolder(folder, func(partial string) error {
		for i, path := range inputs {
			input, err := os.ReadFile(path)
			if err != nil {
				return err
			}
			if err := os.WriteFile(filepath.Join(partial, fmt.Sprintf("%06d", i)), input, 0o644); err != nil {
				return err
			}
		}
		return nil
	})
}

// fillFolder gives a folder its name only once it is whole, since its presence marks work as done.
func fillFolder(folder string, fill func(partial string) error) error {
	partial := folder + ".partial"
	if err := os.RemoveAll(partial); err != nil {
		return err
	}
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return err
	}
	if err := fill(partial); err != nil {
		return err
	}
	if err := os.RemoveAll(folder); err != nil {
		return err
	}
	return os.Rename(partial, folder)
}

// digest identifies the content of a file, or of a folder's inputs.
func digest(path string) (string, error) {
	files, err := listInputs(path)
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		hash.Write(content)
	}
	return fmt.Sprintf("SHA-256 %.6x", hash.Sum(nil)), nil
}

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// entries lists the paths in a folder whose names start with prefix.
func entries(folder, prefix string) (paths []string) {
	files, _ := os.ReadDir(folder) // a missing folder has none
	for _, file := range files {
		if strings.HasPrefix(file.Name(), prefix) {
			paths = append(paths, filepath.Join(folder, file.Name()))
		}
	}
	return paths
}

// fuzzerFolders lists those in an output folder. AFL 2.x has no folder for each name.
func fuzzerFolders(out string) []string {
	return slices.DeleteFunc(append(entries(out, ""), out), func(folder string) bool {
		return !exists(filepath.Join(folder, "fuzzer_stats"))
	})
}

// saved lists the entries of one kind, "queue" or "crashes", of all fuzzers in an output folder.
func saved(out, kind string) (paths []string) {
	for _, folder := range fuzzerFolders(out) {
		paths = append(paths, entries(filepath.Join(folder, kind), "id:")...)
	}
	return paths
}

// listInputs takes of a folder what afl-fuzz would: the files at any depth that are not
// empty and not in a hidden folder. Of an output folder it takes the queues.
func listInputs(path string) (inputs []string, err error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return nil, err
	case info.Mode().IsRegular() && info.Size() > 0:
		return []string{path}, nil
	case !info.IsDir():
		return nil, nil
	case len(fuzzerFolders(path)) > 0:
		return saved(path, "queue"), nil
	}
	files, err := os.ReadDir(path)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		if file.IsDir() && strings.HasPrefix(file.Name(), ".") {
			continue
		}
		below, err := listInputs(filepath.Join(path, file.Name()))
		if err != nil {
			return nil, err
		}
		inputs = append(inputs, below...)
	}
	return inputs, nil
}

// copyInputs replaces a folder by one with the inputs under plain names. Given the names of
// a queue, afl-fuzz would keep some, with their times of finding, and act as if resuming.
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

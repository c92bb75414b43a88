package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// makeCorpus merges queues until the folder has enough distinct files. An
// interrupted call loses at most one short run.
func makeCorpus(harness string) (string, error) {
	folder := filepath.Join(workDir, fmt.Sprint(harness, "-", *files))
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return "", err
	}
	out := folder + ".run"
	defer os.RemoveAll(out)
	for {
		have, err := os.ReadDir(folder)
		if err != nil || len(have) >= *files {
			return folder, err
		}
		if err := os.RemoveAll(out); err != nil {
			return "", err
		}
		seeds := filepath.Join("bench/targets", harness+".seeds")
		target := filepath.Join(targetDir, harness)
		if err := run("afl-fuzz", "-E", "30000", "-i", seeds, "-o", out, "--", target); err != nil {
			return "", err
		}
		if err := merge(folder, filepath.Join(out, "default/queue"), *files-len(have)); err != nil {
			return "", err
		}
	}
}

func merge(folder, queue string, limit int) error {
	paths, err := filepath.Glob(filepath.Join(queue, "id*"))
	if err != nil {
		return err
	}
	for _, path := range paths[max(0, len(paths)-limit):] {
		input, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		name := fmt.Sprintf("%.10x", sha256.Sum256(input))
		if err := os.WriteFile(filepath.Join(folder, name), input, 0o644); err != nil {
			return err
		}
	}
	return nil
}

package report

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage"
)

// cacheLife is how long a reproducer stays in the cache after the last report that has named it.
const cacheLife = 30 * 24 * time.Hour

// Cache gives a path to the reproducers that have none, for a report that is not saved. They go
// into the user's cache, named by their content.
func Cache(r *triage.Report) error {
	hasPath := func(b *triage.Bug) bool { return b.Reproducer != "" }
	bugs := slices.DeleteFunc(slices.Concat(r.Bugs, r.Nearby), hasPath)
	if len(bugs) == 0 {
		return nil
	}
	if err := cache(bugs); err != nil {
		return fmt.Errorf("nowhere to keep the reproducers: %w; name a folder with --output", err)
	}
	return nil
}

func cache(bugs []*triage.Bug) error {
	folder, err := os.UserCacheDir()
	if err != nil {
		return err
	}
	folder = filepath.Join(folder, "dsssched", "reproducers")
	now := time.Now()
	for _, b := range bugs {
		contents := slices.Concat(b.Data, slices.Concat(b.Conditions.Earlier...))
		stem := fmt.Sprintf("%s-%.4x", b.ID, sha256.Sum256(contents))
		for path, data := range relocate(b, filepath.Join(folder, stem)) {
			if err := errors.Join(writeFile(path, data), os.Chtimes(path, now, now)); err != nil {
				return err
			}
		}
	}
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && now.Sub(info.ModTime()) > cacheLife {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // another run may have been first
		}
	}
	return err
}

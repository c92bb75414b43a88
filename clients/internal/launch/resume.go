package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
)

// resumes reports whether a fuzzer has run before. If so it must not start afresh, because
// afl-fuzz would then delete its queue.
func resumes(fuzzer afl.Instance) bool { return len(afl.Instances(fuzzer.Folder)) > 0 }

// prepareFolder readies a fuzzer's folder for a start that loses nothing in it.
func prepareFolder(ctx context.Context, fuzzer afl.Instance, e *engine, seeds string) error {
	if err := protectFindings(ctx, fuzzer); err != nil || !resumes(fuzzer) || !e.isAFL() {
		return err
	}
	// afl-fuzz refuses to start on figures that a kill or a full disk has cut short.
	if stats, err := fuzzer.Stats(); err == nil && stats.Time("last_update").IsZero() {
		if err := os.Remove(fuzzer.StatsPath()); err != nil {
			return err
		}
	}
	return addToQueue(fuzzer, seeds)
}

// protectFindings sets a fuzzer's crashes and hangs aside. afl-fuzz deletes them when it
// starts without a queue, or twice within a second.
func protectFindings(ctx context.Context, fuzzer afl.Instance) error {
	if err := awaitVacancy(ctx, fuzzer); err != nil {
		return err
	}
	for _, kind := range []afl.Kind{afl.Crashes, afl.Hangs} {
		folder := filepath.Join(fuzzer.Folder, string(kind))
		if files, _ := os.ReadDir(folder); len(files) > 0 {
			if _, err := setAside(folder); err != nil {
				return fmt.Errorf("the saved %s cannot be kept from the fuzzer: %w", kind, err)
			}
		}
	}
	return nil
}

// awaitVacancy allows for the fuzzer of a campaign that has just been killed, and is still saving.
func awaitVacancy(ctx context.Context, fuzzer afl.Instance) error {
	waiting, cancel := context.WithTimeout(ctx, stopPatience)
	defer cancel()
	lock := folderLock(fuzzer.Folder)
	defer lock.Close()
	if _, err := lock.TryLockContext(waiting, 50*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("another fuzzer is at work in %s; stop it, or choose another --output", fuzzer.Folder)
	}
	return ctx.Err()
}

// addToQueue gives a queue the seeds that it has never had, since a resuming afl-fuzz reads
// nothing else. An entry is known by its content, or once trimmed by the seed's name in its own.
func addToQueue(fuzzer afl.Instance, seedFolder string) error {
	entries, err := fuzzer.Entries(afl.Queue)
	if err != nil {
		return err
	}
	had := map[string]bool{}
	nextID := 0
	for _, entry := range entries {
		input, err := os.ReadFile(entry.Path)
		if err != nil {
			return err
		}
		had[afl.HashName(input)] = true
		had[entry.Original] = true
		had[filepath.Base(entry.Path)] = true // under AFL_SHA1_FILENAMES
		nextID = max(nextID, entry.ID+1)
	}
	if err := os.MkdirAll(filepath.Join(fuzzer.Folder, string(afl.Queue)), 0o700); err != nil {
		return err
	}
	queue := fuzzer.Folders(afl.Queue)[0] // the one that a resume reads, if the last was cut short
	seeds, err := os.ReadDir(seedFolder)
	if errors.Is(err, fs.ErrNotExist) { // deleted during the campaign, by when the queue had them all
		return nil
	}
	for _, seed := range seeds {
		if had[seed.Name()] {
			continue
		}
		// A rename, so that a kill cannot leave half a seed under the name that marks it as had.
		// renameio would wait for the disk once for each of thousands of seeds.
		input, err := os.ReadFile(filepath.Join(seedFolder, seed.Name()))
		partial := filepath.Join(fuzzer.Folder, ".seed")
		if err := errors.Join(err, os.WriteFile(partial, input, 0o600)); err != nil {
			return err
		}
		name := afl.NumberedName(nextID, "time:0,execs:0,orig:"+seed.Name())
		if err := os.Rename(partial, filepath.Join(queue, name)); err != nil {
			return err
		}
		nextID++
	}
	return err
}

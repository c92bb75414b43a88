package launch

import (
	"cmp"
	"context"
	"crypto/sha1"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	return setFindingsAside(fuzzer)
}

// setFindingsAside gives them their lasting names. The fuzzer must have ended, or be frozen.
func setFindingsAside(fuzzer afl.Instance) error {
	for _, kind := range []afl.Kind{afl.Crashes, afl.Hangs} {
		folder := filepath.Join(fuzzer.Folder, string(kind))
		if files, _ := os.ReadDir(folder); len(files) > 0 {
			_, err := setAside(folder)
			if err = cmp.Or(err, os.Mkdir(folder, 0o700)); err != nil {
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
	seeds, err := os.ReadDir(seedFolder)
	if errors.Is(err, fs.ErrNotExist) { // deleted during the campaign, by when the queue had them all
		return nil
	} else if err != nil {
		return err
	}
	had, nextID := seedsIn(entries), 0
	for _, entry := range entries {
		nextID = max(nextID, entry.ID+1)
	}
	if !slices.ContainsFunc(seeds, func(seed fs.DirEntry) bool { return !had[seed.Name()] }) {
		return nil
	}
	for _, entry := range entries {
		if len(entry.Original) != 2*sha1.Size { // a copy of a seed need not be read
			input, err := os.ReadFile(entry.Path)
			if err != nil {
				return err
			}
			had[afl.HashName(input)] = true
		}
	}
	if err := os.MkdirAll(filepath.Join(fuzzer.Folder, string(afl.Queue)), 0o700); err != nil {
		return err
	}
	queue := fuzzer.Folders(afl.Queue)[0] // the one that a resume reads, if the last was cut short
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
	return nil
}

// seedsIn returns the names of the seeds from which a queue's entries were copied.
func seedsIn(queue []afl.Entry) map[string]bool {
	names := make(map[string]bool, len(queue))
	for _, entry := range queue {
		names[cmp.Or(entry.Original, filepath.Base(entry.Path))] = true // the latter under AFL_SHA1_FILENAMES
	}
	return names
}

package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
)

// claimOutput makes the output folder, and keeps a second campaign out of it until the
// result is closed.
func (p *plan) claimOutput() (*os.File, error) {
	if fuzzers := afl.Instances(p.Output); len(fuzzers) == 1 && fuzzers[0].Folder == p.Output {
		return nil, fmt.Errorf("--output %s is the folder of a single fuzzer; name the one above it", p.Output)
	}
	if err := os.MkdirAll(filepath.Join(p.Output, logFolder), 0o755); err != nil {
		return nil, fmt.Errorf("--output: %w", err)
	}
	lock, err := lockFolder(filepath.Join(p.Output, logFolder))
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, fmt.Errorf("another `dsssched fuzz` is at work in %s; stop it, or choose another --output", p.Output)
	}
	if err == nil {
		// An afl-fuzz that is killed while it chooses a core leaves this, and the next waits for ever.
		_ = os.Remove(filepath.Join(p.Output, ".affinity_lock"))
	}
	return lock, err
}

// lockFolder takes the lock that a fuzzer holds on its own folder.
func lockFolder(folder string) (*os.File, error) {
	file, err := os.Open(folder)
	if err != nil {
		return nil, err
	}
	// A file system without locks protects nobody, which is no reason to refuse it.
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EWOULDBLOCK) {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// prepareResume readies the folder of a fuzzer that has run before.
func (p *plan) prepareResume(ctx context.Context, r *role) error {
	if !p.resumes(r) {
		return nil
	}
	instance := afl.Instance{Name: r.name, Folder: p.folderOf(r)}
	if err := awaitVacancy(ctx, instance.Folder); err != nil || !p.engine.isAFL() {
		return err
	}
	// afl-fuzz refuses to start on figures that a kill or a full disk has cut short.
	if stats, err := instance.Stats(); err == nil && stats.Time("last_update").IsZero() {
		if err := os.Remove(statsFile(instance.Folder)); err != nil {
			return err
		}
	}
	return addToQueue(instance, p.seedsOf(r.build))
}

func statsFile(fuzzerFolder string) string { return filepath.Join(fuzzerFolder, "fuzzer_stats") }

// awaitVacancy allows for the fuzzer of a campaign that has just been killed, and is still saving.
func awaitVacancy(ctx context.Context, folder string) error {
	deadline := time.Now().Add(stopPatience)
	for {
		lock, err := lockFolder(folder)
		switch {
		case err == nil:
			return lock.Close()
		case !errors.Is(err, unix.EWOULDBLOCK):
			return err
		case time.Now().After(deadline):
			return fmt.Errorf("another fuzzer is at work in %s; stop it, or choose another --output", folder)
		case !sleep(ctx, 50*time.Millisecond):
			return ctx.Err()
		}
	}
}

// addToQueue gives a queue the seeds that it has never had, since a resuming afl-fuzz reads
// nothing else. An entry is known by its content, or once trimmed by the seed's name in its own.
func addToQueue(instance afl.Instance, seedFolder string) error {
	entries, err := instance.Entries(afl.Queue)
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
	if err := os.MkdirAll(filepath.Join(instance.Folder, string(afl.Queue)), 0o700); err != nil {
		return err
	}
	queue := instance.Folders(afl.Queue)[0] // the one that a resume reads, if the last was cut short
	seeds, err := os.ReadDir(seedFolder)
	if errors.Is(err, fs.ErrNotExist) { // deleted during the campaign, by when the queue had them all
		return nil
	}
	for _, seed := range seeds {
		if had[seed.Name()] {
			continue
		}
		input, err := os.ReadFile(filepath.Join(seedFolder, seed.Name()))
		if err != nil {
			return err
		}
		// The rename keeps a kill from leaving half a seed under the name that marks it as had.
		partial := filepath.Join(instance.Folder, ".seed")
		if err := os.WriteFile(partial, input, 0o600); err != nil {
			return err
		}
		if err := os.Rename(partial, filepath.Join(queue, fmt.Sprintf("id:%06d,time:0,execs:0,orig:%s", nextID, seed.Name()))); err != nil {
			return err
		}
		nextID++
	}
	return err
}

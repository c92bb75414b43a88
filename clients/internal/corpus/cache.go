package corpus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/hex"
	"errors"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/policy"
)

// The cache has one file for each build's name, so a rebuild replaces its predecessor's traces.
const (
	maxCacheFiles = 16
	maxCacheBytes = 1 << 30
	maxCacheWords = 64 << 20 // of one file, which is then at most about 256 MiB
	// entryWords is what a cache entry is taken to cost beside its trace.
	entryWords = 16
)

type cacheFile struct {
	Build string
	Runs  map[Digest]Run
}

// CacheOf returns the folder in which a campaign's output folder keeps traces. It can be deleted at any time.
func CacheOf(output string) string { return filepath.Join(output, ".traces") }

// cachePath stays the same over rebuilds.
func (t *Tracer) cachePath() string {
	name := sha256.Sum256([]byte(strings.Join(t.build.Command, "\x00")))
	return filepath.Join(t.options.Cache, hex.EncodeToString(name[:8]))
}

// readCache returns nothing if the file is missing, damaged or of another build.
func (t *Tracer) readCache() map[Digest]Run {
	if t.id == "" {
		return nil
	}
	var file cacheFile
	if !readChecked(t.cachePath(), &file) || file.Build != t.id {
		return nil
	}
	return file.Runs
}

// readChecked decodes a file that holds a gob, and then its CRC-32.
func readChecked(path string, value any) (ok bool) {
	data, _ := os.ReadFile(path)
	end := len(data) - crc32.Size
	return end >= 0 && crc32.ChecksumIEEE(data[:end]) == binary.LittleEndian.Uint32(data[end:]) &&
		gob.NewDecoder(bytes.NewReader(data)).Decode(value) == nil
}

// writeChecked does not wait for the disk, since half a file is as good as none.
func writeChecked(path string, value any) error {
	var data bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&data).Encode(value), os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return err
	}
	_ = os.Remove(path) // ext4 would flush a file that is written over
	return os.WriteFile(path, binary.LittleEndian.AppendUint32(data.Bytes(), crc32.ChecksumIEEE(data.Bytes())), 0o600)
}

// adoptCached takes the cached runs of the files, if they still hold. A build's identity does not cover
// all that it depends on, such as a file of settings or a variable. So inputs that between them have all
// the cached edges are run again, and if one of them differs, the whole cache is dropped.
// Thus it never claims an edge that the files lack.
func (t *Tracer) adoptCached(ctx context.Context, files []File) error {
	cached := make([]File, 0, min(len(files), len(t.cached)))
	for _, f := range files {
		if run, found := t.cached[f.Digest]; found && run.Time < t.options.Timeout {
			f.Run = run
			cached = append(cached, f)
		}
	}
	sample := witnesses(cached, policy.Edges)
	if err := t.run(ctx, sample); err != nil {
		return err
	}
	for _, f := range sample {
		if now := t.runs[f.Digest]; now.Outcome != f.Outcome || !slices.Equal(now.Trace, f.Trace) {
			t.cached, t.unsaved = nil, true
			return nil
		}
	}
	for i := range cached {
		if _, known := t.runs[cached[i].Digest]; !known {
			t.runs[cached[i].Digest] = cached[i].Run
		}
	}
	return nil
}

// isCacheable is true of a run that finished and never varied: a crash or a hang is always tried anew.
func (r *Run) isCacheable() bool {
	return r.Outcome == forkserver.Finished && r.isSteady() && !r.erratic
}

// Save writes the cache, if there is one and it is out of date.
func (t *Tracer) Save() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.id == "" || len(t.runs) == 0:
		return nil
	case !t.unsaved:
		_ = trimCache(t.options.Cache) // there may be none yet
		return nil
	}
	file, words := cacheFile{Build: t.id, Runs: map[Digest]Run{}}, 0
	keep := func(digest Digest, run Run) {
		if run.isCacheable() && words < maxCacheWords {
			file.Runs[digest] = run
			words += entryWords + len(run.Trace)
		}
	}
	for digest, run := range t.runs {
		keep(digest, run)
	}
	for digest, run := range t.cached {
		if _, known := t.runs[digest]; !known {
			keep(digest, run)
		}
	}
	if err := writeChecked(t.cachePath(), file); err != nil {
		return err
	}
	t.unsaved = false
	return trimCache(t.options.Cache)
}

// trimCache removes all but the newest files.
func trimCache(folder string) error {
	entries, err := os.ReadDir(folder)
	var files []fs.FileInfo
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	var total int64
	for i, file := range files {
		if total += file.Size(); i >= maxCacheFiles || total > maxCacheBytes {
			_ = os.Remove(filepath.Join(folder, file.Name())) // another tracer may have been first
		}
	}
	return err
}

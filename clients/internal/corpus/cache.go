package corpus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/gob"
	"encoding/hex"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/policy"
)

// The cache has one file for each build's name, so a rebuild replaces its predecessor's traces.
// A file is a gob of a cacheFile, and then its CRC-32.
const (
	maxCacheFiles = 16
	maxCacheWords = 16 << 20 // of one file, which is then about 64 MiB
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
	data, _ := os.ReadFile(t.cachePath())
	end := len(data) - crc32.Size
	if end < 0 || crc32.ChecksumIEEE(data[:end]) != binary.LittleEndian.Uint32(data[end:]) {
		return nil
	}
	var file cacheFile
	if gob.NewDecoder(bytes.NewReader(data)).Decode(&file) != nil || file.Build != t.id {
		return nil
	}
	return file.Runs
}

// adoptCached takes the cached runs of the files, if they still hold. A build's identity does not cover
// all that it depends on, such as a file of settings or a variable. So inputs that between them have all
// the cached edges are run again, and if one of them differs, the whole cache is dropped.
// Thus it never claims an edge that the files lack.
func (t *Tracer) adoptCached(ctx context.Context, files []File) error {
	var cached []File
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
			t.cached = nil
			return nil
		}
	}
	for _, f := range t.unknown(cached) {
		t.runs[f.Digest] = f.Run
	}
	return nil
}

// Save writes the cache, if there is one. It keeps only runs that finished and never varied:
// a crash or a hang is always tried anew.
func (t *Tracer) Save() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.id == "" || len(t.runs) == 0 {
		return nil
	}
	file, words := cacheFile{Build: t.id, Runs: map[Digest]Run{}}, 0
	keep := func(digest Digest, run Run) {
		if run.Outcome == forkserver.Finished && run.isSteady() && !run.erratic && words < maxCacheWords {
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
	var data bytes.Buffer
	if err := gob.NewEncoder(&data).Encode(file); err != nil {
		return err
	}
	if err := os.MkdirAll(t.options.Cache, 0o700); err != nil {
		return err
	}
	summed := binary.LittleEndian.AppendUint32(data.Bytes(), crc32.ChecksumIEEE(data.Bytes()))
	if err := renameio.WriteFile(t.cachePath(), summed, 0o600, renameio.WithTempDir(t.options.Cache)); err != nil {
		return err
	}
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
	for _, file := range files[min(len(files), maxCacheFiles):] {
		_ = os.Remove(filepath.Join(folder, file.Name())) // another tracer may have been first
	}
	return err
}

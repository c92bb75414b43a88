package web

import (
	"context"
	"crypto/sha256"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto"
)

// corpusLabel stands in the place of a fuzzer's name for a file of the user's corpus.
const corpusLabel = "corpus"

// fileIndex finds seeds on disk by their bytes. Fuzzers know nothing of the user's names, and
// rename their queues when they resume, so only the disk has the names that a user sees.
type fileIndex struct {
	mu     sync.Mutex
	hashed map[string]hashedFile // by path
	names  diskNames
	due    time.Time
}

type hashedFile struct {
	info   fs.FileInfo
	digest campaign.Digest
}

// diskNames gives the files that hold some bytes, the corpus's first. It is never changed.
type diskNames map[campaign.Digest][]campaign.File

// readNames may be some seconds behind the disk, unless it is to be exact.
func (o *output) readNames(ctx context.Context, exact bool) diskNames {
	index := &o.files
	index.mu.Lock()
	defer index.mu.Unlock()
	began := time.Now()
	if o.path == "" || !exact && began.Before(index.due) {
		return index.names
	}
	hashed, names := map[string]hashedFile{}, diskNames{}
	add := func(label, folder string) {
		inputs, _ := afl.ListInputs(folder, func(afl.Input, string) {}) // a folder that has gone has no names
		for _, input := range inputs {
			if file, ok := index.hash(ctx, input.Path); ok {
				hashed[input.Path] = file
				names[file.digest] = append(names[file.digest], campaign.File{Fuzzer: label, Name: input.Name})
			}
		}
	}
	if summary := o.readSummary(); summary != nil && filepath.IsAbs(summary.Corpus) {
		add(corpusLabel, summary.Corpus)
	} else if summary != nil && summary.Corpus != "" {
		add(corpusLabel, filepath.Join(summary.Folder, summary.Corpus))
	}
	for _, fuzzer := range afl.Instances(o.path) {
		add(fuzzer.Name, filepath.Join(fuzzer.Folder, string(afl.Queue)))
	}
	index.hashed = hashed
	if ctx.Err() == nil {
		index.names = names
		index.due = time.Now().Add(20 * time.Since(began)) // so that it takes a twentieth of a core at most
	}
	return index.names
}

// hash reads no further file once ctx has ended, and keeps those that it has read.
func (index *fileIndex) hash(ctx context.Context, path string) (file hashedFile, ok bool) {
	info, err := os.Stat(path)
	if file = index.hashed[path]; err == nil && unchanged(file.info, info) {
		return file, true
	}
	if err != nil || ctx.Err() != nil {
		return file, false
	}
	input, err := afl.ReadInput(path, shmproto.MaxInput)
	return hashedFile{info, sha256.Sum256(input)}, err == nil
}

// of returns a seed's names: its files on disk, then those of the attached fuzzers that have none
// there, and then the name that it came with. That one is left out if it is a number in a queue,
// which may be another seed's by now.
func (names diskNames) of(view campaign.View, id int, seed *campaign.SeedView) (files []campaign.File) {
	for _, digest := range seed.Digests {
		files = append(files, names[digest]...)
	}
	onDisk := len(files)
	for _, held := range view.Files(id, nil) {
		if !slices.ContainsFunc(files[:onDisk], func(f campaign.File) bool { return f.Fuzzer == held.Fuzzer }) {
			files = append(files, held)
		}
	}
	present := slices.ContainsFunc(files, func(f campaign.File) bool { return f.Name == seed.Name })
	if len(files) == 0 || !present && !strings.HasPrefix(seed.Name, "id:") {
		files = append(files, campaign.File{Name: seed.Name})
	}
	return files
}

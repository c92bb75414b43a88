package launch

import (
	"os"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/corpus"
)

// A listing returns each file that the fuzzers save, once. It leaves out their copies of the corpus's files,
// for which those files stand.
type listing struct {
	output outputFolder
	copies corpus.Copies
	seen   map[string]bool
}

func newListing(output outputFolder, copies corpus.Copies) *listing {
	return &listing{output, copies, map[string]bool{}}
}

type savedFile struct {
	afl.Entry
	found time.Time
}

// next returns the files of a kind that are new since the last call. While the fuzzers run, it
// leaves an empty file for later, since that has yet to be written.
func (l *listing) next(kind afl.Kind, fuzzersRun bool) (files []savedFile, err error) {
	for _, fuzzer := range l.output.fuzzers() {
		entries, err := fuzzer.Entries(kind)
		if err != nil {
			return nil, err
		}
		stats, _ := fuzzer.Stats() // without them, a file's own time says when it was found
		for _, entry := range entries {
			if l.seen[entry.Path] {
				continue
			}
			if kind == afl.Queue && l.copies.Has(entry.Path) {
				l.seen[entry.Path] = true
				continue
			}
			if info, err := os.Stat(entry.Path); fuzzersRun && (err != nil || info.Size() == 0) {
				continue
			}
			l.seen[entry.Path] = true
			files = append(files, savedFile{entry, entry.Found(stats)})
		}
	}
	return files, nil
}

package fuzzer

import (
	"os"
	"path/filepath"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/mutate"
)

// Each fuzzer keeps its mutator's notes in its folder, and reads those in the folders beside it.
// afl-patch/src/core/sharing.c does the same for afl-fuzz. Notes are only hints, so a file that
// cannot be read or written is no error.
const (
	notesFile     = ".dsssched-notes"
	notesInterval = 10 * time.Second
	// Older notes are of a fuzzer that has stopped, and would never fade.
	notesLifetime = 10 * time.Minute
)

func readNotes(path string) []byte {
	notes, _ := afl.ReadInput(path, mutate.LongestNotes)
	return notes
}

func (f *fuzzer) saveNotes() {
	if f.shared.IsZero() { // nothing was mutated
		return
	}
	partial := f.dir.Path(notesFile + ".partial")
	if os.WriteFile(partial, f.mutator.Notes(), 0o600) == nil {
		_ = os.Rename(partial, f.dir.Path(notesFile))
	}
}

// shareNotes writes ours and reads the others', if it is time to.
func (f *fuzzer) shareNotes() {
	if time.Since(f.shared) < notesInterval {
		return
	}
	f.saveNotes()
	f.shared = time.Now()
	if f.noSync {
		return
	}
	var peers [][]byte
	folders, _ := os.ReadDir(f.Output)
	for _, folder := range folders {
		path := filepath.Join(f.Output, folder.Name(), notesFile)
		info, err := os.Stat(path)
		if err == nil && folder.Name() != f.Name && time.Since(info.ModTime()) < notesLifetime {
			peers = append(peers, readNotes(path))
		}
	}
	f.mutator.Borrow(peers)
}

package fuzzer

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// The teacher has a dictionary. The others can write its token only as a lesson.
func TestNotesReachTheNextRunAndThePeers(t *testing.T) {
	const token = "open-sesame-7f3a91"
	target := maze(t, persistent)
	teacher := opened(t, repeatable(t, target, 0, "hello"))
	teacher.mutator.Learn([]byte(token))
	teacher.aim(teacher.queue.entries[0])
	for mutant := ""; mutant != token+"hello"; {
		mutant = string(teacher.mutator.Mutate([]byte("hello")))
	}
	teacher.mutator.NoteFind(1, true)
	teacher.saveNotes()
	notes := readNotes(teacher.dir.Path(notesFile))

	for name, c := range map[string]struct {
		folder string
		age    time.Duration
		learnt bool
	}{
		"its own":        {"default", 2 * notesLifetime, true},
		"a peer":         {"other", 0, true},
		"a stopped peer": {"other", 2 * notesLifetime, false},
	} {
		options := repeatable(t, target, 3000, "hello")
		options.StopAtCrash = true
		path := filepath.Join(options.Output, c.folder, notesFile)
		testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		testenv.Must(t, os.WriteFile(path, notes, 0o600))
		testenv.Must(t, os.Chtimes(path, time.Time{}, time.Now().Add(-c.age)))
		if stats, _ := run(t, options); stats.Crashed != c.learnt {
			t.Errorf("with the notes of %s: %+v", name, stats)
		}
		if left := readNotes(filepath.Join(options.Output, "default", notesFile)); len(left) <= len(notes)/2 {
			t.Errorf("with the notes of %s, it left %d bytes of its own", name, len(left))
		}
	}
}

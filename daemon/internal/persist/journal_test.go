package persist

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"os"
	"reflect"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/daemon/internal/memory"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/internal/warnings"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func open(t *testing.T, folder string) (*Writer, *Journal) {
	t.Helper()
	w, journals, err := Open(Config{Folder: folder, Budget: memory.NewBudget(math.MaxInt64, 0),
		Warnings: warnings.New(slog.New(slog.DiscardHandler))})
	testenv.Must(t, err)
	if len(journals) == 0 {
		return w, w.Begin(store.Summary{Build: "build"})
	}
	return w, journals[0]
}

// Whatever part of a journal has been written, it must read as a plain list would.
func TestAJournalReadsTheSameWhereverItsSeedsAre(t *testing.T) {
	folder, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	w, j := open(t, folder)
	var want []store.Change
	for range 60 {
		for range random.IntN(40) {
			id := len(want)
			want = append(want, store.Change{Seed: &store.Seed{Name: fmt.Sprint(id)}, Trace: store.Trace{byte(id)},
				Input: fmt.Append(nil, id)})
			j.Append(*want[id].Seed, want[id].Trace, want[id].Input)
			amended := random.IntN(len(want))
			want[amended].Seed.Picks++
			j.Amend(amended, *want[amended].Seed)
		}
		switch random.IntN(4) {
		case 0:
			testenv.Must(t, w.Save())
		case 1:
			testenv.Must(t, w.Close())
			w, j = open(t, folder)
		}
		var got []store.Change
		testenv.Must(t, j.Seeds(t.Context(), j.Len(),
			func(seed store.Seed) { got = append(got, store.Change{Seed: &seed}) }))
		id := 0
		testenv.Must(t, j.Traces(t.Context(), 0, j.Len(), func(trace store.Trace) {
			got[id].Trace = slices.Clone(trace)
			id++
		}))
		for id := range got {
			got[id].Input, _ = j.Input(id)
			got[id].Seed.Added = want[id].Seed.Added // the zero time comes back in another zone
		}
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%d seeds read back differently from the %d that were given", len(got), len(want))
		}
	}
	testenv.Must(t, w.Close())
}

func TestTheBacklogOfAFailingDiskIsBounded(t *testing.T) {
	folder := t.TempDir()
	w, j := open(t, folder)
	testenv.Must(t, os.RemoveAll(folder))
	testenv.Must(t, os.WriteFile(folder, nil, 0o600)) // in the way of the folder
	if w.Save() == nil {
		t.Fatal("the disk does not fail")
	}
	megabyte := make([]byte, 1<<20)
	var refusal error
	for refusal == nil && j.Len() < 1000 {
		j.Append(store.Seed{}, megabyte, megabyte[:1])
		refusal = j.AwaitRoom(t.Context())
	}
	if !errors.Is(refusal, shmproto.ErrLimit) || j.Len() != maxBacklog>>20 {
		t.Errorf("after %d MiB: %v", j.Len(), refusal)
	}
	if attempt, _ := j.nextTransaction(); len(attempt.changes) != 1 {
		t.Errorf("an attempt would encode %d MiB", len(attempt.changes))
	}
	_ = w.Close() // which fails too
}

func TestAllIsSavedOnceTheDiskWorksAgain(t *testing.T) {
	folder := t.TempDir()
	w, j := open(t, folder)
	testenv.Must(t, os.RemoveAll(folder))
	testenv.Must(t, os.WriteFile(folder, nil, 0o600))
	for range 20 {
		j.Append(store.Seed{}, nil, make([]byte, probeBytes))
	}
	testenv.Eventually(t, "the failure is a warning",
		func() bool { return len(w.config.Warnings.Report(&status.Document{})) == 1 })
	testenv.Must(t, os.Remove(folder))
	testenv.Eventually(t, "all is saved", j.Saved)
	testenv.Must(t, w.Close())
	w, j = open(t, folder)
	defer w.Close()
	if j.Len() != 20 {
		t.Errorf("%d seeds were saved", j.Len())
	}
}

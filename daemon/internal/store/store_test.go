package store

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/dsssched/dsssched/daemon/matrix"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// sample sets every field that the first release wrote.
func sample(seeds int) (Summary, []Change) {
	at := func(second int) time.Time { return time.Unix(1_700_000_000+int64(second), 5) }
	summary := Summary{
		Build: "build", Target: "./t\xff", Created: at(0), LastAttached: at(1), LastFind: at(2), Cycle: 3, Seeds: seeds,
		SeedBytes:   4,
		SeedsPicked: 5, Edges: 6, Picks: 7, PickedBytes: 8, Fuzzed: 9, Refused: 10, Fallbacks: 11,
	}
	var changes []Change
	for id := range seeds {
		changes = append(changes, Change{
			ID: id, Trace: AppendTrace(nil, []uint32{0, 9, uint32(1<<26 + id)}),
			Input: bytes.Repeat([]byte{byte(id)}, id*10),
			Seed: &Seed{
				Digests: []Digest{{byte(id)}, {1, 2}}, Name: fmt.Sprint("seed\n", id), Length: 1, ExecTime: 2,
				Added: at(3),
				Due:   4, History: History{Picks: 5, LastPicked: at(6), Execs: 7, Spent: 8, Finds: 9},
			},
		})
	}
	return summary, changes
}

func writeSample(t *testing.T, seeds int) (path string) {
	t.Helper()
	s, _, err := Open(t.TempDir(), false)
	if err != nil {
		t.Fatal(err)
	}
	summary, changes := sample(seeds)
	if err := errors.Join(s.Save(summary, changes, nil), s.Close()); err != nil {
		t.Fatal(err)
	}
	return s.Path()
}

func expectSample(t *testing.T, s *Store, campaigns []Summary, seeds int) {
	t.Helper()
	summary, want := sample(seeds)
	var got []Change
	stored, err := s.Seeds("build", 0, seeds)
	err = errors.Join(err, s.Traces("build", 0, seeds, func(trace Trace) {
		got = append(got, Change{ID: len(got), Seed: &stored[len(got)], Trace: slices.Clone(trace)})
	}))
	for id := 0; id < len(got) && err == nil; id++ {
		got[id].Input, err = s.Input("build", id)
	}
	if err != nil || !reflect.DeepEqual(campaigns, []Summary{summary}) || !reflect.DeepEqual(got, want) {
		t.Errorf("read back %+v and %d seeds, %v; the first is %+v", campaigns, len(got), err, got[:min(1, len(got))])
	}
}

func place(t *testing.T, folder string, content []byte) string {
	t.Helper()
	if err := os.WriteFile(filepath.Join(folder, FileName), content, 0o600); err != nil {
		t.Fatal(err)
	}
	return folder
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// The file in testdata is never written again: every later release must read it whole.
func TestFormat1Opens(t *testing.T) {
	unpacked, err := gzip.NewReader(bytes.NewReader(read(t, "testdata/format1.db.gz")))
	if err != nil {
		t.Fatal(err)
	}
	content, err := io.ReadAll(unpacked)
	if err != nil {
		t.Fatal(err)
	}
	s, campaigns, err := Open(place(t, t.TempDir(), content), false)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	expectSample(t, s, campaigns, 20)
}

func TestRoundTripAndLock(t *testing.T) {
	folder := filepath.Dir(writeSample(t, 50))
	s, campaigns, err := Open(folder, false)
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	expectSample(t, s, campaigns, 50)
	if _, _, err := Open(folder, false); !errors.Is(err, ErrInUse) || !strings.Contains(err.Error(), folder) {
		t.Errorf("a second opening: %v", err)
	}
}

func expectRefusal(t *testing.T, err error, folder string, content []byte, words string) {
	t.Helper()
	path := filepath.Join(folder, FileName)
	if err == nil || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v; want the path and %q", err, words)
	}
	if !bytes.Equal(read(t, path), content) {
		t.Error("the refused file was changed")
	}
}

func TestNewerAndForeignFilesAreLeftAlone(t *testing.T) {
	edited := func(edit func(tx *bolt.Tx) error) []byte {
		path := writeSample(t, 3)
		db, err := bolt.Open(path, 0, nil)
		if err != nil {
			t.Fatal(err)
		}
		if err := errors.Join(db.Update(edit), db.Close()); err != nil {
			t.Fatal(err)
		}
		return read(t, path)
	}
	for words, content := range map[string][]byte{
		"has format 2": edited(func(tx *bolt.Tx) error {
			return tx.Bucket(metaBucket).Put(formatKey, []byte("2"))
		}),
		"no format version": edited(func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) }),
		"it is empty":       {},
		"is damaged":        bytes.Repeat([]byte("not a database "), 1000),
		"left as it is":     read(t, writeSample(t, 100))[:40_000],
	} {
		folder := place(t, t.TempDir(), content)
		_, _, err := Open(folder, false)
		expectRefusal(t, err, folder, content, words)
	}
}

// A healthy file must never be taken for a damaged one, whatever shape its trees have.
func TestChurnedFilesPassTheCheck(t *testing.T) {
	folder, random, sizes := t.TempDir(), rand.New(rand.NewPCG(1, 2)), map[string]int{}
	for range testenv.Scale(25, 500) {
		s, campaigns, err := Open(folder, false)
		if err != nil || len(campaigns) != len(sizes) {
			t.Fatalf("%d campaigns, want %d: %v", len(campaigns), len(sizes), err)
		}
		build := fmt.Sprint("build", random.IntN(4))
		if random.IntN(4) == 0 {
			delete(sizes, build)
			err = s.Drop(build)
		} else {
			from := random.IntN(sizes[build] + 1)
			sizes[build] += random.IntN(300)
			summary, changes := sample(sizes[build])
			summary.Build = build
			err = s.Save(summary, changes[from:], nil)
		}
		if err = errors.Join(err, s.Close()); err != nil {
			t.Fatal(err)
		}
	}
}

// Damage must be refused or harmless; it must never crash or give other values.
func TestRandomDamage(t *testing.T) {
	const seeds = 60
	whole, folder, refused := read(t, writeSample(t, seeds)), t.TempDir(), 0
	random, trials := rand.New(rand.NewPCG(3, 4)), testenv.Scale(150, 5000)
	used := len(bytes.TrimRight(whole, "\x00"))/4096 + 1
	for range trials {
		content := bytes.Clone(whole)
		// a bad meta page is a torn commit, which bbolt rolls back
		page := content[4096*(2+random.IntN(used-2)):][:4096]
		switch random.IntN(3) {
		case 0:
			clear(page)
		case 1:
			page[random.IntN(64)] ^= 1 << random.IntN(8)
		case 2:
			page[random.IntN(len(page))] ^= 1 << random.IntN(8)
		}
		place(t, folder, content)
		if s, campaigns, err := Open(folder, false); err != nil {
			expectRefusal(t, err, folder, content, "")
			refused++
		} else {
			expectSample(t, s, campaigns, seeds)
			_ = s.Close()
		}
	}
	if refused < trials/4 {
		t.Errorf("only %d were refused, so the damage missed the data", refused)
	}
}

func TestTracesSurviveTheirPacking(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		var words []uint32
		var slow []byte
		for word := uint32(0); random.IntN(20) != 0; {
			gap := random.Uint32N(1 << random.IntN(23))
			word += gap
			words, slow = append(words, word), binary.AppendUvarint(slow, uint64(gap))
		}
		packed := AppendTrace(nil, words)
		if got := packed.AppendWords([]uint32{7}); !bytes.Equal(packed, slow) || !slices.Equal(got[1:], words) {
			t.Fatalf("%v became %x and then %v", words, packed, got[1:])
		}
	}
}

func TestScoresComeBackOnlyIfTheyApply(t *testing.T) {
	const seeds = scoresChunk + 3
	s, _, err := Open(t.TempDir(), false)
	testenv.Must(t, err)
	defer s.Close()
	m := matrix.New(0)
	for id := range uint32(seeds) {
		m.Add([]uint32{id % 7, 7 + id})
	}
	summary, changes := sample(seeds)
	testenv.Must(t, s.Save(summary, changes, &Scores{Bits: "edges", Scores: m.Scores()}))
	if got, err := s.Scores("build", "edges", seeds); err != nil || !reflect.DeepEqual(got, m.Scores()) {
		t.Errorf("read back %d scores that differ: %v", len(got.Sums), err)
	}
	if got, err := s.Scores("build", "classes", seeds); err != nil || len(got.Sums) != 0 {
		t.Errorf("%d scores for other bits: %v", len(got.Sums), err)
	}
}

func TestADamagedFileIsSetAsideWhole(t *testing.T) {
	content := read(t, writeSample(t, 100))[:40_000]
	folder := t.TempDir()
	for range 2 { // the second must not take the first one's name
		s, campaigns, err := Open(place(t, folder, content), true)
		if err != nil || len(campaigns) != 0 || s.SetAside == nil {
			t.Fatalf("%d campaigns, %v", len(campaigns), err)
		}
		testenv.Must(t, s.Close())
	}
	kept, _ := filepath.Glob(filepath.Join(folder, FileName+".damaged-*"))
	if len(kept) != 2 || !bytes.Equal(read(t, kept[0]), content) {
		t.Errorf("kept %v", kept)
	}
}

func TestADeletedFolderComesBackWithItsContents(t *testing.T) {
	folder := filepath.Dir(writeSample(t, 50))
	s, _, err := Open(folder, false)
	testenv.Must(t, err)
	for _, lost := range []string{folder, s.Path()} {
		testenv.Must(t, os.RemoveAll(lost))
		if restored, err := s.Mend(); !restored || err != nil {
			t.Fatalf("without %s: restored %v, %v", lost, restored, err)
		}
	}
	if _, _, err := Open(folder, false); !errors.Is(err, ErrInUse) {
		t.Errorf("the new folder is not locked: %v", err)
	}
	testenv.Must(t, s.Close())
	s, campaigns, err := Open(folder, false)
	testenv.Must(t, err)
	defer s.Close()
	expectSample(t, s, campaigns, 50)
}

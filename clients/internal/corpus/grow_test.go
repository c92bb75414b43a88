package corpus

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// grow runs Grow on "corpus" and "out".
func grow(t *testing.T, g Growth, programs ...string) Grown {
	t.Helper()
	g.Folder, g.Finds, g.Note = "corpus", []string{"out"}, func(text string) { t.Log(text) }
	for _, program := range programs {
		g.Builds = append(g.Builds, NewTracer(open(t, program), Options{Timeout: patient}))
	}
	grown, err := Grow(t.Context(), g)
	testenv.Must(t, err)
	return grown
}

// expectCorpus compares what the files of "corpus" hold, whatever their names.
func expectCorpus(t *testing.T, want ...string) {
	t.Helper()
	slices.Sort(want)
	if got := slices.Sorted(maps.Values(contents(t, "corpus"))); !slices.Equal(got, want) {
		t.Errorf("the corpus holds %q, want %q", got, want)
	}
}

const queue = "out/f/queue/id:00000"

func TestGrowAddsOnlyWhatHasANewEdge(t *testing.T) {
	program := letters(t)
	tree(t, map[string]string{
		"corpus/mine": "a 1", "corpus/other": "a 22",
		queue + "0": "a 1", queue + "1": "aa", queue + "2": "aaa", queue + "3,+cov": "b, too", queue + "4": "b",
		"out/f/crashes/id:000000": "c",
	})
	want := contents(t, "corpus")
	maps.Copy(want, byHash("b"))
	got := grow(t, Growth{}, program)
	if got.Before != 2 || got.Added != 1 || got.Removed != 0 || got.Edges != got.EdgesBefore+1 {
		t.Errorf("the first time: %+v", got)
	}
	expectFolder(t, "corpus", want)
	if got := grow(t, Growth{}, program); got.Added != 0 || got.Edges != got.EdgesBefore {
		t.Errorf("the second time: %+v", got)
	}
	got = grow(t, Growth{Prune: true}, program)
	if got.Added != 0 || got.Removed != 1 || got.Edges != got.EdgesBefore {
		t.Errorf("pruning: %+v", got)
	}
	expectCorpus(t, "a 1", "b")

	testenv.Must(t, os.RemoveAll("corpus"))
	grow(t, Growth{Prune: true}, program)
	expectFolder(t, "corpus", byHash("aa", "b"))

	tree(t, nil)
	if got := grow(t, Growth{Prune: true}, program); got != (Grown{}) {
		t.Errorf("from nothing: %+v", got)
	}
}

func TestEveryBuildHasASay(t *testing.T) {
	plain, variant := letters(t), letters(t, "-DVARIANT")
	tree(t, map[string]string{"corpus/1": "a", "corpus/2": "b", queue + "0": "va"})
	if got := grow(t, Growth{}, plain); got.Added != 0 {
		t.Fatalf("the plain build alone tells the find apart: %+v", got)
	}
	grow(t, Growth{}, plain, variant)
	expectCorpus(t, "a", "b", "va")

	// What crashes one build stays, and does not stand in for the longer "c  ".
	tree(t, map[string]string{"corpus/1": "a", "corpus/2": "v", "corpus/3": "Xc", "corpus/4": "c  ", "corpus/5": "X",
		"corpus/6": "a "})
	grow(t, Growth{Prune: true}, plain, variant)
	expectCorpus(t, "a", "v", "Xc", "c  ", "X")
}

func TestPruningLeavesWhatIsNoInput(t *testing.T) {
	program := letters(t)
	files := map[string]string{"corpus/input": "a, the longest", "corpus/second": "b", "corpus/spare": "b "}
	// Each is shorter than the input, and takes its edges.
	for _, name := range strings.Fields("README.md LICENSE .gitattributes sub/.gitkeep x.dict known.json words/1 " +
		"tokens target.cfg old/f/queue/id:000000 old/f/fuzzer_stats") {
		files["corpus/"+name] = "aeh"
	}
	tree(t, files)
	testenv.Must(t, os.Symlink("spare", "corpus/COPYING"))
	tracer := NewTracer(open(t, program, "--settings=corpus/target.cfg"), Options{Timeout: patient})
	keep := []string{"./corpus/known.json", "corpus/words/", "corpus/tokens@1", "missing", "."}
	testenv.Must(t, os.WriteFile("corpus/redundant", []byte("b  "), 0o644))
	got := grow(t, Growth{Prune: true, Keep: keep, Builds: []*Tracer{tracer}})
	if got.Removed != 1 || exists("corpus/redundant") {
		t.Errorf("%+v", got)
	}
	for name := range files {
		if !exists(name) {
			t.Errorf("%s is gone", name)
		}
	}
}

func TestPruningLeavesWhatIsInDoubt(t *testing.T) {
	program := letters(t)
	files := map[string]string{"corpus/plain": " ", "corpus/hang": "H", "corpus/fickle": "!", "corpus/redundant": "  "}
	for _, letter := range "abcdefgh" {
		files["corpus/"+string(letter)] = "?" + string(letter)
	}
	tree(t, files)
	want := contents(t, "corpus")
	delete(want, "redundant")
	testenv.Eventually(t, "no run but the hang's is over the timeout", func() bool {
		tracer := NewTracer(open(t, program), Options{Timeout: 500 * time.Millisecond})
		grow(t, Growth{Prune: true, Builds: []*Tracer{tracer}})
		return !exists("corpus/redundant") || !exists("corpus/plain")
	})
	expectFolder(t, "corpus", want)
}

func TestAnEdgeThatOneInputOnlySometimesTakesIsKeptFromAnother(t *testing.T) {
	program := letters(t)
	tree(t, map[string]string{"corpus/1": "?a", "corpus/2": "a, surly", "corpus/3": "a, surly too"})
	grow(t, Growth{Prune: true}, program)
	expectCorpus(t, "?a", "a, surly")
}

func TestGrowLosesNothingAtItsDeadline(t *testing.T) {
	program := letters(t)
	files := map[string]string{
		"corpus/1": "a", "corpus/2": "a ", "corpus/3": "b",
		queue + "0,orig:1": "a", queue + "1,+cov": "c", queue + "2": "cc", queue + "3": "H",
	}
	// The deadline has passed already, or passes during the hang.
	for _, allowed := range []time.Duration{-time.Second, 500 * time.Millisecond} {
		tree(t, files)
		if got := grow(t, Growth{Prune: true, Deadline: time.Now().Add(allowed)}, program); !got.CutShort {
			t.Errorf("%+v", got)
		}
		expectCorpus(t, "a", "a ", "b", "c")
	}
}

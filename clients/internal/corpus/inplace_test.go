package corpus

import (
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func quirks(t *testing.T, args ...string) []string {
	return append([]string{testenv.Target(t, "testdata/targets/quirks.c")}, args...)
}

func byHash(inputs ...string) map[string]string {
	files := map[string]string{}
	for _, input := range inputs {
		files[afl.HashName([]byte(input))] = input
	}
	return files
}

func minimizeInPlace(t *testing.T, naming Naming, inputs ...string) (notes string, err error) {
	source := Source{Inputs: inputs, Target: quirks(t), Timeout: time.Minute, Jobs: 2, Note: func(text string) { notes += text + "\n" }}
	err = Minimize(t.Context(), source, Minimization{Bits: policy.Classes, Naming: naming}, io.Discard)
	return notes, err
}

func TestInPlace(t *testing.T) {
	tree(t, map[string]string{
		"in/x": "x", "in/x-copy": "x", "in/long": "x and more", "in/crash": "abort", "in/taken": "y and more",
		"in/" + stagingFolder + "/torn": "y", "more/taken": "y", "more/same": "x",
	})
	_, err := minimizeInPlace(t, OwnNames, "in", "more")
	testenv.Must(t, err)
	expectFolder(t, "in", map[string]string{"x": "x", "2-taken": "y", "crash": "abort"})
	expectFolder(t, "more", map[string]string{"taken": "y", "same": "x"})
	if exists("in/" + stagingFolder) {
		t.Error("the staging folder is left")
	}

	want := byHash("x", "y")
	want["crash"] = "abort"
	for range 2 {
		_, err = minimizeInPlace(t, HashNames, "in")
		testenv.Must(t, err)
		expectFolder(t, "in", want)
	}
}

func TestInPlaceAmongLinks(t *testing.T) {
	tree(t, map[string]string{"in/real": "x", "in/sub/y": "y", "in/spare": "x spare", "outside/x": "x outside", "outside/y": "y outside"})
	// Each link comes first by name, and so is the one that is kept.
	for link, to := range map[string]string{"a-link": "b-link", "b-link": "real", "alias": "sub", "away": "../outside", "pointer": "../outside/y"} {
		testenv.Must(t, os.Symlink(to, "in/"+link))
	}
	notes, err := minimizeInPlace(t, OwnNames, "in")
	testenv.Must(t, err)
	expectFolder(t, "in", map[string]string{"a-link": "x", "b-link": "x", "real": "x", "alias": "", "away": ""})
	expectFolder(t, "in/sub", map[string]string{"y": "y"})
	expectFolder(t, "outside", map[string]string{"x": "x outside", "y": "y outside"})
	testenv.ExpectText(t, notes, "left 2 files in place")
}

func TestInPlaceWithAnInputFolderInsideIt(t *testing.T) {
	tree(t, map[string]string{"in/x": "x", "in/new/y": "y", "in/new/long": "y and more"})
	_, err := minimizeInPlace(t, OwnNames, "in", "in/new")
	testenv.Must(t, err)
	expectFolder(t, "in/new", map[string]string{"y": "y"})
}

func TestInPlaceRefusals(t *testing.T) {
	files := map[string]string{"in/a": "x", "in/b": "y", "in/c": "xx", "out/f/fuzzer_stats": "", "out/f/queue/a": "x"}
	tree(t, files)
	for _, folder := range []string{"out", "out/f", "out/f/queue"} {
		_, err := minimizeInPlace(t, OwnNames, folder)
		testenv.ExpectText(t, fmt.Sprint(err), "belongs to a fuzzer")
	}

	rival, err := os.Open("in")
	testenv.Must(t, err)
	testenv.Must(t, unix.Flock(int(rival.Fd()), unix.LOCK_EX))
	_, err = minimizeInPlace(t, OwnNames, "in")
	testenv.ExpectText(t, fmt.Sprint(err), "another process is changing in")
	rival.Close()

	c, _ := load(t, Source{Target: quirks(t)})
	testenv.Must(t, os.WriteFile("in/a", []byte("changed"), 0o644))
	_, err = c.update(t.Context(), change{keep: []int{0, 1}, prune: true}, nil)
	testenv.ExpectText(t, fmt.Sprint(err), "in/a has changed")
	_, err = c.update(t.Context(), change{keep: []int{1, 2}, prune: true}, func(string) {})
	testenv.Must(t, err)
	expectFolder(t, "in", map[string]string{"a": "changed", "b": "y", "c": "xx"})
}

// A spy is a context that calls look wherever the work could stop.
type spy struct {
	context.Context
	look func()
}

func (s spy) Err() error {
	s.look()
	return nil
}

func TestEveryStateOfAnUpdateIsWhole(t *testing.T) {
	old := map[string]string{"a": "x long", "b": "y long", "c": "w long"}
	tree(t, map[string]string{"in/a": old["a"], "in/b": old["b"], "in/c": old["c"], "more/x": "x", "more/y": "y"})
	c, _ := load(t, Source{Inputs: []string{"in", "more"}, Target: quirks(t)})
	kept := byHash("w long", "x", "y")
	holds := func(files, part map[string]string) bool {
		merged := maps.Clone(files)
		maps.Copy(merged, part)
		return maps.Equal(merged, files)
	}
	all := maps.Clone(old)
	maps.Copy(all, kept)
	looks := 0
	ctx := spy{t.Context(), func() {
		looks++
		if now := contents(t, "in"); !holds(all, now) || !holds(now, old) && !holds(now, kept) {
			t.Errorf("a kill would leave %q", now)
		}
	}}
	_, err := c.update(ctx, change{keep: []int{2, 3, 4}, naming: HashNames, rename: true, prune: true}, nil)
	testenv.Must(t, err)
	expectFolder(t, "in", kept)
	if looks != len(old)+len(kept) {
		t.Errorf("looked %d times", looks)
	}
}

func TestGrow(t *testing.T) {
	tree(t, map[string]string{
		"corpus/mine": "x, but long", "corpus/spare": "x, and even longer", "corpus/dear": "x, and spared", "corpus/crash": "abort",
		"out/f/queue/id:000000": "x, but long", "out/f/queue/id:000001": "y long", "out/f/queue/id:000002": "y",
		"out/f/crashes/id:000000": "abort x",
	})
	var notes []string
	grow := func(folder string, prune bool, finds ...string) Grown {
		t.Helper()
		note := func(text string) { notes = append(notes, text) }
		grown, err := Grow(t.Context(), Growth{Folder: folder, Finds: finds, Prune: prune, Keep: []string{"./corpus/dear"}, Target: quirks(t), Timeout: time.Minute, Note: note})
		testenv.Must(t, err)
		return grown
	}
	want := contents(t, "corpus")
	maps.Copy(want, byHash("y"))
	if got := grow("corpus", false, "out"); got.Before != 3 || got.Added != 1 || got.Removed != 0 || got.Edges <= got.EdgesBefore {
		t.Errorf("the first time: %+v", got)
	}
	expectFolder(t, "corpus", want)
	if !slices.Equal(notes, []string{"corpus/crash crashes the target (aborted); left out"}) {
		t.Errorf("notes: %s", strings.Join(notes, "\n"))
	}
	if got := grow("corpus", false, "out"); got.Added != 0 || got.Edges != got.EdgesBefore {
		t.Errorf("the second time: %+v", got)
	}
	if got := grow("corpus", true, "out"); got.Added != 0 || got.Removed != 1 || got.Edges != got.EdgesBefore {
		t.Errorf("pruning: %+v", got)
	}
	delete(want, "spare")
	expectFolder(t, "corpus", want)

	if got := grow("new/corpus", true); got != (Grown{}) {
		t.Errorf("from nothing: %+v", got)
	}
	grow("new/corpus", false, "out")
	expectFolder(t, "new/corpus", byHash("x, but long", "y"))
}

package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func byHash(inputs ...string) map[string]string {
	files := map[string]string{}
	for _, input := range inputs {
		files[afl.HashName([]byte(input))] = input
	}
	return files
}

// minimize returns the notes, and then the summary.
func minimize(t *testing.T, build *target.Build, m Minimization, inputs ...string) (string, error) {
	var out strings.Builder
	source := Source{Inputs: inputs, Build: build, Options: Options{Timeout: patient}}
	source.Note = func(text string) { out.WriteString(text + "\n") }
	m.Bits = policy.Classes
	err := Minimize(t.Context(), source, m, &out)
	return out.String(), err
}

func quirks(t *testing.T) *target.Build {
	return open(t, testenv.Target(t, "testdata/targets/quirks.c"))
}

func minimizeInPlace(t *testing.T, naming Naming, inputs ...string) (string, error) {
	return minimize(t, quirks(t), Minimization{Naming: naming}, inputs...)
}

func TestSlowAndLongInputsAreKept(t *testing.T) {
	build, long := open(t, letters(t)), strings.Repeat(" ", forkserver.MaxInput+1)
	// A slow input does not stand in for one that a fuzzer can use.
	files := map[string]string{"slow": "Sa", "slower": "Sa ", "quick": "a  ", "long": long}
	tree(t, map[string]string{"in/slow": "Sa", "in/slower": "Sa ", "in/quick": "a  ", "in/long": long})
	for _, output := range []string{"small", ""} {
		said, err := minimize(t, build, Minimization{Slow: 250 * time.Millisecond, Output: output}, "in")
		testenv.Must(t, err)
		testenv.ExpectText(t, said, "slower takes", "kept untraced", "(100.0%)")
		if got := contents(t, cmp.Or(output, "in")); !maps.Equal(got, files) {
			t.Errorf("kept %q", slices.Collect(maps.Keys(got)))
		}
	}
}

func TestNoShareIsGivenOfAnUnknownWhole(t *testing.T) {
	build := open(t, letters(t, "-DVARIANT"))
	for _, odd := range []string{"X", "?b"} {
		tree(t, map[string]string{"in/a": "a", "in/c": "c", "in/odd": odd})
		var said string
		testenv.Eventually(t, "the odd input has shown itself", func() bool {
			testenv.Must(t, os.RemoveAll("small"))
			said, _ = minimize(t, build, Minimization{Output: "small"}, "in")
			return strings.Contains(said, "left out") || strings.Contains(said, "the target is unstable in main")
		})
		if !strings.Contains(said, "\ncoverage ") || strings.Contains(said, "%") {
			t.Errorf("with %q:\n%s", odd, said)
		}
	}
}

func TestNoiseDoesNotHideThatTheInputIsNotRead(t *testing.T) {
	program, inputs := testenv.Target(t, "testdata/targets/quirks.c"), map[string]string{"in/y": "y"}
	for i := range 12 {
		inputs[fmt.Sprint("in/x", i)] = fmt.Sprint("x", i)
	}
	tree(t, inputs)
	_, err := minimize(t, open(t, program, "/dev/null", "noisy"), Minimization{}, "in")
	testenv.ExpectText(t, fmt.Sprint(err), "all 13 traces are equal")

	// Nor does it keep inputs that differ only by chance.
	_, err = minimize(t, open(t, program, "@@", "noisy"), Minimization{}, "in")
	testenv.Must(t, err)
	if kept := contents(t, "in"); len(kept) != 2 || kept["y"] != "y" {
		t.Errorf("kept %q", kept)
	}
}

func TestStateInTheTargetHidesNoInput(t *testing.T) {
	build := open(t, testenv.Target(t, "clients/internal/corpus/testdata/stateful.c"))
	tree(t, map[string]string{"in/1": "a1", "in/2": "b1", "in/3": "a!", "in/4": "b2", "in/5": "a2", "in/6": "a3"})
	_, err := minimize(t, build, Minimization{Output: "small"}, "in")
	testenv.Must(t, err)
	expectFolder(t, "small", map[string]string{"2": "b1", "3": "a!"})
}

func TestInPlace(t *testing.T) {
	tree(t, map[string]string{
		"in/x": "x", "in/x-copy": "x", "in/long": "x and more", "in/crash": "abort", "in/taken": "y and more",
		"in/" + stagingFolder + "/torn": "y", "more/taken": "y", "more/same": "x",
		"in/README": "x", "in/.gitkeep": "",
	})
	_, err := minimizeInPlace(t, OwnNames, "in", "more")
	testenv.Must(t, err)
	expectFolder(t, "in", map[string]string{"x": "x", "2-taken": "y", "crash": "abort", "README": "x", ".gitkeep": ""})
	expectFolder(t, "more", map[string]string{"taken": "y", "same": "x"})
	if exists("in/" + stagingFolder) {
		t.Error("the staging folder is left")
	}

	want := byHash("x", "y")
	want["crash"], want["README"], want[".gitkeep"] = "abort", "x", ""
	for range 2 {
		_, err = minimizeInPlace(t, HashNames, "in")
		testenv.Must(t, err)
		expectFolder(t, "in", want)
	}
}

func TestInPlaceAmongLinks(t *testing.T) {
	tree(t, map[string]string{"in/real": "x", "in/sub/y": "y", "in/spare": "x spare", "outside/x": "x outside",
		"outside/y": "y outside"})
	// Each link comes first by name, and so is the one that is kept.
	for link, to := range map[string]string{"a-link": "b-link", "b-link": "real", "alias": "sub", "away": "../outside",
		"pointer": "../outside/y"} {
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

	testenv.Must(t, errors.Join(os.Mkdir("bare", 0o755), os.WriteFile("bare/README", nil, 0o644)))
	_, err := minimizeInPlace(t, OwnNames, "bare")
	testenv.ExpectText(t, fmt.Sprint(err), "bare holds no input files")

	rival, err := os.Open("in")
	testenv.Must(t, err)
	testenv.Must(t, unix.Flock(int(rival.Fd()), unix.LOCK_EX))
	_, err = minimizeInPlace(t, OwnNames, "in")
	testenv.ExpectText(t, fmt.Sprint(err), "another process is changing in")
	rival.Close()

	c, _ := load(t, Source{Build: quirks(t)})
	testenv.Must(t, os.WriteFile("in/a", []byte("changed"), 0o644))
	all := c.files()
	_, _, err = (&change{folder: "in", rely: all[:2], remove: all[2:]}).apply(t.Context())
	testenv.ExpectText(t, fmt.Sprint(err), "in/a has changed")
	_, _, err = (&change{folder: "in", rely: all[1:], remove: all[:1], note: func(string) {}}).apply(t.Context())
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
	c, _ := load(t, Source{Inputs: []string{"in", "more"}, Build: quirks(t)})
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
	_, _, err := (&change{folder: "in", add: c.files()[2:], remove: c.files()[:3], naming: HashNames}).apply(ctx)
	testenv.Must(t, err)
	expectFolder(t, "in", kept)
	if looks != len(old)+len(kept) {
		t.Errorf("looked %d times", looks)
	}
}

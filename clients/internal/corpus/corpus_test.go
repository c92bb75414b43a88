package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// tree makes a fresh working directory that holds the files.
func tree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		testenv.Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		testenv.Must(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

// load reads the folder "in", and returns the corpus and the notes.
func load(t *testing.T, source Source) (*Corpus, string) {
	t.Helper()
	var notes strings.Builder
	if source.Inputs == nil {
		source.Inputs = []string{"in"}
	}
	source.Jobs = cmp.Or(source.Jobs, 3)
	source.Timeout = time.Minute
	source.Note = func(text string) { notes.WriteString(text + "\n") }
	c, err := Load(t.Context(), source)
	testenv.Must(t, err)
	return c, notes.String()
}

func sameTraces(a, b *Corpus) bool {
	return slices.EqualFunc(a.Seeds, b.Seeds, func(a, b Seed) bool { return slices.Equal(a.Trace, b.Trace) })
}

func eightEdges(hits int) (text string) {
	for edge := 1; edge <= 8; edge++ {
		text += fmt.Sprintf("%d:%d\n", edge, hits)
	}
	return text
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		name, a, b string
		values     Values
		classOfA   uint32
		note       string
	}{
		{"a value over 8 in any file", "1:5", "2:9", Guess, 3, ""},
		{"classes among counts", "1:6", "1:20", Guess, 3, "hit counts (maps/b) and classes (maps/a)"},
		{"small counts among counts", "1:6\n2:5", "1:20\n2:7", Guess, 3, ""},
		{"classes among counts, told raw", "1:6", "1:20", Raw, 3, ""},
		{"binary classes among counts", "\x00\x10", "\x00\x09", Guess, 5, "hit counts (maps/b) and classes (maps/a)"},
		{"edges among counts", eightEdges(1), eightEdges(9), Guess, 0, "afl-showmap -e (maps/a)"},
		{"none over 8", "1:5", "2:8", Guess, 4, "read as classes"},
		{"only ones", "1:1", "2:1", Guess, 0, ""},
		{"told raw", "1:5", "2:8", Raw, 3, ""},
		{"told classes", "1:5", "2:8", Classes, 4, ""},
		{"binary classes", "\x00\x08\x00", "\x00\x00\x80", Guess, 3, "single bit"},
		{"binary counts in any file", "\x00\x08\x00", "\x00\x00\x03", Guess, 4, ""},
		{"binary, told raw", "\x00\x08\x00", "\x00\x00\x80", Raw, 4, ""},
		{"binary beside raw text", "\x00\x02", "2:9", Guess, 1, "mixed kinds: text (maps/b) and binary (maps/a)"},
		{"binary of two sizes", "\x00\x01", "\x00\x00\x01", Guess, 0, "maps/a has 2 bytes and maps/b has 3"},
	} {
		t.Run(c.name, func(t *testing.T) {
			tree(t, map[string]string{"in/a": "a", "in/b": "b", "maps/a": c.a, "maps/b": c.b})
			got, notes := load(t, Source{Maps: []string{"maps"}, Values: c.values})
			if want := 1<<3 | c.classOfA; got.Seeds[0].Trace[0] != want {
				t.Errorf("trace %v, want %v first", got.Seeds[0].Trace, want)
			}
			if !strings.Contains(notes, c.note) || c.note == "" && notes != "" {
				t.Errorf("notes %q, want %q", notes, c.note)
			}
		})
	}
}

func TestEdgeZeroOfATraceFileCounts(t *testing.T) {
	tree(t, map[string]string{"in/a": "a", "in/b": "b", "maps/a": "0:1\n1:1", "maps/b": "\x02\x00\x01"})
	c, _ := load(t, Source{Maps: []string{"maps"}})
	if a, b := c.Seeds[0].Trace, c.Seeds[1].Trace; !slices.Equal(a, shmproto.Trace{0, 1 << 3}) || !slices.Equal(b, shmproto.Trace{1, 2 << 3}) {
		t.Errorf("traces %v and %v", a, b)
	}
}

// The classes of every version must be ours, though afl-fuzz's own have changed.
func TestTargetAndShowmapAgree(t *testing.T) {
	inputs := map[string]string{"in/F": "F...", "in/sub/FU": "FU..x"}
	for _, n := range []int{2, 3, 4, 5, 9, 17, 40, 100, 200} {
		inputs["in/"+strings.Repeat("x", n)] = strings.Repeat("x", n)
	}
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		target := afl.Target(t, "testdata/targets/maze.c")
		tree(t, inputs)
		want, _ := load(t, Source{Target: []string{target, "@@"}})
		for _, flags := range []string{"-r", "-b", "-b -r", ""} {
			if flags == "" && afl == testenv.InstalledAFL { // it drops edges
				continue
			}
			folder := "maps" + flags
			showmap := exec.Command(afl.Showmap(t), append(strings.Fields(flags), "-q", "-t", "60000", "-i", "in", "-o", folder, "--", target, "@@")...)
			if log, err := showmap.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, log)
			}
			got, notes := load(t, Source{Maps: []string{folder}})
			if len(got.Seeds) != len(inputs) || !sameTraces(got, want) || strings.Contains(notes, "mixed") {
				t.Errorf("afl-showmap %s gives\n%v\nand the target\n%v\nnotes: %s", flags, got.Seeds, want.Seeds, notes)
			}
		}
	})
}

func TestPersistentTracesDoNotDependOnOrder(t *testing.T) {
	target := testenv.Target(t, "testdata/targets/maze.c", "-DPERSISTENT")
	inputs := map[string]string{}
	for _, letter := range "abcdefghijkl" {
		inputs["in/"+string(letter)] = string(letter)
	}
	tree(t, inputs)
	if _, notes := load(t, Source{Target: []string{target}}); !strings.Contains(notes, "all 12 traces are equal") {
		t.Errorf("inputs that take one path got different traces; notes: %q", notes)
	}
}

func TestShortcutGivesTheTracesOfFreshProcesses(t *testing.T) {
	for _, c := range []struct {
		source string
		flags  []string
		taken  bool
	}{
		{"testdata/targets/maze.c", nil, true},
		{"testdata/targets/maze.c", []string{"-DPERSISTENT"}, true},
		{"clients/internal/corpus/testdata/stateful.c", nil, false},
	} {
		command := []string{testenv.Target(t, c.source, c.flags...)}
		inputs := map[string]string{}
		for _, input := range []string{"F...", "FU..", "FUZ!", "a", "b", "t1", "t2", "t3", "x", "xx", "xxx", "y"} {
			inputs["in/"+input] = input
		}
		tree(t, inputs)
		want, _ := load(t, Source{Target: command})
		got, notes := load(t, Source{Target: command, Shortcut: true, Jobs: 1})
		if !sameTraces(got, want) || strings.Contains(notes, "running every input alone") == c.taken {
			t.Errorf("%s %s: got\n%v\nwant\n%v\nnotes: %s", c.source, c.flags, got.Seeds, want.Seeds, notes)
		}
	}
}

// A corpus this large is probed first, and outlasts the target's loop of 1,000 runs.
func TestShortcutOnALargeCorpus(t *testing.T) {
	inputs := map[string]string{}
	for i := range 10 * probeFiles {
		inputs[fmt.Sprint("in/", i)] = fmt.Sprint("tu"[i%3/2:], i, strings.Repeat("x", i%5))
	}
	stateless := testenv.Target(t, "testdata/targets/maze.c", "-DPERSISTENT")
	stateful := testenv.Target(t, "clients/internal/corpus/testdata/stateful.c")
	tree(t, inputs)
	for target, taken := range map[string]bool{stateless: true, stateful: false} {
		want, _ := load(t, Source{Target: []string{target}, Jobs: len(AllowedCPUs())})
		got, notes := load(t, Source{Target: []string{target}, Shortcut: true, Jobs: 1})
		if !sameTraces(got, want) || strings.Contains(notes, "running every input alone") == taken {
			t.Errorf("%s: equal traces %v, notes: %s", target, sameTraces(got, want), notes)
		}
	}
}

func TestFilesThatCannotBeInputs(t *testing.T) {
	tree(t, map[string]string{"in/a": "a", "in/huge": "", "in/maps/a": "1:1", "in/maps/huge": "2:1"})
	testenv.Must(t, os.Truncate("in/huge", 1<<40))
	testenv.Must(t, unix.Mkfifo("in/pipe", 0o600))
	c, notes := load(t, Source{Maps: []string{"in/maps"}})
	want := "pipe is not a regular file; left out\nhuge cannot be read: 1,099,511,627,776 bytes are past the limit of 16 MiB; left out\n"
	if len(c.Seeds) != 1 || notes != want {
		t.Errorf("%d seeds, notes:\n%s", len(c.Seeds), notes)
	}
}

func TestLoadStopsWhenCancelled(t *testing.T) {
	tree(t, map[string]string{"in/a": "a", "in/b": "b", "maps/a": "1:1", "maps/b": "2:1"})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	read := 0
	_, err := Load(ctx, Source{Inputs: []string{"in"}, Maps: []string{"maps"}, Jobs: 1, Progress: func(int) { read++; cancel() }})
	if !errors.Is(err, context.Canceled) || read != 1 {
		t.Errorf("read %d files and returned %v", read, err)
	}
}

func TestFailedCopyLeavesNothing(t *testing.T) {
	tree(t, map[string]string{"in/a": "a", "in/b": "bb", "maps/a": "1:1", "maps/b": "2:1"})
	c, _ := load(t, Source{Maps: []string{"maps"}})
	testenv.Must(t, os.WriteFile("in/b", []byte("b"), 0o644))
	err := c.copyTo(t.Context(), []int{0, 1}, "out", OwnNames, nil)
	if left, _ := os.ReadDir("out"); err == nil || !strings.Contains(err.Error(), "b has changed") || len(left) != 0 {
		t.Errorf("error %v, left behind %v", err, left)
	}
}

func TestTakenNames(t *testing.T) {
	long := strings.Repeat("n", 255)
	files := map[string]string{}
	for i, name := range []string{"a/x", "b/x", "c/2-x", "d/" + long, "e/" + long} {
		files["in/"+name] = fmt.Sprint(i)
		files["maps/"+name] = fmt.Sprint(i, ":1")
	}
	tree(t, files)
	c, _ := load(t, Source{Maps: []string{"maps"}})
	testenv.Must(t, c.copyTo(t.Context(), c.all(), "out", OwnNames, func(string) {}))
	expectFolder(t, "out", map[string]string{"x": "0", "3-x": "1", "2-x": "2", long: "3", "2-" + long[2:]: "4"})
}

// contents returns the files directly in a folder.
func contents(t *testing.T, folder string) map[string]string {
	t.Helper()
	entries, err := os.ReadDir(folder)
	testenv.Must(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		if !entry.IsDir() {
			content, _ := os.ReadFile(filepath.Join(folder, entry.Name())) // a broken link shows as empty
			files[entry.Name()] = string(content)
		}
	}
	return files
}

func expectFolder(t *testing.T, folder string, want map[string]string) {
	t.Helper()
	if got := contents(t, folder); !maps.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", folder, got, want)
	}
}

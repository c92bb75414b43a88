package corpus

import (
	"cmp"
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

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/trace"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// patient is a timeout that no run reaches by accident.
const patient = time.Minute

func open(t *testing.T, command ...string) *target.Build {
	t.Helper()
	build, err := target.Open(target.Settings{Command: command})
	testenv.Must(t, err)
	t.Cleanup(func() { build.Close() })
	return build
}

func letters(t *testing.T, flags ...string) string {
	return testenv.Target(t, "clients/internal/corpus/testdata/letters.c", append(flags, "-g", "-O0")...)
}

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
	source.Timeout = patient
	source.Note = func(text string) { notes.WriteString(text + "\n") }
	c, err := Load(t.Context(), source)
	testenv.Must(t, err)
	return c, notes.String()
}

func sameTraces(a, b *Corpus) bool {
	return slices.EqualFunc(a.Seeds, b.Seeds, func(a, b Seed) bool { return slices.Equal(a.Trace, b.Trace) })
}

func TestValues(t *testing.T) {
	for _, c := range []struct {
		name, a, b string
		values     Values
		classOfA   uint32
		note       string
	}{
		{"counts", "1:5", "2:9", "", 3, ""},
		{"counts that could be classes", "1:5", "2:8", "", 3, "pass --values classes"},
		{"the same either way", "1:4", "2:1", "", 3, ""},
		{"told raw", "1:5", "2:8", Raw, 3, ""},
		{"told classes", "1:5", "2:8", Classes, 4, ""},
		{"binary classes", "\x00\x08\x00", "\x00\x00\x80", Classes, 3, ""},
		{"binary counts", "\x00\x08\x00", "\x00\x00\x03", "", 4, ""},
		{"binary of two sizes", "\x00\x01", "\x00\x00\x01", "", 0, "maps/a has 2 bytes and maps/b has 3"},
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
	a, b := c.Seeds[0].Trace, c.Seeds[1].Trace
	if !slices.Equal(a, trace.Trace{0, 1 << 3}) || !slices.Equal(b, trace.Trace{1, 2 << 3}) {
		t.Errorf("traces %v and %v", a, b)
	}
}

// The classes of every version must be ours, though afl-fuzz's own have changed.
func TestTargetAndShowmapAgree(t *testing.T) {
	inputs := map[string]string{"in/F": "F...", "in/sub/FU": "FU..x"}
	for _, n := range []int{2, 3, 4, 5, 9, 17, 40, 100, 200} {
		inputs["in/"+strings.Repeat("x", n)] = strings.Repeat("x", n)
	}
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		program := afl.Target(t, "testdata/targets/maze.c")
		tree(t, inputs)
		want, _ := load(t, Source{Build: open(t, program, "@@")})
		for _, flags := range []string{"-r", "-b", "-b -r", ""} {
			if flags == "" && afl == testenv.InstalledAFL { // it drops edges
				continue
			}
			folder := "maps" + flags
			showmap := exec.Command(afl.Showmap(t),
				append(strings.Fields(flags), "-q", "-t", "60000", "-i", "in", "-o", folder, "--", program, "@@")...)
			if log, err := showmap.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, log)
			}
			values := Classes
			if strings.Contains(flags, "-r") {
				values = ""
			}
			got, notes := load(t, Source{Maps: []string{folder}, Values: values})
			if len(got.Seeds) != len(inputs) || !sameTraces(got, want) || notes != "" {
				t.Errorf("afl-showmap %s gives\n%v\nand the target\n%v\nnotes: %s", flags, got.Seeds, want.Seeds, notes)
			}
		}
	})
}

func TestPersistentTracesDoNotDependOnOrder(t *testing.T) {
	program := testenv.Target(t, "testdata/targets/maze.c", "-DPERSISTENT")
	inputs := map[string]string{}
	for _, letter := range "abcdefghijkl" {
		inputs["in/"+string(letter)] = string(letter)
	}
	tree(t, inputs)
	if _, notes := load(t, Source{Build: open(t, program)}); !strings.Contains(notes, "all 12 traces are equal") {
		t.Errorf("inputs that take one path got different traces; notes: %q", notes)
	}
}

func TestFilesThatCannotBeInputs(t *testing.T) {
	tree(t, map[string]string{"in/a": "a", "in/huge": "", "in/maps/a": "1:1", "in/maps/huge": "2:1"})
	testenv.Must(t, os.Truncate("in/huge", 1<<40))
	testenv.Must(t, unix.Mkfifo("in/pipe", 0o600))
	c, notes := load(t, Source{Maps: []string{"in/maps"}})
	want := "pipe is not a regular file; left out\n" +
		"huge has 1,099,511,627,776 bytes, which is past the limit of 16 MiB; left out\n"
	if len(c.Seeds) != 1 || notes != want {
		t.Errorf("%d seeds, notes:\n%s", len(c.Seeds), notes)
	}
}

func TestFailedCopyLeavesNothing(t *testing.T) {
	tree(t, map[string]string{"in/a": "a", "in/b": "bb", "maps/a": "1:1", "maps/b": "2:1"})
	c, _ := load(t, Source{Maps: []string{"maps"}})
	testenv.Must(t, os.WriteFile("in/b", []byte("b"), 0o644))
	err := copyFiles(t.Context(), c.files(), "out", OwnNames, nil)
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
	testenv.Must(t, copyFiles(t.Context(), c.files(), "out", OwnNames, func(string) {}))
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

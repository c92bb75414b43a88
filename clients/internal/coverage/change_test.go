package coverage

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// patchOf returns a change that has added the marked lines of parser.c.
func patchOf(t *testing.T, comments ...string) *diff.Change {
	t.Helper()
	lines := strings.Split(testenv.ReadFiles(t, "testdata/parser.c")[0], "\n")
	patch := "--- a/other.c\n+++ b/other.c\n@@ -0,0 +1 @@\n+int x;\n--- a/testdata/parser.c\n+++ b/testdata/parser.c\n"
	for _, comment := range comments {
		number := marked(t, "parser.c", comment)
		patch += fmt.Sprintf("@@ -%d,0 +%d @@\n+%s\n", number-1, number, lines[number-1])
	}
	path := filepath.Join(t.TempDir(), "patch")
	testenv.Must(t, os.WriteFile(path, []byte(patch), 0o600))
	change, err := diff.Load(t.Context(), path)
	testenv.Must(t, err)
	return change
}

// preferred returns the names of the inputs with the greatest weight.
func preferred(weights map[uint32]float32, files []corpus.File) (names []string) {
	var greatest float32
	for _, f := range files {
		var weight float32
		for _, edge := range f.Edges() {
			weight = max(weight, weights[edge])
		}
		if weight > greatest {
			greatest, names = weight, nil
		}
		if weight == greatest && weight > 0 {
			names = append(names, filepath.Base(f.Path))
		}
	}
	return names
}

func TestChange(t *testing.T) {
	t.Parallel()
	m := openMeter(t, Options{}, compile(t, "afl-clang-fast -g -O2 main.c parser.c"))
	files := add(t, m, "a", "b?", "b??", "c", "x")

	change := patchOf(t, "loud", "gone")
	testenv.Must(t, m.Check(change))
	s := m.Summary(change)
	loud, nested := marked(t, "parser.c", "loud"), marked(t, "parser.c", "nested")
	if c := s.Change; !c.Unreached() || c.Lines.Total != 1 || c.Missed[0].Line != loud ||
		c.Missed[0].Blocker.Line != nested {
		t.Errorf("%+v", c)
	}
	testenv.ExpectText(t, s.Text(),
		fmt.Sprintf("not run: testdata/parser.c:%d in parse; blocked at testdata/parser.c:%d", loud, nested),
		"no code in this build: b/other.c")
	if names := preferred(m.Prefer(patchOf(t, "loud")), files); !slices.Equal(names, []string{"b?", "b??"}) {
		t.Errorf("for the blocker, %q are preferred", names)
	}

	// The weights already hold for the seed that gets past the blocker.
	weights := m.Prefer(patchOf(t, "loud"))
	files = append(files, add(t, m, "b!")...)
	if names := preferred(weights, files); !slices.Equal(names, []string{"b!"}) {
		t.Errorf("for the change, %q are preferred", names)
	}
	if c := m.Summary(patchOf(t, "heading", "loud", "d")).Change; c.Unreached() ||
		c.Lines != (Count{Reached: 2, Total: 3}) {
		t.Errorf("%+v", c)
	}
	if c := m.Summary(patchOf(t, "gone")).Change; c.Unreached() || c.Lines.Total != 0 {
		t.Errorf("a change without code: %+v", c)
	}
}

func TestChangeMustBeWhatWasCompiled(t *testing.T) {
	t.Parallel()
	folder := filepath.Join(t.TempDir(), "testdata")
	testenv.Must(t, os.CopyFS(folder, os.DirFS("testdata")))
	runIn(t, folder, "clang -gdwarf-5 main.c parser.c -o program")
	parser, text := filepath.Join(folder, "parser.c"), testenv.ReadFiles(t, "testdata/parser.c")[0]
	for now, want := range map[string]string{
		text:        "", // as after a fresh checkout
		"\n" + text: "changed after the build",
		strings.Replace(text, `"loud"`, `"quiet"`, 1): "apply the change",
	} {
		testenv.Must(t, os.WriteFile(parser, []byte(now), 0o600))
		testenv.Must(t, os.Chtimes(parser, time.Time{}, time.Now().Add(time.Minute)))
		err := openMeter(t, Options{Untraced: true}, filepath.Join(folder, "program")).Check(patchOf(t, "loud"))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

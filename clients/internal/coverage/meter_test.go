package coverage

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func expectParser(t *testing.T, m *Meter) {
	t.Helper()
	add(t, m, "b long", "a one", "b?", "c..", "xxx")
	expectInputs(t, m, "parser.c", map[string]string{
		"feature": "b?", "b": "b?", "c": "c..", "heading": "a one", "calls heading": "a one",
		"d": "", "e": "", "loud": "", "table": "", "row": "",
	})
	expectBlocker(t, m, "parser.c", "row", "feature", "b?")
	expectBlocker(t, m, "parser.c", "loud", "nested", "b?")
	expectBlocker(t, m, "parser.c", "e", "switch", "b?")
	if a := ask(t, m, "parser.c", "gone"); a.State != NoCode {
		t.Errorf("a line without code is %s", a.State)
	}

	r := m.Report(nil)
	if first := r.Blockers[0]; first.Line != marked(t, "parser.c", "feature") || first.Behind < 10 ||
		first.Enters[0] != "table" {
		t.Errorf("the first blocker is %+v", first)
	}
	var unentered []string
	for _, f := range r.Unentered {
		unentered = append(unentered, f.Function)
	}
	if !slices.Equal(unentered, []string{"table", "row", "step1", "step2"}) ||
		r.Functions != (Count{Reached: 3, Total: 7}) {
		t.Errorf("of %v functions, these were never entered: %q", r.Functions, unentered)
	}
	if len(r.Files) != 2 || r.Inputs != 5 || r.Unchecked != 0 {
		t.Errorf("%d inputs, %d unchecked, in %+v", r.Inputs, r.Unchecked, r.Files)
	}
}

func TestEachKindOfBuild(t *testing.T) {
	for _, command := range []string{
		"afl-clang-fast -g -O0 -fno-pie -no-pie main.c",
		"afl-clang-fast -g -O2 -fsanitize=fuzzer harness.c",
		"afl-clang-fast -g -O1 -fsanitize=address main.c",
		"clang -gdwarf-4 -O1 -static main.c",
		"clang -g -O1 -fsanitize=fuzzer harness.c",
		"gcc -g -O0 -Wl,--discard-all main.c",
		"gcc -g -O1 -flto -fcf-protection main.c",
	} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			expectParser(t, openMeter(t, Options{}, compile(t, command+" parser.c")))
		})
	}
}

func TestSharedLibraryBehindAScript(t *testing.T) {
	t.Parallel()
	library := compile(t, "afl-clang-fast -g -O1 -shared -fPIC parser.c")
	program := compile(t, "afl-clang-fast -g -O1 main.c "+library)
	expectParser(t, openMeter(t, Options{}, program, "@@"))

	script := filepath.Join(t.TempDir(), "script")
	testenv.Must(t, os.WriteFile(script, []byte("#!/bin/sh\n"+program+` "$1"; exit`), 0o700))
	expectParser(t, openMeter(t, Options{Untraced: true}, script, "@@"))
}

func TestCxxAndRust(t *testing.T) {
	for file, compiler := range map[string]string{"shapes.cc": "afl-clang-fast++ -g -O1",
		"shapes.rs": "rustc -g -Copt-level=1"} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			m := openMeter(t, Options{}, compile(t, compiler+" "+file))
			add(t, m, "tt")
			expectInputs(t, m, file, map[string]string{"throws": "tt", "caught": "tt", "returned": "", "never": ""})
			add(t, m, "a")
			expectInputs(t, m, file, map[string]string{"returned": "a"})
			expectBlocker(t, m, file, "never", "condition", "a")
			if files := m.Report(nil).Files; len(files) != 1 {
				t.Errorf("the standard library is counted: %+v", files)
			}
		})
	}
}

func TestUnrulyTarget(t *testing.T) {
	t.Parallel()
	library, program := compile(t, "clang -g -shared -fPIC parser.c"), compile(t, "clang -g unruly.c")
	m := openMeter(t, Options{Untraced: true}, program, "@@", library)
	add(t, m, "c", "f", "k", "l", "o", "r", "s", "t", "x", "z")
	m.options.Timeout = time.Second
	add(t, m, "h")
	expectInputs(t, m, "unruly.c", map[string]string{
		"faults": "c", "after the fault": "", "exits": "x", "after the exit": "", "hangs": "h", "thread": "t",
		"child": "f", "handler": "s", "kills its group": "k", "removes its input": "r", "last": "z",
	})
	expectInputs(t, m, "parser.c", map[string]string{"b": "l", "c": ""})
	testenv.Eventually(t, "no process of the target is left", func() bool {
		processes, err := procfs.AllProcs()
		testenv.Must(t, err)
		return !slices.ContainsFunc(processes, func(p procfs.Proc) bool {
			running, _ := p.Executable()
			return running == program
		})
	})
}

// The slow way is one job that runs every input, in one go.
func TestTracesAndJobsAndBatchesChangeNothing(t *testing.T) {
	t.Parallel()
	program := compile(t, "afl-clang-fast -g -O2 main.c parser.c")
	random := rand.New(rand.NewPCG(3, 4))
	var inputs []string
	for i := range 150 {
		inputs = append(inputs, fmt.Sprintf("%c%c%s%d", "abcdx"[random.IntN(5)], "!?"[random.IntN(2)],
			strings.Repeat(".", random.IntN(40)), i))
	}
	lengths := func(m *Meter) map[Place]int {
		shortest := map[Place]int{}
		for _, f := range m.files {
			for _, l := range f.lines {
				if l.input != nil {
					shortest[l.place()] = l.input.length
				}
			}
		}
		return shortest
	}
	slow := openMeter(t, Options{Untraced: true, Jobs: 1}, program)
	add(t, slow, inputs...)
	parallel := openMeter(t, Options{Untraced: true, Jobs: 3}, program)
	add(t, parallel, inputs...)
	var runs atomic.Int64
	traced := openMeter(t, Options{Progress: func(int) { runs.Add(1) }}, program)
	files := add(t, traced, inputs[:50]...)
	files = append(files, add(t, traced, inputs[50:]...)...)
	if want := lengths(slow); !reflect.DeepEqual(lengths(parallel), want) || !reflect.DeepEqual(lengths(traced), want) {
		t.Errorf("the shortest inputs differ:\n%v\n%v\n%v", want, lengths(parallel), lengths(traced))
	}
	if s := traced.Summary(nil); runs.Load() > 20 || s.Inputs != len(inputs) {
		t.Errorf("%d runs for %d inputs", runs.Load(), s.Inputs)
	}

	view := traced.View()
	path, _ := filepath.Abs("testdata/parser.c")
	for comment, prefix := range map[string]string{"feature": "", "heading": "a", "b": "b", "nested": "b", "loud": "b!",
		"d": "d"} {
		edges := view.EdgesAt(path, marked(t, "parser.c", comment))
		for _, f := range files {
			hits := slices.ContainsFunc(f.Edges(), func(edge uint32) bool { return slices.Contains(edges, edge) })
			if hits != strings.HasPrefix(filepath.Base(f.Path), prefix) {
				t.Fatalf("by the edges %v, that %s reaches line %q is %v", edges, f.Path, comment, hits)
			}
		}
	}
}

func TestFileWithoutInstrumentationIsMeasuredToo(t *testing.T) {
	t.Parallel()
	m := openMeter(t, Options{}, compile(t, "afl-clang-fast -g main.c "+compile(t, "clang -g -c -fPIC parser.c")))
	expectParser(t, m)
}

func TestInputsThatWereCutShortAreUncheckedUntilLater(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	m := openMeter(t, Options{Untraced: true, Progress: func(int) { cancel() }}, compile(t, "clang -g main.c parser.c"))
	files := write(t, m, "a", "bb", "ccc", "gone")
	testenv.Must(t, m.Add(ctx, files))
	if s := m.Summary(nil); s.Inputs != 1 || s.Unchecked != 3 {
		t.Errorf("%+v", s)
	}
	testenv.ExpectText(t, m.Summary(nil).Text(), "no time for 3 other inputs")
	testenv.Must(t, os.Remove(files[3].Path))
	testenv.Must(t, m.Add(t.Context(), nil))
	expectInputs(t, m, "parser.c", map[string]string{"b": "bb", "c": "ccc"})
	testenv.ExpectText(t, m.Summary(nil).Text(), "with 3 inputs", "1 input could not be read")
}

func TestFileCountsOnceIfItsTraceComesLater(t *testing.T) {
	t.Parallel()
	m := openMeter(t, Options{}, compile(t, "afl-clang-fast -g -O0 main.c parser.c"))
	files := write(t, m, "a", "b")
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	testenv.Must(t, m.Add(t.Context(), []corpus.File{{Path: files[0].Path}}))
	testenv.Must(t, m.Add(ended, []corpus.File{{Path: files[1].Path}}))
	testenv.Must(t, m.Add(t.Context(), files))
	if s := m.Summary(nil); s.Inputs != 2 || s.Unchecked != 0 {
		t.Errorf("%d inputs, and %d unchecked", s.Inputs, s.Unchecked)
	}
}

func TestBuildsThatAllowLessNameTheRemedy(t *testing.T) {
	t.Parallel()
	_, err := Open(t.Context(), openBuild(t, compile(t, "afl-clang-fast -g0 -s main.c parser.c")), Options{})
	if err == nil || !strings.Contains(err.Error(), "build it with -g") {
		t.Errorf("without -g: %v", err)
	}

	object := compile(t, "env AFL_DONT_OPTIMIZE=1 afl-clang-fast -c -fPIC parser.c")
	testenv.ExpectText(t, openMeter(t, Options{}, compile(t, "afl-clang-fast -g main.c "+object)).Summary(nil).Text(),
		"5 instrumented functions without debug information", "build all of it with -g")

	hashed := openMeter(t, Options{},
		compile(t, "env AFL_LLVM_INSTRUMENT=CLASSIC afl-clang-fast -g -O1 main.c parser.c"))
	expectParser(t, hashed)
	testenv.ExpectText(t, hashed.Summary(nil).Text(), "edges cannot be placed", "afl-clang-fast -g")

	folder, _ := filepath.Abs("testdata")
	moved := compile(t, "clang -g -fdebug-prefix-map="+folder+"=/built/elsewhere main.c parser.c")
	m := openMeter(t, Options{Untraced: true}, moved)
	add(t, m, "b")
	testenv.ExpectText(t, m.Summary(nil).Text(), "Blocked at:\n  /built/elsewhere/parser.c:", "--source-map OLD=NEW")
	m = openMeter(t, Options{Untraced: true, Moved: map[string]string{"/built/elsewhere": folder}}, moved)
	expectParser(t, m)
	var lcov bytes.Buffer
	testenv.Must(t, m.WriteLCOV(&lcov))
	testenv.ExpectText(t, lcov.String(), "SF:"+folder+"/parser.c\n", "FNDA:0,table\n", "FNDA:1,heading\n",
		fmt.Sprintf("DA:%d,1\n", marked(t, "parser.c", "b")), fmt.Sprintf("DA:%d,0\n", marked(t, "parser.c", "d")))
}

// The slow way asks, for each pair, whether a node can still be reached without the other.
func TestDominators(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 300 {
		n := 2 + random.IntN(9)
		after, before := make([][]int, n), make([][]int, n)
		for range random.IntN(2 * n) {
			from, to := random.IntN(n), random.IntN(n)
			after[from], before[to] = append(after[from], to), append(before[to], from)
		}
		reachable := func(without int) []bool {
			seen := make([]bool, n)
			for range n {
				for i := range n {
					seen[i] = i != without && (len(before[i]) == 0 ||
						slices.ContainsFunc(before[i], func(j int) bool { return seen[j] }))
				}
			}
			return seen
		}
		parent := dominators(after, before)
		for node := range n {
			var got, want []int
			for at := parent[node]; at != none; at = parent[at] {
				got = append(got, at)
			}
			for other := range n {
				if other != node && reachable(none)[node] && !reachable(other)[node] {
					want = append(want, other)
				}
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("in %v, node %d has the dominators %v, want %v", after, node, got, want)
			}
		}
	}
}

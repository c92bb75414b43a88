package source

import (
	"errors"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto/trace"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func serve(t *testing.T, program string) *forkserver.Server {
	t.Helper()
	server, err := forkserver.Start(t.Context(), forkserver.Options{Command: []string{program}})
	testenv.Must(t, err)
	t.Cleanup(func() { server.Close() })
	return server
}

func edgesOf(t *testing.T, server *forkserver.Server, input string) []uint32 {
	t.Helper()
	_, err := server.Run([]byte(input), time.Minute)
	testenv.Must(t, err)
	return trace.FromCounts(server.Map()).Edges()
}

func expectPlaces(t *testing.T, program string) {
	t.Helper()
	server := serve(t, program)
	edges, err := ReadEdges(server.PID())
	testenv.Must(t, err)
	defer edges.Close()
	usual := edgesOf(t, server, "?")
	for _, want := range []struct{ letter, function, file string }{
		{"m", "main", "testdata/main.c"},
		{"i", "inlined", "testdata/main.c"},
		{"l", "in_library", "testdata/library.c"},
	} {
		hit := edgesOf(t, server, want.letter)
		var places, branches, lines []Frame
		for edge := range trace.Difference(hit, usual) {
			place, _ := edges.Place(edge)
			places = append(places, place)
			branches, lines = append(branches, edges.Branches(edge)...), append(lines, edges.Lines(edge)...)
		}
		file, _ := filepath.Abs(want.file)
		has := func(frames []Frame, line int) bool {
			return slices.ContainsFunc(frames, func(f Frame) bool {
				return f.Function == want.function && f.File == file && f.Line == line
			})
		}
		if line := marked(t, file, want.letter); !has(places, line) || !has(lines, line) || !has(branches, line-1) {
			t.Errorf("the edges that only %q hits lie at %+v\nwith the lines %+v\nafter %+v",
				want.letter, places, lines, branches)
		}
		for _, edge := range hit {
			if place, _ := edges.Place(edge); place.Line == 0 && edge != 0 {
				t.Errorf("edge %d has no line: %+v", edge, place)
			}
		}
	}
	if names := edges.Functions(usual); !slices.Contains(names, "main") || !slices.Contains(names, "in_library") {
		t.Errorf("functions: %q", names)
	}
}

func TestEdgesOfAProgramAndItsLibrary(t *testing.T) {
	library := compile(t, "afl-clang-fast -g -O2 -shared -fPIC testdata/library.c")
	for _, flags := range []string{"-O0 -fno-pie -no-pie", "-O2 -fsanitize=address"} {
		expectPlaces(t, compile(t, "afl-clang-fast -g testdata/main.c "+library+" "+flags))
	}
}

// Each runtime begins with another number.
func TestEdgesUnderEachRuntime(t *testing.T) {
	library := compile(t, "afl-clang-fast -g -O1 -c testdata/library.c")
	object := compile(t, "afl-clang-fast -g -O1 -c testdata/main.c")
	for _, afl := range []testenv.AFL{testenv.TrixieAFL, testenv.SidAFL} {
		runtime := testenv.Path("build", "afl", string(afl), "runtime.flags")
		testenv.Need(t, runtime)
		expectPlaces(t, compile(t, "clang "+object+" "+library+" -lm @"+runtime))
	}
}

func TestHashedEdgesHaveNoPlace(t *testing.T) {
	t.Setenv("AFL_LLVM_INSTRUMENT", "CLASSIC")
	edges, err := ReadEdges(serve(t, compile(t, "afl-clang-fast -g testdata/main.c testdata/library.c")).PID())
	if !errors.Is(err, ErrNoGuards) || edges.Describe(1) != "" || edges.Total() != 0 {
		t.Errorf("got %v, and edge 1 at %q", err, edges.Describe(1))
	}
}

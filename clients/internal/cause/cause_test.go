package cause

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const planted = "clients/internal/cause/testdata/planted.c"

// quick bounds a search by its runs, so that load does not change the result.
var quick = Options{Time: time.Hour, Timeout: time.Minute, Runs: 200}

func open(t testing.TB, command ...string) *target.Build {
	t.Helper()
	build, err := target.Open(target.Settings{Command: command, Note: func(note string) { t.Log(note) }})
	testenv.Must(t, err)
	t.Cleanup(build.Close)
	return build
}

// bugOf takes crashes of one kind at one line for one bug.
func bugOf(t testing.TB, build *target.Build, data []byte) Bug {
	t.Helper()
	input := target.Input{Data: data}
	result, err := build.Run(t.Context(), input, target.Limits{Timeout: time.Minute, FullStacks: true})
	testenv.Must(t, err)
	first := result.Crash
	if first == nil || len(first.Frames) == 0 {
		t.Fatalf("%q gives no crash with a stack: %+v", data, result)
	}
	return Bug{Build: build, Reproducer: input, Crash: first, Same: func(c *crash.Crash) bool {
		return c.Kind == first.Kind && len(c.Frames) > 0 &&
			c.Frames[0].Function == first.Frames[0].Function && c.Frames[0].Line == first.Frames[0].Line
	}}
}

func find(t *testing.T, bug Bug, options Options) *Result {
	t.Helper()
	result, err := Find(t.Context(), bug, options)
	testenv.Must(t, err)
	t.Log(describe(result))
	return result
}

func describe(r *Result) string {
	var text strings.Builder
	for _, c := range r.Causes {
		fmt.Fprintf(&text, "%s at %s:%d: %s\n", c.Function, filepath.Base(c.File), c.Line, c.Evidence)
	}
	if r.Edit != nil {
		fmt.Fprintf(&text, "%v; the runs part at %v; ", r.Edit, r.Edit.Parting)
	}
	return text.String() + fmt.Sprintf("%d strays. %s", len(r.Strays), r.Doubt)
}

func marked(t *testing.T, mark string) int {
	t.Helper()
	text, err := os.ReadFile(testenv.Path(planted))
	testenv.Must(t, err)
	before, _, found := strings.Cut(string(text), "// "+mark+"\n")
	if !found {
		t.Fatalf("no line is marked %q", mark)
	}
	return 1 + strings.Count(before, "\n")
}

func hasLine(causes []Cause, line int) bool {
	return slices.ContainsFunc(causes, func(c Cause) bool { return c.Line == line })
}

// evidenceFor wants a planted cause in the first or the second place.
func evidenceFor(t *testing.T, result *Result, name string) string {
	t.Helper()
	line := marked(t, "cause: "+name)
	i := slices.IndexFunc(result.Causes, func(c Cause) bool { return c.Line == line })
	if i < 0 || i > 1 {
		t.Fatalf("line %d is not among the first two causes", line)
	}
	return result.Causes[i].Evidence
}

func sanitized(t *testing.T) *target.Build {
	return open(t, testenv.Target(t, planted, "-g", "-O0", "-fsanitize=address"))
}

func TestCausesThatAreOnNoStack(t *testing.T) {
	build := sanitized(t)
	for name, c := range map[string]struct{ input, evidence string }{
		"escape":  {"E&", "came here, and none of"},
		"unnamed": {"F_", "came here, and none of"},
		"depth":   {"I((((", "came here at least 4 times"},
		"leak":    {"L#", "came here"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bug, line := bugOf(t, build, []byte(c.input)), marked(t, "cause: "+name)
			if hasLine(find(t, bug, Options{}).Causes, line) {
				t.Fatal("the stacks alone show the cause")
			}
			options := quick
			if name == "leak" {
				options.Runs = 40 // each takes a fresh process
			}
			result := find(t, bug, options)
			testenv.ExpectText(t, evidenceFor(t, result, name), c.evidence)
			if result.Doubt != "" && name != "leak" {
				t.Errorf("a doubt: %s", result.Doubt)
			}
			edit := result.Edit
			if edit == nil || edit.size() != 1 || edit.Offset == 0 {
				t.Fatalf("want an edit of one byte that keeps the command, got %v", edit)
			}
			want := marked(t, "part: "+name)
			if edit.Parting == nil || edit.Parting.Line > want || edit.Parting.Line < want-2 {
				t.Errorf("the runs part at %v, not in the conditions up to line %d", edit.Parting, want)
			}
		})
	}
}

func TestAValueIsNoPlace(t *testing.T) {
	t.Parallel()
	result := find(t, bugOf(t, sanitized(t), []byte("Vq")), quick)
	testenv.ExpectText(t, result.Doubt, "No place stands out")
	if result.Causes[0].Line != marked(t, "fault: value") {
		t.Errorf("the first cause is not the fault: %v", result.Causes[0])
	}
	if result.Edit == nil || result.Edit.Offset != 1 || result.Edit.Parting != nil {
		t.Errorf("want an edit of the divisor with no branch between the runs, got %+v", result.Edit)
	}
}

func TestACmpLogBuildShowsAValue(t *testing.T) {
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		t.Parallel()
		bug := bugOf(t, sanitized(t), []byte("Pd"))
		bug.Builds = []*target.Build{bug.Build, open(t, afl.CmpLog(t, planted, "-g", "-O0"))}
		options := quick
		options.Runs = 60
		testenv.ExpectText(t, evidenceFor(t, find(t, bug, options), "width"), "compared a value of 100 or more here")
	})
}

func TestAnOptimisedBuildWithoutASanitizer(t *testing.T) {
	t.Parallel()
	bug := bugOf(t, open(t, testenv.Target(t, planted, "-g", "-O2")), []byte("F_"))
	result := find(t, bug, quick)
	if !slices.ContainsFunc(result.Causes[:2], func(c Cause) bool { return c.Function == "parse_fields" }) {
		t.Error("parse_fields is not among the first two")
	}
	if len(result.Strays) != 1 || !strings.Contains(string(result.Strays[0].Data), "`") {
		t.Errorf("want the one other bug, got %q", result.Strays)
	}
	if again := find(t, bug, quick); !reflect.DeepEqual(again, result) {
		t.Error("a second search has another result")
	}
}

func TestAnotherBuildGivesTheTraces(t *testing.T) {
	t.Parallel()
	plain := filepath.Join(t.TempDir(), "plain")
	testenv.Must(t, exec.Command("cc", "-g", "-o", plain, testenv.Path(planted)).Run())
	bug := bugOf(t, open(t, plain), []byte("F_"))
	alone := find(t, bug, quick)
	testenv.ExpectText(t, alone.Doubt, "stack alone", "afl-clang-fast")
	bug.Builds = []*target.Build{bug.Build, sanitized(t)}
	options := quick
	options.Runs = 60
	if !hasLine(find(t, bug, options).Causes, marked(t, "cause: unnamed")) {
		t.Error("the cause is missing")
	}
}

func TestABugThatComesAndGoesIsNotSearched(t *testing.T) {
	t.Parallel()
	bug, runs := bugOf(t, sanitized(t), []byte("E&")), 0
	bug.Same = func(*crash.Crash) bool { runs++; return runs%2 == 1 }
	result := find(t, bug, quick)
	testenv.ExpectText(t, result.Doubt, "stack alone", "on every run")
	if result.Edit != nil || len(result.Strays) > 0 || result.Causes[0].Line != marked(t, "fault: escape") {
		t.Error("want nothing but the stack")
	}
}

func TestTimeEndsASearchAndTheContextFailsIt(t *testing.T) {
	t.Parallel()
	bug := bugOf(t, sanitized(t), []byte("E&"))
	endless := Options{Time: 300 * time.Millisecond, Timeout: time.Minute, Runs: 1 << 30}
	if !hasLine(find(t, bug, endless).Causes, marked(t, "fault: escape")) {
		t.Error("the fault is missing")
	}
	ctx, cancel := context.WithCancel(t.Context())
	same := bug.Same
	bug.Same = func(c *crash.Crash) bool { cancel(); return same(c) }
	endless.Time = time.Hour
	if _, err := Find(ctx, bug, endless); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestEdits(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"a[b", "aab", `change "[" to "a" at offset 1`},
		{"aab", "ab", `delete "a" at offset 1`},
		{"", "\x1b", `insert "\x1b" at offset 0`},
		{"<" + strings.Repeat("x", 20) + ">", "<>", `delete "xxxxxxxxxxxxxxxx"... (20 bytes) at offset 1`},
	} {
		edit := editBetween([]byte(c.from), []byte(c.to))
		if edit.String() != c.want || string(edit.apply([]byte(c.from))) != c.to {
			t.Errorf("%q to %q: %v", c.from, c.to, edit)
		}
	}
}

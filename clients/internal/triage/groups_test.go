package triage_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// A grouping is a file of testdata/groups: a program, the compilers to build it with, and its
// whole report, with one line to a bug. Each input is one letter.
type grouping struct {
	name, source string
	builds, want []string
}

func readGrouping(t *testing.T, name string) grouping {
	t.Helper()
	archive, err := txtar.ParseFile(filepath.Join("testdata/groups", name+".txtar"))
	testenv.Must(t, err)
	lines := func(file txtar.File) []string { return strings.Split(strings.TrimSpace(string(file.Data)), "\n") }
	program := archive.Files[2]
	source := writeFile(t, program.Name, string(program.Data))
	return grouping{name: name, source: source, builds: lines(archive.Files[0]), want: lines(archive.Files[1])}
}

func (g grouping) on(t *testing.T, build int) setup {
	t.Helper()
	command := append(strings.Fields(g.builds[build]), "-g", "-w", g.source)
	s := on(compile(t, fmt.Sprintf("%s-%d", g.name, build), command...))
	s.Tries = 1
	return s
}

func (g grouping) inputs(t *testing.T) string {
	var letters []string
	for _, line := range g.want {
		inputs, _, _ := strings.Cut(line, ":")
		letters = append(letters, strings.Fields(inputs)...)
	}
	return writeInputs(t, letters...)
}

func expectGroups(t *testing.T, r *triage.Report, want ...string) {
	t.Helper()
	var got []string
	for _, b := range r.Bugs {
		var inputs []string
		for _, path := range b.Inputs {
			inputs = append(inputs, filepath.Base(path))
		}
		line := fmt.Sprintf("%s: %s in %s", strings.Join(inputs, " "), b.Kind, b.Function)
		if b.CalledAt != nil {
			line += " from " + b.CalledAt.Function
		}
		got = append(got, line)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got\n  %s\nwant\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func TestGroupsAreRightAndStayKnownInAnotherBuild(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob("testdata/groups/*.txtar")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no groupings: %v", err)
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".txtar")
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := readGrouping(t, name)
			first := g.on(t, 0).run(t, g.inputs(t))
			expectGroups(t, first, g.want...)
			second := g.on(t, 1).knowing(t, jsonOf(t, first)).run(t, g.inputs(t))
			expectGroups(t, second, g.want...)
			testenv.Must(t, second.Verdict())
		})
	}
}

// The reports in testdata/format-1 are from the first release that wrote any. It joined the faults
// behind a helper, a rethrow or a handler, and saw only the largest leak.
func TestNoBugOfAFormat1ReportIsNew(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"stops", "blocks", "throws"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := readGrouping(t, name)
			known := testenv.ReadFiles(t, "testdata/format-1", name+".json")[0]
			r := g.on(t, 0).knowing(t, known).run(t, g.inputs(t))
			expectGroups(t, r, g.want...)
			testenv.Must(t, r.Verdict())
			if len(r.Fixed) > 0 {
				t.Errorf("%s is called fixed", r.Fixed[0].Fault)
			}
		})
	}
}

func TestAKnownFaultInAHelperHidesNoOther(t *testing.T) {
	t.Parallel()
	s := readGrouping(t, "stops").on(t, 0)
	known := jsonOf(t, s.run(t, writeInputs(t, "a", "e", "g")))
	expectStates(t, s.knowing(t, known).run(t, writeInputs(t, "b", "f", "h")),
		"check known", "check new", "read_body new", "read_header known", "verify_state known")
}

func TestDistinctStacksAndSkippedFrames(t *testing.T) {
	t.Parallel()
	s := readGrouping(t, "callers").on(t, 0)
	inputs := writeInputs(t, "a", "b", "b2")
	b := s.run(t, inputs).Bugs[0]
	if len(b.Stacks) != 2 || b.Stacks[0].Count != 2 || b.Stacks[0].Frames[1].Function != "b" || b.Stacks[1].Count != 1 {
		t.Errorf("the stacks are %+v", b.Stacks)
	}
	s.SkipFrames = []*regexp.Regexp{regexp.MustCompile("^store$")}
	expectGroups(t, s.run(t, inputs), "a: heap-buffer-overflow in a", "b b2: heap-buffer-overflow in b")
}

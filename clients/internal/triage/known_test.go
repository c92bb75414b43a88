package triage_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func jsonOf(t *testing.T, r *triage.Report) string {
	t.Helper()
	var text bytes.Buffer
	testenv.Must(t, report.JSON(&text, r))
	return text.String()
}

func readKnown(t *testing.T, text string) (*triage.Known, error) {
	t.Helper()
	return triage.ReadKnown(writeFile(t, "known.json", text))
}

func (s setup) knowing(t *testing.T, text string) setup {
	t.Helper()
	var err error
	s.Known, err = readKnown(t, text)
	testenv.Must(t, err)
	return s
}

// expectStates compares each bug's function and state.
func expectStates(t *testing.T, r *triage.Report, want ...string) {
	t.Helper()
	var got []string
	for _, b := range r.Bugs {
		got = append(got, b.Function+map[bool]string{true: " new", false: " known"}[b.New])
	}
	for _, record := range r.Fixed {
		got = append(got, record.Function+" fixed")
	}
	for _, record := range r.Unchecked {
		got = append(got, record.Function+" unchecked: "+record.Reason)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNewKnownAndFixed(t *testing.T) {
	t.Parallel()
	s := on(plantedPlain(t), "@@")
	old := writeInputs(t, "!E", "!F")
	first := s.run(t, old)
	if fresh, _ := errors.AsType[triage.Findings](first.Verdict()); fresh.Bugs != 2 {
		t.Errorf("with nothing known, the verdict is %v", first.Verdict())
	}
	known := jsonOf(t, first)
	testenv.Must(t, os.RemoveAll(old)) // the JSON is all that a CI job keeps

	r := s.knowing(t, known).run(t, t.TempDir())
	expectStates(t, r, "divide known", "write_null known")
	testenv.Must(t, r.Verdict())

	r = on(plantedPlain(t, "-DFIXED", "-DMOVED"), "@@").knowing(t, known).run(t, writeInputs(t, "!G"))
	expectStates(t, r, "check_state new", "divide known", "write_null fixed")
	if err := r.Verdict(); err == nil || err.Error() != "1 new bug" {
		t.Errorf("the verdict is %v", err)
	}
}

func TestASecondBugInAKnownFunctionIsNew(t *testing.T) {
	t.Parallel()
	s := on(plantedPlain(t), "@@")
	first := s.run(t, writeInputs(t, "!Y"))
	r := s.knowing(t, jsonOf(t, first)).run(t, writeInputs(t, "!X", "a!Y"))
	expectStates(t, r, "twins known", "twins new")
	if ids := idsOf(r); ids["twins a!Y"] != first.Bugs[0].ID || ids["twins !X"] != first.Bugs[0].ID+"-2" {
		t.Errorf("the known bug was %s, and the ids are %v", first.Bugs[0].ID, ids)
	}
}

func TestOnlyAReplayCanShowAFix(t *testing.T) {
	t.Parallel()
	fixed := plantedPlain(t, "-DFIXED", "-DMOVED")
	crashes := writeInputs(t, "!E")
	earlier := on(plantedPlain(t), "@@").run(t, crashes)
	nothing := t.TempDir()
	with := func(reproducer string) string {
		earlier.Bugs[0].Data = []byte(reproducer)
		return jsonOf(t, earlier)
	}

	r := on(fixed, "@@").knowing(t, jsonOf(t, on(plantedASan(t), "@@").run(t, writeInputs(t, "!C")))).run(t, nothing)
	expectStates(t, r, "use_freed unchecked: it takes AddressSanitizer to see it")
	expectStates(t, on(plantedASan(t), "@@").knowing(t, jsonOf(t, r)).run(t, nothing), "use_freed known")

	r = on(fixed, os.DevNull).knowing(t, with("!E")).run(t, crashes)
	expectStates(t, r, "write_null unchecked: its reproducer was not read by the target")
	expectNote(t, r, "put @@ among its arguments")

	r = on(fixed, "@@").knowing(t, with("!E!F")).run(t, nothing)
	expectStates(t, r, "divide new", "write_null unchecked: its reproducer ends in bug "+r.Bugs[0].ID)

	// A partial fix has disarmed the reproducer, but not the file from which it was made.
	moved := plantedPlain(t, "-DMOVED", "-O0", "-no-pie")
	expectStates(t, on(moved, "@@").knowing(t, with("fine")).run(t, crashes), "write_null known")

	idOnly := fmt.Sprintf(`{"bugs": [{"id": %q}]}`, earlier.Bugs[0].ID)
	expectStates(t, on(plantedPlain(t), "@@").knowing(t, idOnly).run(t, crashes), "write_null known")
	expectStates(t, on(fixed, "@@").knowing(t, idOnly).run(t, crashes), " unchecked: its reproducer is missing")
}

func TestKnownFilesAsEditorsSaveThem(t *testing.T) {
	t.Parallel()
	const clean = "{\n\"bugs\": [{\"id\": \"0123456789\", \"function\": \"naïve\"}]\n}\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	testenv.Must(t, err)
	for _, text := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		r := on(plantedPlain(t), "@@").knowing(t, text).run(t, t.TempDir())
		expectStates(t, r, "naïve unchecked: its reproducer is missing")
	}
	for text, want := range map[string]string{
		"":                            "the file is empty",
		"ID SEVERITY":                 "invalid character",
		`{"runs": []}`:                `no list of "bugs"`,
		`{"bugs": [{"id": "../up"}]}`: "not one of ours",
	} {
		if _, err := readKnown(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestOnlyABuildWithUBSanCanShowItsBugFixed(t *testing.T) {
	t.Parallel()
	const known = `{"bugs": [{"id": "0123456789", "function": "add",
		"sanitizer": "UndefinedBehaviorSanitizer", "reproducer_base64": "b2s="}]}`
	const unchecked = "add unchecked: it takes UndefinedBehaviorSanitizer to see it"
	source := writeFile(t, "add.c", "#include <stdio.h>\nint main(int n, char **v) { return getchar() * n - 111; }")
	for _, build := range []struct{ compiler, sanitizers, want string }{
		{"clang", "address", unchecked},
		{"clang", "memory", unchecked},
		{"gcc", "address", unchecked},
		{"clang", "undefined", "add fixed"},
		{"clang", "address,undefined", "add fixed"},
		{"gcc", "address,undefined", "add fixed"},
	} {
		name := "add-" + build.compiler + "-" + build.sanitizers
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := on(compile(t, name, build.compiler, "-fsanitize="+build.sanitizers, source))
			s.Tries = 1
			expectStates(t, s.knowing(t, known).run(t, t.TempDir()), build.want)
		})
	}
}

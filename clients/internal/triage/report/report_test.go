package report

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif"
	"github.com/xeipuuv/gojsonschema"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/renderer/html"

	"github.com/dsssched/dsssched/clients/internal/cause"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// markup would do something in a terminal, in Markdown and in SARIF.
const markup = "`<img src=x>`` \\| | [a](http://localhost) {0} \x1b[2J\u009b\u202e\xff\n```\n# <img src=y>"

func sample(t *testing.T) *triage.Report {
	t.Helper()
	root, err := os.Getwd()
	testenv.Must(t, err)
	frames := []stack.Frame{{Function: markup, File: root + "/src/a b#1.c", Line: 7}, {File: "/usr/" + markup}, {}}
	odd := triage.Record{
		ID: "0123456789", Severity: "critical", Data: []byte("boom"), Reason: markup, New: true, Input: markup,
		Stack: frames, Callers: []string{markup, "main"},
		Fault: triage.Fault{
			Kind: markup, Access: crash.Write, Function: markup, File: frames[0].File, Line: 7, CalledAt: &frames[1],
		},
	}
	files := []triage.File{{Name: safetext.JSON(markup), SavedAs: triage.Crash, Tries: 5, Outcome: markup, New: true}}
	place := cause.Place{File: markup, Line: 1, Function: markup}
	odd.Result = cause.Result{
		Causes: []cause.Cause{{Place: place, Evidence: markup}},
		Doubt:  markup,
		Edit:   &cause.Edit{Before: []byte(markup), Parting: &place},
	}
	blocked := coverage.Place{File: markup, Line: 3, Function: markup}
	change := &coverage.Change{Missed: []coverage.Stretch{
		{Place: blocked, LastLine: 4, Blocker: &coverage.Blocker{Place: blocked, Source: markup}},
	}}
	return &triage.Report{
		Bugs: []*triage.Bug{
			{
				Record: odd, Count: 2, Message: markup,
				Text: "\t" + strings.ReplaceAll(markup, "\n", " "), Extension: ".png",
				Kinds:   []crash.Kind{markup, crash.Abort},
				Stacks:  []triage.Stack{{Count: 1, Input: markup, Frames: frames}, {Count: 1}},
				Memory:  crash.Memory{Size: 1, Variable: markup, Where: markup},
				Related: []crash.Related{{Event: "freed", Frames: frames}, {Event: "freed", Frames: frames}},
				First:   &triage.Sighting{Fuzzer: markup, Input: markup},
				Split:   &triage.Split{Clusters: [2]triage.Cluster{{Example: markup}, {Example: markup}}},
			},
			{
				Record: triage.Record{ID: "abcdef0123-2", Severity: "low", Fault: triage.Fault{Kind: crash.Killed}},
				Count:  1,
			},
		},
		NotReproduced: files, Hangs: files,
		Fixed: []triage.Record{odd}, Unchecked: []triage.Record{odd}, Compared: true,
		UncheckedFiles: files, Coverage: &coverage.Summary{Change: change},
	}
}

func saved(t *testing.T, r *triage.Report) string {
	t.Helper()
	folder := filepath.Join(t.TempDir(), "report")
	testenv.Must(t, Save(folder, r))
	return folder
}

func TestNothingWrittenCanDriveATerminal(t *testing.T) {
	r := sample(t)
	folder := saved(t, r)
	var printed bytes.Buffer
	testenv.Must(t, Details(&printed, r))
	testenv.Must(t, Terminal(&printed, r))
	texts := append(testenv.ReadFiles(t, folder, "report.*"), printed.String(),
		testenv.ReadFiles(t, folder, "bugs/*/report.md")[0])
	for _, text := range texts {
		if !utf8.ValidString(text) ||
			strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }) {
			t.Errorf("there is a character that does not print in\n%s", safetext.Message(text))
		}
		if strings.Contains(text, "\n# <img") {
			t.Errorf("a line break has got into\n%s", text)
		}
	}
}

func TestEachBugHasOneLineOfTheTable(t *testing.T) {
	helper := triage.Fault{
		Kind: "heap-buffer-overflow", Access: crash.Write, Function: strings.Repeat("space::", 20) + "word",
		File: "/src/font.h", Line: 12,
		CalledAt: &stack.Frame{Function: "kerning", File: "/src/font.h", Line: 2368},
	}
	var printed strings.Builder
	bug := &triage.Bug{Record: triage.Record{ID: "0123456789-abcd-2", Severity: "critical", Fault: helper}}
	bug.Causes = []cause.Cause{{Place: cause.Place{File: "/src/table.c", Line: 7}}}
	testenv.Must(t, Terminal(&printed, &triage.Report{Bugs: []*triage.Bug{bug}}))
	row := `(?m)^0123456789-abcd-2 +critical +0 +heap-buffer-overflow \(write\) +\.\.\.\S{37}word` +
		` +font.h:12 from :2368 +table.c:7$`
	if !regexp.MustCompile(row).MatchString(printed.String()) {
		t.Errorf("got\n%s", &printed)
	}
}

func TestABugsPageHasWhatItTakesToFixIt(t *testing.T) {
	source := filepath.Join(t.TempDir(), "parse.c")
	testenv.Must(t, os.WriteFile(source,
		[]byte("\ufeffsize = count;\r\n"+strings.Repeat("\r\n", 8)+"\tname[size] = 0;\r\n"), 0o644))
	bug := &triage.Bug{
		Record: triage.Record{
			ID: "0123456789", Severity: "critical", Data: []byte("[a](b"),
			Fault: triage.Fault{Kind: "stack-buffer-overflow", Access: crash.Write, File: source, Line: 10},
		},
		Memory: crash.Memory{Size: 1, Address: "0x7f00", Variable: "name"}, Text: "==1==ERROR: all of it\n",
	}
	bug.Causes = []cause.Cause{{Place: cause.Place{File: source, Line: 1}, Evidence: "every run came here"}}
	bug.Edit = &cause.Edit{Offset: 3, Before: []byte("("), Parting: &bug.Causes[0].Place}
	folder := saved(t, &triage.Report{Bugs: []*triage.Bug{bug}})
	testenv.ExpectText(t, testenv.ReadFiles(t, folder, "bugs/*/report.md")[0],
		">    10      name[size] = 0;\n", ">     1  size = count;\n", "every run came here", "\n[a](b\n",
		"write of 1 byte at `0x7f00`, in the variable `name`", `delete "(" at offset 3`, "runs part at `parse.c:1`")
	testenv.ExpectText(t, testenv.ReadFiles(t, folder, "bugs/*/output.txt")[0], "all of it")
}

func TestSARIFPointsIntoTheCheckout(t *testing.T) {
	checkout := t.TempDir()
	link := filepath.Join(t.TempDir(), "link")
	testenv.Must(t, os.Symlink(checkout, link))
	t.Chdir(link)
	frames := []stack.Frame{
		{Function: "put", File: "/deps/slots.h", Line: 2},
		{Function: "main", File: checkout + "/t.c", Line: 9},
	}
	bug := &triage.Bug{Record: triage.Record{ID: "1", Severity: "low", Stack: frames}}
	bug.Fault = triage.Fault{Function: "put", File: frames[0].File, Line: 2}
	var log sarif.Report
	folder := saved(t, &triage.Report{Bugs: []*triage.Bug{bug}})
	testenv.Must(t, json.Unmarshal([]byte(testenv.ReadFiles(t, folder, sarifName)[0]), &log))
	result := log.Runs[0].Results[0]
	if uri := *result.Locations[0].PhysicalLocation.ArtifactLocation.URI; uri != "t.c" {
		t.Errorf("the result is placed at %s", uri)
	}
	flow := result.CodeFlows[0].ThreadFlows[0].Locations
	if len(flow) != 2 || *flow[0].Location.Message.Text != "main" {
		t.Errorf("the code flow is %+v", flow)
	}
}

func TestTheCacheForgetsOldReproducers(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	old, recent := sample(t), sample(t)
	recent.Bugs[0].Data = []byte("bang")
	testenv.Must(t, Cache(old))
	longAgo := time.Now().Add(-2 * cacheLife)
	testenv.Must(t, os.Chtimes(old.Bugs[0].Reproducer, longAgo, longAgo))
	testenv.Must(t, Cache(recent))
	if got := testenv.ReadFiles(t, filepath.Dir(old.Bugs[0].Reproducer), "*.png"); len(got) != 1 || got[0] != "bang" {
		t.Errorf("the cache holds %q", got)
	}
}

func TestMarkdownRendersOutsideTextAsText(t *testing.T) {
	folder := saved(t, sample(t))
	renderer := goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(html.WithUnsafe()))
	for _, name := range []string{"report.md", "bugs/0123456789/report.md"} {
		var rendered bytes.Buffer
		testenv.Must(t, renderer.Convert([]byte(testenv.ReadFiles(t, folder, name)[0]), &rendered))
		page := rendered.String()
		if strings.Contains(page, "<img") || strings.Count(page, "<h1>") != 1 ||
			!strings.Contains(page, "&lt;img src=x&gt;") {
			t.Errorf("%s renders as\n%s", name, page)
		}
		for _, link := range regexp.MustCompile(`href="(.*?)"`).FindAllStringSubmatch(page, -1) {
			if _, err := os.Stat(filepath.Join(folder, filepath.Dir(name), link[1])); err != nil {
				t.Errorf("%s links to %s", name, link[1])
			}
		}
	}
}

// officialSchema returns OASIS's schema, which go-sarif holds in a constant. Its own Validate
// would check what it has understood of a file, and not the file.
func officialSchema(t *testing.T) *gojsonschema.Schema {
	t.Helper()
	folder, err := exec.Command("go", "list", "-f", "{{.Dir}}",
		"github.com/owenrumney/go-sarif/v3/pkg/report/v210/sarif").Output()
	testenv.Must(t, err)
	source := testenv.ReadFiles(t, strings.TrimSpace(string(folder)), "schema.go")[0]
	text := source[strings.Index(source, "`")+1 : strings.LastIndex(source, "`")]
	testenv.ExpectText(t, text, sarifSchema)
	schema, err := gojsonschema.NewSchema(gojsonschema.NewStringLoader(text))
	testenv.Must(t, err)
	return schema
}

func TestSARIFIsValid(t *testing.T) {
	schema := officialSchema(t)
	faults := func(text string) []gojsonschema.ResultError {
		result, err := schema.Validate(gojsonschema.NewStringLoader(text))
		testenv.Must(t, err)
		return result.Errors()
	}
	full := testenv.ReadFiles(t, saved(t, sample(t)), sarifName)[0]
	for _, text := range []string{full, testenv.ReadFiles(t, saved(t, &triage.Report{}), sarifName)[0]} {
		if errs := faults(text); len(errs) > 0 {
			t.Errorf("%v in\n%s", errs, text)
		}
	}
	if len(faults(strings.Replace(full, `"startLine": 7`, `"startLine": 0`, 1))) == 0 {
		t.Error("the schema accepts line 0")
	}

	var log sarif.Report
	testenv.Must(t, json.Unmarshal([]byte(full), &log))
	result := log.Runs[0].Results[0]
	if uri := *result.Locations[0].PhysicalLocation.ArtifactLocation.URI; uri != "src/a%20b%231.c" {
		t.Errorf("the source file is at %s", uri)
	}
	testenv.ExpectText(t, *result.Message.Text, `\[a\](http://localhost) {{0}}`)
}

func TestASecondReportReplacesTheFirst(t *testing.T) {
	r := sample(t)
	folder := saved(t, r)
	got := testenv.ReadFiles(t, r.Bugs[0].Reproducer)
	if len(got) != 1 || got[0] != "boom" || filepath.Ext(r.Bugs[0].Reproducer) != ".png" {
		t.Errorf("%s holds %q", r.Bugs[0].Reproducer, got)
	}
	notes := filepath.Join(folder, bugsFolder, r.Bugs[0].ID, "notes.txt")
	testenv.Must(t, os.WriteFile(notes, []byte("mine"), 0o644))

	testenv.Must(t, CheckFolder(folder, nil))
	testenv.Must(t, Save(folder, &triage.Report{}))
	left, _ := filepath.Glob(filepath.Join(folder, bugsFolder, "*", "*"))
	if len(left) != 1 || left[0] != notes {
		t.Errorf("left are %q, want only the user's notes", left)
	}
}

func TestFoldersThatAreRefused(t *testing.T) {
	inputs := t.TempDir()
	foreign := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(foreign, markdownName), []byte("# My thesis"), 0o644))
	earlier := saved(t, sample(t))
	for _, c := range []struct{ folder, input, want string }{
		{inputs, inputs + "/.", "among the inputs"},
		{earlier, filepath.Join(earlier, bugsFolder), "among the inputs"},
		{foreign, inputs, "not part of an earlier report"},
		{filepath.Join(foreign, markdownName), inputs, "not a directory"},
	} {
		if err := CheckFolder(c.folder, []string{c.input}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s for %s gives %v, want %s", c.folder, c.input, err, c.want)
		}
	}
}

package web

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/websocket"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto/sourceview"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const plainBuild = "0123456789abcdef0123456789abcdef"

func (s *site) write(name, text string) {
	s.t.Helper()
	path := filepath.Join(s.output, name)
	testenv.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	testenv.Must(s.t, os.WriteFile(path, []byte(text), 0o600))
}

func (s *site) summarize(state status.State, unsorted int) {
	s.t.Helper()
	summary := status.Summary{
		State: state, PID: os.Getpid(), Folder: s.output, Corpus: ".corpus", Execs: 1,
		Unchecked: status.Unchecked{Crashes: unsorted},
		Builds:    []status.Build{{Role: status.Plain, Command: []string{"./parser"}, ID: plainBuild}},
	}
	testenv.Must(s.t, summary.Write(s.output))
}

const (
	overflow = `{"id": "aaaa", "kind": "heap-buffer-overflow", "access": "write", "function": "copy",
		"file": "lib/copy.c",
		"line": 1, "new": true, "count": 4, "reproducer": "/out/report/bugs/aaaa/reproducer",
			"reproducer_base64": "c2VjcmV0",
		"input": "/out/main/crashes/id:000000,sig:06,src:000004,op:havoc",
		"causes": [{"file": "/src/parse.c", "line": 2, "function": "parse",
			"evidence": "every crashing run came here"}]}`
	hang = `{"id": "bbbb", "kind": "hang", "function": "<b>spin</b>", "file": "/usr/lib/other.c", "line": 9,
		"count": 1}`
)

// startFuzzSite serves figure1 as `dsssched fuzz` leaves it after a resume. Line 2 of parse.c is
// reached by s3 and s5, and line 3 by s5 alone.
func startFuzzSite(t *testing.T, output string, changes ...func(*campaign.Config)) *site {
	s := startSite(t, changes...)
	s.output = output
	s.summarize(status.Running, 1)
	s.write("main/fuzzer_stats", "")
	s.write("main/queue/id:000003,orig:id:000004", "3")
	s.write("main/queue/id:000004,orig:id:000003", "5555")
	s.write(".corpus/sub/Spec.md", "222")
	s.write("report/report.json", `{"compared": true, "bugs": [`+overflow+`]}`)
	view := sourceview.View{
		Build: plainBuild, Edges: 1884, Root: "/src/", Lines: sourceview.Count{Reached: 3, Total: 5},
		Places: map[uint32]sourceview.Place{4: {File: "/src/parse.c", Line: 3}},
		Files: []sourceview.File{
			{Path: "/src/parse.c", Text: "int parse() {\n  if (a <b>c)\n    deep();\n  never();\n",
				Lines: []sourceview.Line{
					{Number: 2, Reached: true, Edges: []uint32{2}}, {Number: 3, Reached: true, Edges: []uint32{4, 5}},
					{Number: 4},
				}},
			{Path: "/src/lib/copy.c", Text: "memcpy(to, from, n);\n", Lines: []sourceview.Line{{Number: 1}}},
		},
	}
	testenv.Must(t, view.Write(output))
	return s
}

func TestASeedIsFoundByItsNamesOnDisk(t *testing.T) {
	s := startFuzzSite(t, t.TempDir())
	records := figure1()
	records[2].Name, records[4].Name = "id:000004", "id:000003" // as before the resume
	f := s.attach("b", "main", records...)
	s.write("variant/fuzzer_stats", "")
	s.write("variant/queue/id:000004,sync:main", "4")
	if got := s.search("id:000004").Matches; len(got) != 3 || got[0].Digest != digestOfInput("5555") {
		t.Errorf("beside another build's queue, a number finds %v", got)
	}
	testenv.Must(t, os.RemoveAll(filepath.Join(s.output, "variant")))
	for _, attached := range []bool{true, false} {
		for text, want := range map[string]string{"spec.md": "222", "id:000003": "3", "id:000004": "5555"} {
			if got := s.search(text).Matches; len(got) == 0 || got[0].Digest != digestOfInput(want) {
				t.Errorf("attached %v: %q finds %v", attached, text, got)
			}
		}
		f.leave()
	}
	if got := s.seed("id=2").Names; !slices.Equal(got, []seedName{{"main", "id:000003,orig:id:000004"}}) {
		t.Errorf("a renumbered seed is called %v", got)
	}
}

func TestOnlyTheViewsFilesAreServed(t *testing.T) {
	s := startFuzzSite(t, t.TempDir())
	s.attach(plainBuild, "main", figure1()...)
	const source = "page/source?campaign=" + plainBuild + "&path="
	s.expect(source+"/src/parse.c", http.StatusOK, "deep()")
	for _, path := range []string{filepath.Join(s.output, ".corpus/sub/Spec.md"), "summary.json",
		"/src/lib/../parse.c"} {
		if got := s.expect(source+path, http.StatusOK); got != "null\n" {
			t.Errorf("%s: %s", path, got)
		}
	}
	if state := s.expect("page/state", http.StatusOK, "heap-buffer-overflow"); strings.Contains(state, "c2VjcmV0") {
		t.Error("the page gives away a reproducer's bytes")
	}
	s.write("report/report.json", `{"bugs": [`)
	s.write(sourceview.FileName, "garbage")
	s.expect("page/state", http.StatusOK, "the report cannot be read", "is damaged")

	if conn, err := websocket.Dial("ws"+strings.TrimPrefix(s.URL(), "http")+"page/farewell", "",
		"http://other.invalid"); err == nil {
		_ = conn.Close()
		t.Error("another site's page can wait for the last state")
	}
}

func (b *browser) clickOn(selector string) {
	b.t.Helper()
	b.await(fmt.Sprintf(`document.querySelector(%q).scrollIntoView({block: "center"}), true`, selector), "true")
	b.await(fmt.Sprintf(`document.querySelector(%q).checkVisibility()`, selector), "true")
	b.click(b.pointAt(middleOf(selector)), 1)
}

func testBugs(t *testing.T, b *browser) {
	s := startFuzzSite(t, t.TempDir())
	s.attach(plainBuild, "main", figure1()...)
	b.visit(t, s.URL()+"#campaign="+plainBuild[:12])
	b.see("#bugs", "1 bug, 1 new; 1 crash still to sort", "aaaa new heap-buffer-overflow (write) copy at copy.c:1",
		"parse at parse.c:2 every crashing run came here", "/out/report/bugs/aaaa/reproducer")
	b.see("#figures", "Bugs 1 1 new 1 crash still to sort", "Edges 6 of 1,884", "Lines 3 of 5")
	b.await("location.hash", plainBuild)

	s.write("report/report.json", `{"compared": true, "bugs": [`+overflow+","+hang+`]}`)
	s.summarize(status.Running, 0)
	b.refresh()
	b.see("#bugs", "bbbb known hang <b>spin</b> at other.c:9")
	b.see("#figures", "Bugs 2 1 new in all builds")
	b.expect(`document.querySelectorAll("#bug-list a").length == 2`) // none for a file outside the view

	t.Log("after a resume, the earlier bugs stay while they wait for their replay")
	s.write("report/report.json", `{"bugs": [`+overflow+`], "unchecked": [`+hang+`]}`)
	b.refresh()
	b.see("#bugs", "2 bugs, 1 new; 1 not yet checked", "bbbb unchecked hang")

	b.see("#source .title", "parse.c")
	b.clickOn("#bug-list a")
	b.see("#source .code [aria-current]", "memcpy")
	b.see("#reaching", "No seed reaches copy.c:1")
	b.clickOn("[data-bug]")
	b.await("location.hash", "seed="+digestOfInput("5555"))
	b.see("#seed-facts", "3 that its neighbours lack: parse.c:3")
}

func testFromALineToTheMap(t *testing.T, b *browser) {
	s := startFuzzSite(t, t.TempDir())
	f := s.attach(plainBuild, "main", figure1()...)
	b.visit(t, s.URL())
	b.see("#source .code .reached", "if (a <b>c)", "deep();")
	b.see("#source .code .missed", "never();")
	b.see("#seed-names", "main")
	b.expect(inkOf("accent") + ".n == 0")

	b.clickOn(`[data-line="2"]`)
	b.see("#reaching", "2 seeds reach parse.c:2", "id:000003,orig:id:000004 id:000004,orig:id:000003")
	b.clickOn(`[data-line="3"]`)
	b.see("#reach-key", "1 seed reaches parse.c:3")
	b.clickOn("#reaching button")
	b.click(b.pointAt(inkOf("accent")), 1)
	b.await("location.hash", "seed="+digestOfInput("5555"))

	f.publish(record(5, "later", "later", 5))
	b.refresh()
	b.see("#reach-key", "2 seeds reach parse.c:3")
	b.clickOn("#reach-clear")
	b.await(inkOf("accent")+".n == 0", "true")
}

func testSeveralBuilds(t *testing.T, b *browser) {
	s := startFuzzSite(t, t.TempDir())
	plain := s.attach(plainBuild, "main", figure1()...)
	client, err := s.campaigns.Attach(campaign.Hello{Build: "laf", Target: "/parser-laf", Name: "variant",
		Output: s.output, Offer: func() {}})
	testenv.Must(t, err)
	t.Cleanup(client.Detach)
	variant := &fuzzer{Client: client, t: t, site: s, build: "laf"}
	variant.publish(record(0, "only", "x", 2, 4, 50))
	plain.fuzz(0)
	variant.fuzz(0)
	plain.Beat(campaign.Heartbeat{Fuzzing: 5 * time.Minute, Execs: 1000, Hangs: 1})
	s.amend(func(d *status.Document) { // however slow the browser is
		for _, c := range d.Campaigns {
			c.Fuzzers[0].Fault = ""
		}
	})

	b.visit(t, s.URL())
	b.see("#verdict", "Steering 1 fuzzer, but STALLED")
	b.see("#figures", "Edges 6 of 1,884 stalled: none new in 5m of fuzzing")
	b.see("#charts", "0 crashes, 1 hang at")
	b.see("#group", "1 bug, 1 new", "All builds steering 2 fuzzers 5", "parser-laf (laf) steering 1 fuzzer 1 3")

	t.Log("the edges of one build are never read as another's")
	b.clickOn(`#builds a[href$=laf]`)
	b.see("#figures", "Edges 3 none new in")
	b.see("#bugs", "heap-buffer-overflow")
	b.see("#source .code", "deep();")
	b.clickOn(`[data-line="3"]`)
	b.see("#reaching", "those of another build")
	b.clickOn("#reaching a")
	b.see("#reach-key", "1 seed reaches parse.c:3")
	b.see("#source .code [aria-current]", "deep();")
}

func testAnEndedCampaign(t *testing.T, b *browser) {
	output := t.TempDir()
	stored := func(c *campaign.Config) { c.State, c.Home = filepath.Join(output, ".dsssched"), output }
	s := startFuzzSite(t, output, stored)
	f := s.attach(plainBuild, "main", figure1()...)
	b.visit(t, s.URL())
	b.see("#source .code", "deep();")
	testenv.Eventually(t, "the page waits for the end", func() bool { return s.farewells.Load() == 1 })
	f.leave()
	b.refresh()
	b.see("#verdict", "Writing the report")
	s.write("report/report.json", `{"bugs": [`+overflow+","+hang+`]}`)
	s.summarize(status.Finished, 0)
	s.stop()
	finished := func() {
		b.see("#verdict", "Finished")
		b.see("#alerts", "the report is in "+output+"/report/report.md")
		b.see("#bugs", "2 bugs")
	}
	finished()
	b.eval(`document.onvisibilitychange()`) // which finds no daemon
	finished()
	b.expect(`!document.querySelector("#silence").checkVisibility() && !document.body.classList.contains("stale")`)

	t.Log("a later daemon shows it too")
	b.leave()
	b.visit(t, startSite(t, stored).URL())
	finished()
}

func testTheMapStaysPut(t *testing.T, b *browser) {
	s, _ := visitFigure1(t, b)
	const top = `document.querySelector("#map").getBoundingClientRect().top`
	for _, width := range []int{1300, 950, 700, 360} {
		b.resize(width, 900)
		var tops []string
		for _, policy := range []string{"auto", strings.Repeat("a long name ", 9)} {
			s.amend(func(d *status.Document) {
				d.Policy = policy
				d.Campaigns[0].Stalled = len(policy) > 9
				d.Campaigns[0].Fuzzers[0].Fault = ""
			})
			b.refresh()
			b.await(`document.querySelector("#daemon").textContent`, "policy "+policy)
			tops = append(tops, b.eval(top))
		}
		if tops[0] != tops[1] {
			t.Errorf("at a width of %d the map moves from %s to %s", width, tops[0], tops[1])
		}
	}
}

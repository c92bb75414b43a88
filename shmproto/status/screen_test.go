package status

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rivo/uniseg"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

var now = time.Unix(1_800_000_000, 0)

func before(seconds int) time.Time { return now.Add(-time.Duration(seconds) * time.Second) }

func working(name string) Fuzzer {
	tally := Tally{Picks: 80, Fuzzed: 80}
	return Fuzzer{Name: safetext.Text(name), PID: 4100, Seeds: 775, Tally: tally, Activity: Activity{
		FuzzingSeconds: 100, SteeredSeconds: 97.3, Execs: 1_230_000, ExecsPerSecond: 12_300, Imports: 40,
		Crashes: 2, LastCrash: before(5), LastEdge: before(200),
	}}
}

func build(id, target string, fuzzers ...Fuzzer) Campaign {
	c := Campaign{
		Build: id, Target: safetext.Text(target), Seeds: 795, NeverPicked: 616, Edges: 1021,
		Cycle: 1, LastFind: before(1),
		MeanLength: 44, MeanPickedLength: 11, Clients: len(fuzzers), Fuzzers: fuzzers,
	}
	for _, f := range fuzzers {
		c.Add(f.Activity)
		c.Picks += f.Picks
		c.Fuzzed += f.Fuzzed
	}
	return c
}

func grouped(name string, builds ...Campaign) *Document {
	g := Group{Name: safetext.Text(name), Inputs: 900, Bugs: &Bugs{Count: 3, New: 1}}
	for _, c := range builds {
		g.Builds = append(g.Builds, c.Build)
		g.Add(c.Activity)
	}
	return &Document{
		Version: "v1", Policy: "auto", Bits: "classes", Kernel: "avx2", Socket: "/run/s", Started: before(93),
		Campaigns: builds, Groups: []Group{g},
	}
}

func TestAGroupComesWithItsTotalsAndItsBuilds(t *testing.T) {
	frozen := working("asan")
	frozen.Fault = "has not reported for 25s: it is stopped or frozen; continue it or start it again"
	rebuilt := build("new", "/x/parser", working("main"))
	rebuilt.Follows, rebuilt.Inherited = "old", 700
	d := grouped("/srv/out", build("old", "/x/parser"), rebuilt, build("san", "/x/parser.asan", frozen))
	d.Campaigns = append(d.Campaigns, build("other", "/x/other"))
	const want = `dsssched v1, pid 0, up 1m33s: policy auto, bits classes, kernel avx2
  cost    0.00 s of CPU (0.0% of a core), 0 B of memory
  socket  /run/s

group /srv/out (3 builds): NOT STEERING 1 of 2 fuzzers
  steered 97.3% of the fuzzing time was spent on our picks
  speed   24.6k executions a second, 2.46M in all; 80 imports
  found   4 crashes, last 5s ago; no hangs
  bugs    3 bugs, 1 new
  inputs  900; last new edge 3m20s ago

  parser (build new): steering 1 fuzzer
    steered 97.3% of the fuzzing time was spent on our picks
    speed   12.3k executions a second, 1.23M in all; 40 imports
    found   2 crashes, last 5s ago; no hangs
    edges   1021; last new edge 3m20s ago
    seeds   795, 616 never picked; last find 1s ago
    picks   80, 100.0% really fuzzed; 0 fallbacks; cycle 1
    length  11 bytes for the mean pick, 44 for the mean seed
    rebuild of build old; 700 seeds kept their history

    FUZZER   PID  STEERED  EXECS/S  SEEDS  PICKS  IMPORTS  CRASHES   NEW EDGE
    main    4100    97.3%    12.3k    775     80       40        2  3m20s ago

  parser.asan (build san): NOT STEERING 1 of 1 fuzzer
  FAULT: asan has not reported for 25s: it is stopped or frozen; continue it or
         start it again
    steered 97.3% of the fuzzing time was spent on our picks
    speed   12.3k executions a second, 1.23M in all; 40 imports
    found   2 crashes, last 5s ago; no hangs
    edges   1021; last new edge 3m20s ago
    seeds   795, 616 never picked; last find 1s ago
    picks   80, 100.0% really fuzzed; 0 fallbacks; cycle 1
    length  11 bytes for the mean pick, 44 for the mean seed

    FUZZER   PID  STEERED  EXECS/S  SEEDS  PICKS  IMPORTS  CRASHES   NEW EDGE
    asan    4100    FAULT    12.3k    775     80       40        2  3m20s ago

  parser (build old): idle; 795 seeds, 1021 edges

Campaigns without a fuzzer: 1 more; ` + "`dsssched campaigns`" + ` lists them.
`
	if got := d.Text(now); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
	if text := d.TextFor(Screen{Colour: true}, now); !strings.Contains(text, "\x1b[1;31m  FAULT: asan") {
		t.Errorf("the fault is not red:\n%s", text)
	}
	text := grouped("out", rebuilt).Text(now)
	if strings.Count(text, "97.3% of") != 1 || !strings.Contains(text, "3 bugs, 1 new") {
		t.Errorf("a group of one build should give its bugs, and its figures once:\n%s", text)
	}
}

func TestTheVerdictSaysSteeringOnlyWhenItIsSo(t *testing.T) {
	with := func(change func(*Fuzzer)) Fuzzer {
		f := working("f")
		change(&f)
		return f
	}
	dry, unpicked := with(func(f *Fuzzer) { f.Starting = true }), with(func(f *Fuzzer) { f.Picks = 0 })
	limited, faulty := with(func(f *Fuzzer) { f.Unscored = 403 }), with(func(f *Fuzzer) { f.Fault = "is frozen" })
	loading := build("b", "t", working("f"))
	loading.Loading = true
	for want, c := range map[Verdict]Campaign{
		{"idle, no fuzzer is attached", Quiet}:          build("b", "t"),
		{"starting, no pick has been asked for", Quiet}: build("b", "t", dry, unpicked),
		{"loading its seeds from disk", Quiet}:          loading,
		{"steering 1 fuzzer", Good}:                     build("b", "t", working("f")),
		{"steering 1 of 3 fuzzers, 2 starting", Good}:   build("b", "t", dry, unpicked, working("f")),
		{"ONLY PARTLY STEERING 2 fuzzers", Warn}:        build("b", "t", limited, working("f")),
		{"NOT STEERING 1 of 3 fuzzers", Bad}:            build("b", "t", limited, faulty, dry),
	} {
		if got := Judge(c); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	c := build("b", "t", limited, faulty, faulty)
	alerts := c.Alerts()
	if len(alerts) != 2 || alerts[0].Text != "each of f and f is frozen" ||
		!strings.Contains(alerts[1].Text, "403 queue entries") {
		t.Errorf("alerts: %v", alerts)
	}
}

// crowded has 64 fuzzers on four builds, with the longest names and figures that can occur.
func crowded(name string) *Document {
	var builds []Campaign
	for b := range 4 {
		var fuzzers []Fuzzer
		for i := range 16 {
			f := working(fmt.Sprintf("%s-%02d", name, 16*b+i))
			f.PID, f.Seeds, f.Picks, f.Imports, f.Crashes = 4194304, 1_234_567, 1<<50, 1<<40, 1<<40
			f.LastEdge, f.Starting = before(400*86400-1), i == 0
			fuzzers = append(fuzzers, f)
		}
		builds = append(builds, build(strings.Repeat(fmt.Sprint(b), 64), "/x/"+name, fuzzers...))
	}
	builds[3].Fuzzers[15].Fault = "is frozen"
	d := grouped(name, builds...)
	d.Version, d.Socket, d.State = "v0.0.0-20261225194813-2e5c1e0aca53+dirty", safetext.Text(name), safetext.Text(name)
	peers := []Peer{{Name: safetext.Text(name)}}
	d.Cluster = &Cluster{Server: safetext.Text(name), Campaigns: []ClusterCampaign{{Build: name, Peers: peers}}}
	return d
}

func TestAnyStatusFitsEightyColumns(t *testing.T) {
	names := []string{
		"x", strings.Repeat("long", 70), strings.Repeat("解析器", 40), strings.Repeat("\x1b[2J\t\n\xff ", 30),
	}
	for _, name := range names {
		d := crowded(name)
		d.Warnings = []safetext.Text{safetext.Text(name + " " + name)}
		text := d.Text(now) + (&Document{Socket: d.Socket}).Text(now)
		for line := range strings.Lines(text) {
			if uniseg.StringWidth(line) > Width || strings.ContainsAny(line, "\x1b\t") {
				t.Fatalf("too wide, or not plain: %q", line)
			}
		}
		for i := range 64 {
			if !strings.Contains(text, fmt.Sprintf("-%02d", i)) {
				t.Fatalf("fuzzer %d cannot be told from the others:\n%s", i, text)
			}
		}
	}
}

func TestALowScreenKeepsTheTotalsAndTheFault(t *testing.T) {
	d := crowded("parser")
	for _, rows := range []int{1, 10, 23, 50, 80} {
		text := d.TextFor(Screen{Rows: rows}, now)
		if strings.Count(text, "\n") > rows {
			t.Errorf("more than %d rows:\n%s", rows, text)
		}
		if rows >= 23 && (!strings.Contains(text, "FAULT: parser-63 is frozen") || !strings.Contains(text, "3 bugs")) {
			t.Errorf("%d rows lack the fault or the totals:\n%s", rows, text)
		}
		if rows == 80 && (strings.Count(text, "parser-63") != 2 || !strings.Contains(text, " more\n")) {
			t.Errorf("a shortened table should list the faulty fuzzer, and count the rest:\n%s", text)
		}
	}
}

func TestWrappingLosesOnlySpaces(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	pieces := []string{" ", "a", "word", "解", "e\u0301", strings.Repeat("x", 50)}
	for range 300 {
		var text string
		for range rng.IntN(60) {
			text += pieces[rng.IntN(len(pieces))]
		}
		lines := Wrap("L: ", text)
		if strings.ReplaceAll(strings.Join(lines, ""), " ", "") != "L:"+strings.ReplaceAll(text, " ", "") {
			t.Fatalf("%q became %q", text, lines)
		}
		width := 2 + rng.IntN(40)
		if short := Fit(text, width); uniseg.StringWidth(short) > width {
			t.Fatalf("%q is wider than %d", short, width)
		}
	}
}

func TestFiguresAsWords(t *testing.T) {
	for n, want := range map[float64]string{
		0: "0", 0.26: "0.3", 7: "7", 9.99: "10", 9999: "9999",
		9999.6: "10k", 12_345: "12.3k", 999_600: "1M", math.MaxUint64: "18.4E",
	} {
		if got := Compact(n); got != want {
			t.Errorf("%v reads %q, want %q", n, got, want)
		}
	}
	ages := map[int]string{-3: "0s ago", 59: "59s ago", 93: "1m33s ago", 7500: "2h5m ago", 273_600: "3d4h ago"}
	for seconds, want := range ages {
		if got := Ago(before(seconds), now); got != want {
			t.Errorf("%d s reads %q, want %q", seconds, got, want)
		}
	}
	run := working("f").Since(Activity{FuzzingSeconds: 90, SteeredSeconds: 92.3, Crashes: 1, Imports: 50})
	if run.SteeredPercent() != "50.0%" || run.Imports != 0 ||
		run.CrashesAndHangs(now) != "1 crash, last 5s ago; no hangs" {
		t.Errorf("the difference is %+v", run)
	}
}

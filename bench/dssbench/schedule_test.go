package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestCommandsOfArms(t *testing.T) {
	t.Setenv("PATH", "")
	const files = "-i in -o T/out -x d -t 50"
	for text, want := range map[string][]string{
		"afl":      {"taskset -c 7 afl-fuzz " + files + " -- ./t @@"},
		"afl-z":    {"taskset -c 7 afl-fuzz -z " + files + " -- ./t @@"},
		"afl-Z":    {"taskset -c 7 afl-fuzz -Z " + files + " -- ./t @@"},
		"afl-fast": {"taskset -c 7 afl-fuzz -p fast " + files + " -- ./t @@"},
		"dssfuzz+max/norm --bits=edges": {
			"taskset -c 7 dsssched run --socket S --policy max/norm --bits=edges -- dssfuzz " + files + " -- ./t @@",
		},
		"dssfuzz-cmplog":      {"taskset -c 7 dssfuzz -c ./t.cmplog " + files + " -- ./t @@"},
		"old=X=1 /opt/afl -d": {"taskset -c 7 /opt/afl -d " + files + " -- ./t @@"},
		"2xafl": {
			"taskset -c 7 afl-fuzz " + files + " -M main -- ./t @@",
			"taskset -c 8 afl-fuzz " + files + " -S second -- ./t @@",
		},
		"2xafl+avg/norm": {
			"taskset -c 7 dsssched run --socket S --policy avg/norm -- afl-fuzz " + files + " -M main -- ./t @@",
			"taskset -c 8 dsssched run --socket S -- afl-fuzz " + files + " -S second -- ./t @@",
		},
	} {
		arms, err := parseArms([]string{text})
		if err != nil || arms[0].fuzzers != len(want) {
			t.Fatalf("%s: %+v, %v", text, arms, err)
		}
		one := trial{arm: arms[0], folder: "T", target: target{
			seeds: "in", command: []string{"./t", "@@"}, cmpLog: "./t.cmplog",
			dictionaries: []string{"d"}, timeout: 50,
		}}
		for i := range want {
			if got := strings.Join(one.command(i, 7+i, "S"), " "); got != want[i] {
				t.Errorf("%s:\n got %s\nwant %s", text, got, want[i])
			}
		}
	}
}

func TestArmsTakeTurnsAndChangeCPUs(t *testing.T) {
	for arms, want := range map[string]string{
		"afl afl-Z":       "[afl afl-Z] [afl-Z afl]",
		"afl 2xafl afl-Z": "[afl] [2xafl] [afl-Z] [2xafl] [afl-Z afl]",
	} {
		e := experiment{targets: []target{{name: "t"}}, options: options{trials: 2}}
		e.arms, _ = parseArms(strings.Fields(arms))
		var got []string
		for _, wave := range waves(e.plan(), 2) {
			var names []string
			for _, one := range wave {
				names = append(names, one.arm.name)
			}
			got = append(got, fmt.Sprint(names))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %s, want %s", arms, got, want)
		}
	}
}

// idleBenchmark returns a command line whose fuzzer only waits to be stopped.
func idleBenchmark(t *testing.T) func(more ...string) []string {
	testenv.Need(t, "taskset")
	t.Chdir(t.TempDir())
	write(t, "idle", "#!/bin/sh\nexec sleep 60\n")
	write(t, "in/seed", "a")
	cpu := fmt.Sprint(cpus.Allowed()[0])
	return func(more ...string) []string {
		args := []string{"--out=out", "--time=50ms", "--grow=0", "--trials=2", "--arm=a=./idle", "--seeds=in"}
		return slices.Concat(args, []string{"--cpus=" + cpu, "--no-report"}, more, []string{"--", "true"})
	}
}

func TestResumeRunsOnlyWhatIsMissing(t *testing.T) {
	args := idleBenchmark(t)
	err := run(t.Context(), args("--trials=100", "--limit=99ms"), io.Discard, io.Discard)
	if !errors.Is(err, errOutOfTime) {
		t.Fatalf("past the limit: %v", err)
	}
	first, err := os.ReadFile("out/true/a/1/complete.json")
	if _, second := os.Stat("out/true/a/2"); err != nil || second == nil {
		t.Fatalf("the limit should allow exactly one trial: %v, %v", err, second)
	}

	write(t, "out/true/a/2/out/remains", "of an interrupted trial")
	if err := run(t.Context(), args("--arm=b=./idle"), io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
	if again, _ := os.ReadFile("out/true/a/1/complete.json"); string(again) != string(first) {
		t.Error("a complete trial was run again")
	}
	if _, err := os.Stat("out/true/a/2/out/remains"); err == nil {
		t.Error("an interrupted trial was not started afresh")
	}
	if done, _ := filepath.Glob("out/true/*/*/complete.json"); len(done) != 4 {
		t.Errorf("complete: %v", done)
	}
}

func TestInterruptedTrialDoesNotCount(t *testing.T) {
	args := idleBenchmark(t)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		awaitFile(ctx, "out/true/a/1/fuzzer0.log")
		cancel()
	}()
	if err := run(ctx, args("--time=1h"), io.Discard, io.Discard); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if done, _ := filepath.Glob("out/true/*/*/complete.json"); len(done) > 0 {
		t.Errorf("complete: %v", done)
	}
}

func TestRefusals(t *testing.T) {
	args := idleBenchmark(t)
	if err := run(t.Context(), args("--trials=1"), io.Discard, io.Discard); err != nil {
		t.Fatal(err)
	}
	refused(t, "--time was 50ms, and now it is 1s", args("--time=1s")...)
	refused(t, "--time was 50ms, and now it is 1s", args("--time=1s", "--no-report=false", "--report")...)
	refused(t, "] --timeout 9; change it back", args("--timeout=9")...)
	refused(t, "not a benchmark's", args("--out=.")...)
	refused(t, "inside the seeds' folder", args("--out=in/out")...)
	refused(t, `unknown arm "honggfuzz"`, args("--arm=honggfuzz")...)
	refused(t, `unknown arm "afl+"`, args("--arm=afl+")...)
	refused(t, "use 2xlibfuzzer", args("--arm=libfuzzer -fork=2")...)
	refused(t, "two arms are called a", args("--arm=a=true")...)
	refused(t, "needs the target's CmpLog build", args("--arm=afl-cmplog")...)
	refused(t, "run `.ci/debian-afl sid`", args("--suite=sid")...)
	refused(t, "needs 2 CPUs", args("--arm=2xafl")...)
	refused(t, "./absent is missing", args("--arm=b=./absent")...)
	refused(t, "cannot read the dictionary absent", args("--dict=absent")...)
	write(t, "hangs", "#!/bin/sh\nexec sleep 60\n")
	refused(t, "./hangs hangs on in/seed", args("--sanitizer=./hangs")...)
	refused(t, "cannot read the seeds", args("--seeds=absent")...)
	refused(t, "leaves no room", args("--limit=10ms")...)
	refused(t, "must be positive", args("--trials=0")...)
	refused(t, "--targets names the checkout's targets", args("--targets=json")...)
	refused(t, "--corpora is for --targets", args("--corpora=in")...)
	refused(t, "--json prints the report", args("--json")...)
	refused(t, "needs both --seeds", "--", "true")
	refused(t, "as in: dssbench --seeds corpus -- ./target @@")
	write(t, "bench/targets/json.seeds/empty", "")
	refused(t, `there is no target "png"`, "--targets=png")
	refused(t, "holds no seeds", args("--seeds=bench")...)

	lock, err := mustParse(t, args()...).lockFolder()
	testenv.Must(t, err)
	refused(t, "in use by another benchmark", args()...)
	lock.Close()
	write(t, "idle", "#!/bin/sh\nprintf '\\033[1;91mno luck\\n'\nexit 1\n")
	refused(t, "the program of arm a was SHA-256", args()...)
	refused(t, "a on true ended early (exit status 1); its last words:\n  | no luck\n",
		args("--out=other", "--time=1h")...)

	write(t, "idle", "#!/bin/sh\nexec sleep 60\n")
	write(t, "in/seed", "another")
	refused(t, "the corpus of true was SHA-256", args()...)
	mustRun(t, args("--out=other", "--trials=1")...) // a folder in which nothing ended binds nothing

	write(t, "only/taskset", "")
	t.Setenv("PATH", "")
	putOnPath(t, "only")
	refused(t, "afl-fuzz is not on PATH; install AFL++", "--seeds=in", "--", "./idle")
}

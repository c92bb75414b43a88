package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// need skips the test if a program is missing; in CI it fails it.
func need(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") != "" {
			t.Fatalf("%s is missing, and CI must not skip", program)
		} else if err != nil {
			t.Skipf("%s is missing", program)
		}
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
		t.Fatal(err)
	}
}

func mustParse(t *testing.T, args ...string) *experiment {
	t.Helper()
	e, err := parse(t.Context(), args, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestCommandsOfArms(t *testing.T) {
	t.Setenv("PATH", "")
	const files = "-i in -o T/out"
	for text, want := range map[string][]string{
		"afl":      {"taskset -c 7 afl-fuzz " + files + " -- ./t @@"},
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
		one := trial{target: target{seeds: "in", command: []string{"./t", "@@"}, cmpLog: "./t.cmplog"}, arm: arms[0], folder: "T"}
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
		e := experiment{targets: []target{{name: "t"}}, trials: 2}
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
	need(t, "taskset")
	t.Chdir(t.TempDir())
	write(t, "idle", "#!/bin/sh\nexec sleep 60\n")
	cpu := fmt.Sprint(allowedCPUs()[0])
	return func(more ...string) []string {
		args := append([]string{"--out=out", "--time=50ms", "--trials=2", "--cpus=" + cpu, "--arm=a=./idle", "--seeds=in", "--no-report"}, more...)
		return append(args, "--", "true")
	}
}

func TestResumeRunsOnlyWhatIsMissing(t *testing.T) {
	args := idleBenchmark(t)
	if err := run(t.Context(), args("--trials=100", "--limit=99ms"), io.Discard); !errors.Is(err, errOutOfTime) {
		t.Fatalf("past the limit: %v", err)
	}
	first, err := os.ReadFile("out/true/a/1/complete.json")
	if _, second := os.Stat("out/true/a/2"); err != nil || second == nil {
		t.Fatalf("the limit should allow exactly one trial: %v, %v", err, second)
	}

	write(t, "out/true/a/2/out/remains", "of an interrupted trial")
	if err := run(t.Context(), args("--arm=b=./idle"), io.Discard); err != nil {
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
	if err := run(ctx, args("--time=1h"), io.Discard); !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
	if done, _ := filepath.Glob("out/true/*/*/complete.json"); len(done) > 0 {
		t.Errorf("complete: %v", done)
	}
}

func TestGrownQueueIsHarvestedUnderPlainNames(t *testing.T) {
	e := experiment{folder: t.TempDir(), targets: []target{{name: "t"}}, arms: []arm{{name: "a"}}, trials: 1, grow: time.Second}
	write(t, filepath.Join(e.growth(e.targets[0]).folder, "out/default/queue/id:000000,time:900"), "grown")
	if err := e.harvest(e.targets[0]); err != nil {
		t.Fatal(err)
	}
	if seed, err := os.ReadFile(filepath.Join(e.plan()[0].target.seeds, "000000")); string(seed) != "grown" {
		t.Errorf("%q, %v", seed, err)
	}
}

func TestRefusals(t *testing.T) {
	args := idleBenchmark(t)
	if err := run(t.Context(), args("--trials=1"), io.Discard); err != nil {
		t.Fatal(err)
	}
	refused := func(want string, args []string) {
		t.Helper()
		if err := run(t.Context(), args, io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
	refused("--time was 50ms, and now it is 1s", args("--time=1s"))
	refused("--time was 50ms, and now it is 1s", args("--time=1s", "--no-report=false", "--report"))
	refused("not a benchmark's", args("--out=."))
	refused(`unknown arm "honggfuzz"`, args("--arm=honggfuzz"))
	refused(`unknown arm "afl+"`, args("--arm=afl+"))
	refused("two arms are called a", args("--arm=a=true"))
	refused("needs the target's CmpLog build", args("--arm=afl-cmplog"))
	refused("run `.ci/debian-afl sid`", args("--suite=sid"))
	refused("needs 2 CPUs", args("--arm=2xafl"))
	refused("arm b is missing", args("--arm=b=./absent"))
	refused("leaves no room", args("--limit=10ms"))
	refused("must be positive", args("--trials=0"))
	refused("needs both --seeds", []string{"--", "true"})
	refused(`there is no target "png"`, []string{"--targets=png"})

	lock, err := mustParse(t, args()...).lockFolder()
	if err != nil {
		t.Fatal(err)
	}
	refused("in use by another benchmark", args())
	lock.Close()
	write(t, "idle", "#!/bin/sh\nexit 1\n")
	refused("the program of arm a was SHA-256", args())
	refused("a on true ended early (exit status 1); see ", args("--out=other", "--time=1h"))
}

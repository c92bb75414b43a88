package main

import (
	"os"
	"regexp"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestBugsOfCrashesAndQueuesKeepTheirIDs(t *testing.T) {
	enterWithMaze(t)
	const source = "bench/dssbench/testdata/bugs.c"
	testenv.Must(t, os.Symlink(testenv.Target(t, source, "-g", "-O0"), "plain"))
	testenv.Must(t, os.Symlink(testenv.Target(t, source, "-g", "-O0", "-fsanitize=address"), "asan"))
	write(t, "in/seed", "s")
	write(t, "out/plain/.seeds/000000", "s")
	write(t, "out/settings.json", `{"--time": "10s", "--grow": "0s", "arm afl": "", "arm dssfuzz": ""}`)
	add := func(trial string, files map[string]string) string {
		write(t, "out/plain/"+trial+"/complete.json", "{}")
		write(t, "out/plain/"+trial+"/out/default/fuzzer_stats", "execs_done : 1\n")
		for name, text := range files {
			write(t, "out/plain/"+trial+"/out/default/"+name, text)
		}
		printed, _ := mustRun(t, "--report", "--out=out", "--seeds=in", "--sanitizer=./asan", "--", "./plain")
		return regexp.MustCompile(` +`).ReplaceAllString(printed, " ")
	}
	add("afl/1", map[string]string{"queue/id:000000,time:4000": "w", "queue/id:000001,time:5000": "s2"})
	printed := add("dssfuzz/1", map[string]string{
		"queue/id:000000,time:1000":   "r",
		"queue/id:000001,time:2000":   "w2",
		"queue/id:000002,time:2500":   "passes",
		"queue/id:000003,time:2600":   "w3",
		"queue/id:000004,time:1500":   "w4",
		"crashes/id:000000,time:9000": "a",
		"crashes/id:000001,time:3000": "a2",
	})
	testenv.ExpectText(t, printed, "and with 1 bug that no trial counts", " bugs.c:8 - 1/1 3.0s\n",
		" bugs.c:9 - 1/1 1.0s\n", " bugs.c:10 1/1 4.0s 1/1 1.5s\n", "in any trial 1 3\n", " 2.0 3.0 3.00\n")

	var f findings
	testenv.Must(t, readJSON("out/report.json", &f))
	if read := f.Targets[0].Bugs[1]; read.Seconds["afl"][0] != nil || *read.Seconds["dssfuzz"][0] != 1 {
		t.Errorf("the JSON has %+v", read)
	}
}

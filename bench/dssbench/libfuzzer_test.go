package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const twoCrashes = `#include <stdlib.h>
int LLVMFuzzerTestOneInput(const char *data, size_t size) {
  if (size && data[0] == 'a') abort();
  if (size > 1 && data[0] == 'b' && data[1] == 'c') *(volatile char *)8 = 0;
  return 0;
}
`

func TestLibFuzzerGoesOnAfterCrashes(t *testing.T) {
	enterWithMaze(t)
	testenv.Need(t, "clang")
	write(t, "two.c", twoCrashes)
	if log, err := exec.Command("clang", "-g", "-fsanitize=fuzzer", "two.c", "-o", "two").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, log)
	}
	write(t, "in/crashes", "a")
	write(t, "in/passes", "xx")
	write(t, "tokens", `"bc"`+"\n")
	refused(t, "arm afl cannot run ./two", "--arm=afl", "--seeds=in", "--", "./two")
	refused(t, "arm libfuzzer needs a libFuzzer binary", "--arm=libfuzzer", "--seeds=in", "--", "./maze")

	e := mustParse(t, "--seeds=in", "--grow=0", "--dict=tokens", "--", "./two")
	if len(e.arms) != 2 || e.arms[0].name != "libfuzzer" || e.arms[1].name != "dssfuzz+auto" {
		t.Fatalf("the default arms are %+v", e.arms)
	}
	testenv.Must(t, e.copySeeds(e.targets[0]))
	r := libFuzzerRun{e.plan()[0]}
	testenv.Must(t, r.prepare())
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	go func() {
		for ctx.Err() == nil && !savedInputBegins(r.path(afl.Crashes), "bc") {
			time.Sleep(10 * time.Millisecond)
		}
		stop()
	}()
	executions, err := r.fuzz(ctx, r.log(0), cpus.Allowed()[0])
	testenv.Must(t, err)
	testenv.Must(t, r.finish(executions))
	testenv.Must(t, writeJSON(r.completionFile(), completion{}))

	m, err := e.measureTarget(t.Context(), e.targets[0], []trial{r.trial})
	testenv.Must(t, err)
	got := m.series[0].trials[0]
	if len(m.start.Bugs) != 1 || len(got.Bugs) != 1 || got.Bugs[0].Line != 4 || got.ExecsPerSecond == 0 {
		t.Errorf("from %+v it found %+v", m.start.Bugs, got)
	}
}

func savedInputBegins(folder, prefix string) bool {
	files, _ := filepath.Glob(folder + "/*")
	for _, file := range files {
		if input, _ := os.ReadFile(file); strings.HasPrefix(string(input), prefix) {
			return true
		}
	}
	return false
}

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestChoiceOfArms(t *testing.T) {
	const newHelp = "  -z            - skip the enhanced deterministic fuzzing"
	const oldHelp = "  -Z            - sequential queue selection"
	t.Chdir(t.TempDir())
	putOnPath(t, "afl")
	for _, c := range []struct{ help, flags, want string }{
		{newHelp, "", "[afl] [afl-z] afl+auto"},
		{oldHelp, "", "[afl] afl+auto"},
		{newHelp, "--cmplog=c", "[afl-cmplog] [afl-z-cmplog] afl-cmplog+auto"},
		{newHelp, "--arm=dssfuzz --arm=afl", "[dssfuzz] afl"},
		{newHelp, "--baseline=dssfuzz", "[dssfuzz] afl+auto"},
		{newHelp, "--baseline=afl --baseline=afl-z --arm=dssfuzz --arm=afl-Z", "[afl] [afl-z] dssfuzz afl-Z"},
		{newHelp, "--arm=afl --arm=old=./afl --baseline=old", "[old] afl"},
	} {
		write(t, "afl/afl-fuzz", "#!/bin/sh\necho '"+c.help+"'\n")
		var names []string
		for _, a := range mustParse(t, strings.Fields(c.flags+" --seeds=in -- true")...).arms {
			if a.baseline {
				a.name = "[" + a.name + "]"
			}
			names = append(names, a.name)
		}
		if got := strings.Join(names, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.flags, got, c.want)
		}
	}
	write(t, "afl/afl-fuzz", "#!/bin/sh\necho '"+oldHelp+"'\n")
	refused(t, "arm afl-z needs -z", "--arm=afl-z", "--grow=0", "--no-report", "--seeds=in", "--", "true")
}

func TestCorporaAreTakenAsTheyAre(t *testing.T) {
	testenv.Need(t, "make")
	t.Chdir(t.TempDir())
	write(t, "bench/targets/Makefile", "png png-asan:\n")
	write(t, "bench/targets/png.seeds/tiny", "tiny")
	write(t, "grown/png/id:000007,time:900", "grown")
	write(t, "grown/png/empty", "")
	if e := mustParse(t, "--targets=png", "--arm=afl", "--time=1m"); e.grow != 2*time.Minute {
		t.Errorf("the tiny seeds grow for %v", e.grow)
	}
	e := mustParse(t, "--targets=png", "--arm=afl", "--corpora=grown")
	testenv.Must(t, e.copySeeds(e.targets[0]))
	corpus := e.plan()[0].target.seeds
	if seeds := testenv.ReadFiles(t, corpus, "*"); len(seeds) != 1 || seeds[0] != "grown" || !exists(corpus+"/000000") {
		t.Errorf("the corpus is %q", seeds)
	}
}

func TestOwnProgramsAreFoundBesideTheExecutable(t *testing.T) {
	self, err := os.Executable()
	testenv.Must(t, err)
	t.Chdir(t.TempDir())
	for _, program := range []string{"dssfuzz", "afl-fuzz"} {
		beside := filepath.Join(filepath.Dir(self), program)
		write(t, beside, "")
		t.Cleanup(func() { os.Remove(beside) })
		write(t, "bin/"+program, "")
	}
	want := filepath.Dir(self) + "/dssfuzz bin/afl-fuzz\n"
	if got := fmt.Sprintln(locate("dssfuzz"), locate("afl-fuzz")); got != want {
		t.Errorf("got %swant %s", got, want)
	}
}

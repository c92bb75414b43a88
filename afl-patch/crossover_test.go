package aflpatch

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestPartsAgreeWithObviousVersions(t *testing.T) {
	t.Parallel()
	program := scripted.Compile(t, "afl-patch/testdata/parts.c", filepath.Join(t.TempDir(), "parts"), "-fsanitize=address,undefined")
	if output, err := exec.Command(program).CombinedOutput(); err != nil || string(output) != "ok\n" {
		t.Errorf("%v: %s", err, output)
	}
}

// The target counts the letter x, so grafts between these seeds soon find something.
func TestCrossoverRunsOnlyWhereItIsWanted(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "afl-fuzz", "cc")
	first := scripted.Picking(slices.Min)
	for name, c := range map[string]struct {
		script scripted.Script
		launch launch
		wanted bool
	}{
		"a pick with a limit": {script: briefly(first), wanted: true},
		"a pick without one":  {script: first},
		"its own choice":      {script: briefly(choosing)},
		"refused":             {script: briefly(first), launch: launch{environ: []string{"DSSSCHED_NO_CROSSOVER=1"}}},
		"own mutator only":    {script: briefly(first), launch: launch{mutator: usersMutator(t), environ: []string{"AFL_CUSTOM_MUTATOR_ONLY=1"}}},
	} {
		t.Run(name, func(t *testing.T) {
			daemon := scripted.Start(t, testenv.Socket(t), c.script)
			l := c.launch
			l.socket, l.seeds = daemon.Socket, seedFolder(t, "abxxx", "cdxxxxxx")
			l.environ = append(l.environ, "AFL_DISABLE_TRIM=1")
			f := integration{program: "afl-fuzz"}.start(t, l)
			crossed := func() bool {
				return slices.ContainsFunc(f.queue(), func(path string) bool { return strings.Contains(filepath.Base(path), "op:dsssched") })
			}
			if c.wanted {
				f.await("a crossover is queued", crossed)
				return
			}
			f.awaitFuzzed(daemon, 4)
			if crossed() {
				t.Errorf("the queue is %q", f.queue())
			}
		})
	}
}

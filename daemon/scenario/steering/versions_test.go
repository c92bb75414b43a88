package steering

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	realSource = "bench/targets/stb_image.c"
	realSeeds  = "bench/targets/stb_image.seeds"
	realHeader = "/usr/include/stb/stb_image.h"
)

// trial is one way in which people run one AFL++, on a real program.
type trial struct {
	*workspace
	version testenv.AFL
}

func newTrial(t *testing.T, version testenv.AFL) trial {
	testenv.Need(t, realHeader)
	return trial{newWorkspace(t, testenv.ReadFiles(t, testenv.Path(realSeeds, "*"))...), version}
}

func (tr trial) fuzz(flags ...string) *job {
	return tr.start(fuzzing(tr.version.Fuzz(tr.t), tr.version.Target(tr.t, realSource), flags...))
}

// expectSteered lets a fuzzer work, and checks that it is still steered with its whole queue.
func (j *job) expectSteered(name string) {
	j.t.Helper()
	j.fuzzMore(name, testenv.Scale(10, 500))
	j.until("the queue has grown", func() bool { return len(j.entries(name, afl.Queue)) >= 30 })
	queued := len(j.entries(name, afl.Queue))
	j.until("the daemon holds the queue", func() bool { return j.fuzzer(name).Seeds >= queued })
	j.fuzzMore(name, 3)
	if f := j.fuzzer(name); f.Fault != "" || f.Observing {
		j.t.Errorf("%s %s", name, f.Fault)
	}
}

// expectCleanEnd stops a run, and checks its last words against the files that it leaves.
func (j *job) expectCleanEnd(name string) {
	j.t.Helper()
	output := j.stop()
	testenv.ExpectText(j.t, output, "% of the fuzzing time was spent on our picks", "really fuzzed", "last new edge")
	for _, complaint := range []string{"FAULT", "only observing", "never steered"} {
		if strings.Contains(output, complaint) {
			j.t.Errorf("it says %q", complaint)
		}
	}

	// AFL's own file names must bear out that the picks were what it fuzzed.
	queue := j.entries(name, afl.Queue)
	for _, p := range j.picks(name) {
		isChild := func(e afl.Entry) bool { return len(e.Parents) > 0 && e.Parents[0] == p.Entry }
		if p.Finds > 0 && !slices.ContainsFunc(queue, isChild) {
			j.t.Errorf("a round on entry %d claims %d finds, but no entry descends from it", p.Entry, p.Finds)
		}
	}
}

// expectQueueStored checks the state that the last run of an output folder has left.
func (w *workspace) expectQueueStored(name string) {
	w.t.Helper()
	dsssched := testenv.Program(w.t, "dsssched")
	text, err := exec.Command(dsssched, "campaigns", "--json", "--state", w.path("out", ".dsssched")).Output()
	testenv.Must(w.t, err)
	var campaigns []struct{ Seeds int }
	testenv.Must(w.t, json.Unmarshal(text, &campaigns))
	queue := testenv.ReadFiles(w.t, w.path("out", name, "queue", "id*"))
	slices.Sort(queue)
	// The signal may have cut the calibration of the last find short.
	if want := len(slices.Compact(queue)) - 1; len(campaigns) != 1 || campaigns[0].Seeds < want {
		w.t.Errorf("the state has %+v for a queue of %d", campaigns, want+1)
	}
}

func (j *job) expectSteeredToTheEnd() {
	j.t.Helper()
	j.expectSteered("default")
	j.expectCleanEnd("default")
	j.expectQueueStored("default")
}

func TestDefaultFlags(t *testing.T) {
	t.Parallel()
	testenv.SidAFL.Run(t, func(t *testing.T, version testenv.AFL) {
		newTrial(t, version).fuzz().expectSteeredToTheEnd()
	})
}

// Up to 4.10 the deterministic stages are off unless -D is given; later they are on unless
// -z is. Either way this tries the setting that TestDefaultFlags does not.
func TestTheOtherDeterministicSetting(t *testing.T) {
	t.Parallel()
	testenv.InstalledAFL.Run(t, func(t *testing.T, version testenv.AFL) {
		flag := "-z"
		if version.Version(t) < "4.20" {
			flag = "-D"
		}
		newTrial(t, version).fuzz(flag).expectSteeredToTheEnd()
	})
}

func TestCmpLog(t *testing.T) {
	t.Parallel()
	for level, usual := range map[string]testenv.AFL{"2": testenv.SidAFL, "3": testenv.TrixieAFL} {
		t.Run("level "+level, func(t *testing.T) {
			t.Parallel()
			usual.Run(t, func(t *testing.T, version testenv.AFL) {
				j := newTrial(t, version).fuzz("-c", version.CmpLog(t, realSource), "-l", level)
				j.untilFindBy("default", "op:its", "op:colorization")
				j.expectSteeredToTheEnd()
			})
		})
	}
}

func TestAPair(t *testing.T) {
	t.Parallel()
	testenv.TrixieAFL.Run(t, func(t *testing.T, version testenv.AFL) {
		tr := newTrial(t, version)
		main := tr.fuzz("-M", "main")
		main.fuzzMore("main", 1)
		second := tr.fuzz("-S", "second")
		second.untilFindBy("second", "sync:dsssched")
		second.until("status counts the imports", func() bool { return tr.fuzzer("second").Imports > 0 })
		main.expectSteered("main")
		main.expectCleanEnd("main")
		second.expectSteered("second") // by the daemon that it takes over
		second.expectCleanEnd("second")
		tr.expectQueueStored("second")
		testenv.ExpectText(t, second.output(), "joining the daemon", "a new one has been started")
	})
}

func TestResume(t *testing.T) {
	t.Parallel()
	testenv.SidAFL.Run(t, func(t *testing.T, version testenv.AFL) {
		tr := newTrial(t, version)
		first := tr.fuzz()
		first.until("the queue has grown", func() bool { return len(tr.entries("default", afl.Queue)) >= 30 })
		first.stop()
		testenv.Must(t, os.Remove(tr.path("picks"))) // a resume renumbers the entries
		tr.fuzz("-i", "-").expectSteeredToTheEnd()
	})
}

func TestAUsersOwnMutator(t *testing.T) {
	t.Parallel()
	testenv.TrixieAFL.Run(t, func(t *testing.T, version testenv.AFL) {
		tr := newTrial(t, version)
		tr.mutator("-DMUTATES")
		j := tr.fuzz()
		j.untilFindBy("default", "mine.so")
		j.expectSteeredToTheEnd()
	})
}

func TestMOpt(t *testing.T) {
	newTrial(t, testenv.SidAFL).fuzz("-L").expectSteeredToTheEnd()
}

// Both builds fork, because with -w and inputs in shared memory 5.02c crashes by itself.
// They know one format, because all take very long to compile under ASan.
func TestASanitizerBuildBeside(t *testing.T) {
	const version = testenv.SidAFL
	testenv.Need(t, realHeader)
	w := newWorkspace(t, testenv.ReadFiles(t, testenv.Path(realSeeds, "*.bmp"))...)
	plain := version.Target(t, realSource, "-DFORKING", "-DSTBI_ONLY_BMP")
	sanitized := version.Target(t, realSource, "-DFORKING", "-DSTBI_ONLY_BMP", "-fsanitize=address")
	w.start(fuzzing(version.Fuzz(t), plain, "-w", sanitized)).expectSteeredToTheEnd()
}

package launch

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestResumedQueueGainsEachSeedOnce(t *testing.T) {
	// After a kill in the middle of a resume, afl-fuzz reads _resume and deletes queue.
	for _, queue := range []string{"queue", "_resume"} {
		p := &project{t: t, folder: t.TempDir()}
		for _, seed := range []string{"trimmed since", "found here", "new"} {
			p.write(".seeds/main/"+afl.HashName([]byte(seed)), seed)
		}
		p.write("main/"+queue+"/id:000000,time:0,execs:0,orig:"+afl.HashName([]byte("trimmed since")), "trim")
		p.write("main/"+queue+"/id:000001,src:000000", "found here")
		p.write("main/plot_data", "")
		p.write("main/fuzzer_stats", "start_ti")
		for range 2 {
			testenv.Must(t, prepareFolder(t.Context(), outputFolder(p.folder).fuzzer("main"), &engine{version: "4.04c"},
				p.path(".seeds/main")))
		}
		got := testenv.ReadFiles(t, p.path("main/"+queue+"/id:*"))
		if !slices.Equal(got, []string{"trim", "found here", "new"}) {
			t.Errorf("%s holds %q", queue, got)
		}
		if stats := testenv.ReadFiles(t, p.path("main/fuzzer_stats")); len(stats) > 0 {
			t.Errorf("afl-fuzz would refuse %q", stats)
		}
	}
}

func TestAResumeCopiesOnlyTheSeedsThatAQueueLacks(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.InstalledAFL)
	p.install("target", testenv.InstalledAFL.Target(t, maze, "-g", "-O0"))
	p.write("corpus/old", "an old seed")
	p.fuzzBriefly(0, "--", "./target", "@@")
	oldCopy := "out/.seeds/main/" + afl.HashName([]byte("an old seed"))
	testenv.Must(t, os.Remove(p.path(oldCopy)))

	p.write("corpus/new", "a new seed")
	p.fuzzBriefly(0, "--", "./target", "@@")
	inQueue := func(fuzzer, seed string) int {
		return len(testenv.ReadFiles(t, p.path("out/"+fuzzer+"/queue/*orig:"+afl.HashName([]byte(seed)))))
	}
	if exists(p.path(oldCopy)) || inQueue("main", "an old seed") != 1 || inQueue("main", "a new seed") != 1 {
		t.Error("the queue should have each seed once, and the old one need no copy")
	}
	p.fuzzBriefly(0, "--jobs=2", "--", "./target", "@@")
	if inQueue("plain1", "an old seed") != 1 {
		t.Error("a new fuzzer lacks the old seed")
	}
}

// The folder was written by that release, on maze.c and with the seeds "FUZ " and "xx".
func TestFolderOfTheLastReleaseResumesWhole(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.InstalledAFL)
	testenv.Must(t, exec.Command("tar", "-xzf", "testdata/release-215f2b4.tar.gz", "-C", p.folder).Run())
	p.install("target", testenv.InstalledAFL.Target(t, maze, "-g", "-O0"))
	p.write("known.json", p.read("out/report/report.json"))
	queue := testenv.ReadFiles(t, p.path("out/main/queue/id*"))
	crashes := testenv.ReadFiles(t, p.path("out/main/crashes/id*"))
	id := p.report().Bugs[0].ID

	p.environ = append(p.environ, "AFL_DISABLE_TRIM=1")
	j := p.start("--jobs=1", "--known=known.json", "--", "./target", "@@")
	j.await("the seeds take over their history", func() bool {
		return slices.ContainsFunc(j.status().Campaigns, func(c status.Campaign) bool { return c.Inherited > 0 })
	})
	j.awaitSteering(1)
	if exit := j.stop(syscall.SIGTERM); exit != 0 {
		t.Errorf("exit status %d", exit)
	}
	now := slices.Concat(testenv.ReadFiles(t, p.path("out/main/queue/id*")),
		testenv.ReadFiles(t, p.path("out/main/crashes*/id*")))
	for _, input := range append(queue, crashes[0]) {
		if !slices.Contains(now, input) {
			t.Errorf("%q is lost", input)
		}
	}
	if !slices.ContainsFunc(p.report().Bugs, func(b reportedBug) bool { return b.ID == id && !b.New }) {
		t.Errorf("bug %s should be known: %+v", id, p.report().Bugs)
	}
}

func TestAnotherHarnessCostsTheFirstNothing(t *testing.T) {
	t.Parallel()
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	p.install("first", afl.Target(t, maze, "-g", "-O0"))
	p.install("second", afl.Target(t, faults, "-g"))
	p.write("corpus/crashes", "FUZ!")
	p.fuzzBriefly(0, "--", "./first", "@@")
	reproducer := "/bugs/" + p.report().Bugs[0].ID + "/reproducer"

	refused := p.fuzzBriefly(1, "--corpus=other", "--", "./second", "@@")
	testenv.ExpectText(t, refused.printed(), "out holds a campaign of `./first @@` on corpus")
	if p.read("out/report"+reproducer) != "FUZ!" || p.summary().Builds[0].Command[0] != "./first" {
		t.Error("a refused start changed the folder")
	}

	p.fuzzBriefly(1, "--", "./second")
	if command := p.summary().Builds[0].Command; command[0] != "./first" {
		t.Errorf("after a start that failed, the folder is that of %q", command)
	}

	// On the same corpus it may be the same harness, renamed.
	for range 2 {
		p.fuzzBriefly(0, "--", "./second", "@@")
	}
	if kept := testenv.ReadFiles(t, p.path("out/report.*"+reproducer)); !slices.Equal(kept, []string{"FUZ!"}) ||
		len(p.report().Fixed) > 0 {
		t.Errorf("the earlier reports hold %q, and these count as fixed: %+v", kept, p.report().Fixed)
	}
}

func TestHarnessIsKnownAfterARebuildOrAMove(t *testing.T) {
	here, gone := t.TempDir(), "/no/such/folder"
	testenv.Must(t, os.WriteFile(here+"/fuzz", nil, 0o600))
	run := func(folder, id, command string) *status.Summary {
		return &status.Summary{Folder: folder, Builds: []status.Build{{ID: id, Command: strings.Fields(command)}}}
	}
	for _, c := range []struct {
		name        string
		before, now *status.Summary
		want        bool
	}{
		{"rebuilt", run(here, "1", "./fuzz @@"), run(here, "2", "./fuzz @@"), true},
		{"by its full path", run(here, "1", "./fuzz"), run(here, "2", here+"/fuzz"), true},
		{"renamed", run(here, "1", "./fuzz"), run(here, "1", "./copy"), true},
		{"built elsewhere", run(gone, "1", "job1/fuzz"), run(here, "2", "job2/fuzz"), true},
		{"a namesake", run(here, "1", "./fuzz"), run(here, "2", "other/fuzz"), false},
		{"other arguments", run(here, "1", "./fuzz --xml"), run(here, "1", "./fuzz --json"), false},
	} {
		if got := isSameHarness(c.before, c.now); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}

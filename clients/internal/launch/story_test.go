package launch

import (
	"regexp"
	"slices"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// The only fuzzer runs the plain build, which does not notice the bug.
func TestBugIsNewThenKnownThenFixed(t *testing.T) {
	t.Parallel()
	const source = "clients/internal/launch/testdata/records.c"
	afl := testenv.InstalledAFL
	p := newProject(t, afl)
	build := func(flags ...string) {
		p.install("target", afl.Target(t, source, flags...))
		p.install("target.asan", afl.Target(t, source, append(flags, "-g", "-fsanitize=address")...))
	}
	ci := func(flags ...string) *job {
		return p.start(append(flags, "--jobs=1", "--sanitizer=./target.asan", "--fail-on-new", "--", "./target")...)
	}
	awaitBugs := func(j *job, want status.Bugs) {
		j.await("the daemon counts "+want.String(), func() bool {
			return slices.ContainsFunc(j.status().Groups, func(g status.Group) bool {
				return g.Bugs != nil && sameBugs(*g.Bugs, want)
			})
		})
	}
	build()
	p.write("corpus/first", "N0a0")

	first := ci()
	awaitBugs(first, status.Bugs{Count: 1, New: 1})
	first.awaitText("1 bug, 1 new")
	if exit := first.stop(syscall.SIGTERM); exit != 3 {
		t.Fatalf("with a new bug the exit status is %d", exit)
	}
	found := p.report().Bugs
	if len(found) != 1 || found[0].Kind != "heap-buffer-overflow" || found[0].Function != "store_number" ||
		!found[0].New {
		t.Fatalf("the first job found %+v", found)
	}
	names := p.corpusNames()
	hashName := regexp.MustCompile(`^[0-9a-f]{40}$`)
	if others := slices.DeleteFunc(slices.Clone(names), hashName.MatchString); len(names) < 2 ||
		!slices.Equal(others, []string{"first"}) {
		t.Fatalf("the corpus should have gained files named by hash: %q", names)
	}
	p.write("known.json", p.read("out/report/report.json"))

	second := ci("--known=known.json")
	awaitBugs(second, status.Bugs{Count: 1})
	second.awaitSteering(1)
	if exit := second.stop(syscall.SIGINT); exit != 0 {
		t.Fatalf("with a known bug the exit status is %d", exit)
	}
	if r := p.report(); len(r.Bugs) != 1 || r.Bugs[0].ID != found[0].ID || r.Bugs[0].New || len(r.Fixed) > 0 {
		t.Fatalf("the second job reports %+v", r)
	}
	names = p.corpusNames()

	build("-DFIXED")
	third := ci("--known=known.json")
	third.awaitSteering(1)
	third.await("the rebuild takes over history", func() bool {
		return slices.ContainsFunc(third.status().Campaigns, func(c status.Campaign) bool {
			return c.Follows != "" && c.Inherited > 0
		})
	})
	if exit := third.stop(syscall.SIGTERM); exit != 0 {
		t.Fatalf("after the fix the exit status is %d", exit)
	}
	if r := p.report(); len(r.Bugs) > 0 || len(r.Fixed) != 1 || r.Fixed[0].ID != found[0].ID {
		t.Fatalf("the third job reports %+v", r)
	}
	testenv.ExpectText(t, third.printed(), "resuming", "target was rebuilt")
	after := p.corpusNames()
	if lost := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(after, name) }); len(lost) > 0 {
		t.Errorf("the corpus lost the names %q", lost)
	}
}

package aflpatch

import (
	"bytes"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestReportsAgreeWithTheFuzzersOwnFigures(t *testing.T) {
	newestAndPatched(t, func(t *testing.T, in integration) {
		daemon := scripted.Start(t, testenv.Socket(t), briefly(scripted.Picking(slices.Min)))
		// The pick is one bit from a crash.
		f := in.start(t, launch{socket: daemon.Socket, role: "-M", name: "main", seeds: seedFolder(t, "crasi")})
		f.awaitFuzzed(daemon, 1)
		daemon.Offer([]byte("found elsewhere, first"))
		crashes := func() []string {
			paths, err := filepath.Glob(filepath.Join(f.output, f.name, "crashes", "id:*"))
			testenv.Must(t, err)
			return paths
		}
		f.await("there is a crash and an import", func() bool { return len(crashes()) > 0 && len(imports(f)) > 0 })
		f.awaitRounds(2)
		f.stop()
		daemon.AwaitDeparture()

		sum := daemon.Totals()
		reports := daemon.Heard(shmproto.OpReport)
		var inRounds uint64
		for _, done := range daemon.Heard(shmproto.OpDone) {
			inRounds += done.Crashes
		}
		// The last execution may be cut short, and a patch attaches after the first calibration.
		slack := map[bool]int{false: 8, true: 48}[in.patched]
		if execs := f.stat("execs_done"); max(int(sum.Execs)-execs, execs-int(sum.Execs)) > slack {
			t.Errorf("reported %d of %d executions", sum.Execs, execs)
		}
		if saved := uint64(len(crashes())); sum.Crashes != saved || inRounds != saved {
			t.Errorf("of %d crashes, %d are reported and %d are in rounds", saved, sum.Crashes, inRounds)
		}
		if sum.Imports != 1 || f.stat("(?:corpus|paths)_imported") != 1 ||
			sum.Steered == 0 || sum.Steered > sum.Micros {
			t.Errorf("the reports add up to %+v", sum)
		}
		last := reports[len(reports)-1]
		if !reports[0].Starting || last.Starting || len(f.queue())-int(last.Queued) > 1 {
			t.Errorf("with %d entries, the reports go from %+v to %+v", len(f.queue()), reports[0], last)
		}
	})
}

func TestTheFirstPickWaitsForTheDryRunsSeeds(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		settled := -1 // the entries that the daemon had then
		atFirstPick := make(chan int, 1)
		socket := testenv.Socket(t)
		daemon := scripted.Start(t, socket, func(m shmproto.Message, entries scripted.Entries) *shmproto.Message {
			if m.Op == shmproto.OpRing && m.ID != 0 {
				settled = len(entries)
			}
			if m.Op == shmproto.OpNext && len(atFirstPick) == 0 {
				atFirstPick <- settled
			}
			return nil
		})
		f := in.start(t, launch{socket: daemon.Socket, role: "-M", name: "main"})
		f.await("it asks for a pick", func() bool { return len(atFirstPick) > 0 })
		f.stop()
		if entries := <-atFirstPick; entries != 3 {
			t.Errorf("it waited for %d seeds", entries)
		}
	})
}

// The first seed of a persistent target varies, which AFL++ 5 remembers when it resumes.
func TestAFastResumeIsNamed(t *testing.T) {
	t.Parallel()
	in := integration{afl: testenv.SidAFL}
	l := launch{role: "-M", name: "main", output: t.TempDir(), flags: []string{"-z"}, fastResume: true}
	f := in.start(t, l)
	f.awaitRounds(1)
	f.stop()

	daemon := scripted.Start(t, testenv.Socket(t), nil)
	l.socket, l.seeds = daemon.Socket, "-"
	f = in.start(t, l)
	f.await("it says that it only observes", func() bool {
		observing := func(m shmproto.Message) bool { return m.Observing }
		return slices.ContainsFunc(daemon.Heard(shmproto.OpReport), observing)
	})
	if !bytes.Contains(f.log(), []byte("set AFL_NO_FASTRESUME=1")) {
		t.Error("it names no remedy")
	}
}

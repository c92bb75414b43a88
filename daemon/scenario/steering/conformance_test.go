package steering

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// client is a fuzzer with one of our clients in it, and the AFL++ that builds its targets.
type client struct {
	fuzzer, painter string
	runtime         testenv.AFL
}

// behaviours is what the daemon counts on from every client.
var behaviours = map[string]func(*testing.T, client){
	"obeys the round's limit":              obeysTheLimit,
	"crosses with the named partners":      crossesWithPartners,
	"leaves imports out of a round's cost": leavesImportsOut,
	"sends done after choose":              reportsItsOwnRounds,
	"sends heartbeats with its crashes":    reportsCrashes,
	"explores in a stall":                  exploresInAStall,
	"explores only if it may":              exploresOnlyIfItMay,
}

func TestConformance(t *testing.T) {
	t.Parallel()
	conform := func(t *testing.T, c client) {
		for name, behaviour := range behaviours {
			t.Run(name, func(t *testing.T) { behaviour(t, c) })
		}
	}
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		t.Parallel()
		conform(t, client{afl.Fuzz(t), painter(t, afl), afl})
	})
	t.Run("dssfuzz", func(t *testing.T) {
		t.Parallel()
		conform(t, client{testenv.Program(t, "dssfuzz"), painter(t, testenv.InstalledAFL), testenv.InstalledAFL})
	})
	testenv.EachPatchedAFL(t, func(t *testing.T, patched string) {
		conform(t, client{patched, painter(t, testenv.InstalledAFL), testenv.InstalledAFL})
	})
}

func (c client) command() []string {
	return fuzzing(c.fuzzer, c.painter, "-S", "tested")
}

// Left alone, every fuzzer runs hundreds of inputs in a round.
func obeysTheLimit(t *testing.T, c client) {
	w := newWorkspace(t, member('A', 0), member('B', 0), "hello")
	w.set("PAINTER_PAUSE=20000")
	j := w.start(c.command())
	j.fuzzMore("tested", 4)
	j.stop()
	w.expectBounded("tested", 20*time.Millisecond)
}

// A family has 17 members, so a pick's partners are of its family. Donors that a fuzzer
// takes at random, as AFL's own splicing does, are of that family one time in seven.
func crossesWithPartners(t *testing.T, c client) {
	const families, members = 7, 17
	seeds := []string{"hello"}
	for i := range families * members {
		seeds = append(seeds, member(byte('A'+i/members), i%members))
	}
	w := newWorkspace(t, seeds...)
	w.set("PAINTER_LOG="+w.path("mixtures"), "AFL_FAST_CAL=1")
	j := w.start(c.command())
	j.until("a pick names partners", func() bool {
		picks := w.picks("tested")
		return len(picks) > 0 && len(picks[len(picks)-1].Partners) > 0
	})
	testenv.Must(t, os.Truncate(w.path("mixtures"), 0))
	j.until("mixtures within a family are more than chance", func() bool {
		var all, related float64
		for _, pair := range strings.Fields(testenv.ReadFiles(t, w.path("mixtures"))[0]) {
			all++
			if pair[0] == pair[len(pair)-1] {
				related++
			}
		}
		// One donor serves for several inputs, so chance strays by up to the root of their number.
		return all >= 2000 && related > all/families+4*math.Sqrt(all)
	})
}

// The tested fuzzer can find nothing by itself, and the input that it imports is slow.
func leavesImportsOut(t *testing.T, c client) {
	const slow = 100 * time.Millisecond
	w := newWorkspace(t, member('A', 0), "hello")
	w.set("PAINTER_PAUSE=1000", fmt.Sprint("PAINTER_SLOW=", slow.Microseconds()), "DSSSCHED_GROUP=painters")
	j := w.start(c.command())
	j.fuzzMore("tested", 1)
	testenv.WriteQueue(t, w.path("elsewhere"), member('H', 0))
	// In another output folder, so that only the daemon can hand the input over.
	dssfuzz := testenv.Program(t, "dssfuzz")
	w.start([]string{dssfuzz, "-i", "elsewhere", "-o", "other", "-t", "5000", "-E", "50", "--", c.painter}).wait()
	j.until("it reports the import", func() bool { return w.fuzzer("tested").Imports > 0 })
	j.fuzzMore("tested", 2)
	j.stop()

	picks := w.picks("tested")
	uncounted := picks[len(picks)-1].Ended.Sub(picks[0].Began).Seconds()
	for _, p := range picks {
		uncounted -= p.Seconds
		if p.Finds > 0 {
			t.Errorf("entry %d is credited with %d finds", p.Entry, p.Finds)
		}
	}
	if uncounted < slow.Seconds() {
		t.Errorf("all but %.3f s is charged to rounds, and one run of the import takes %v", uncounted, slow)
	}
}

// A daemon answers "choose" where a cycle would end for a client that has more to send.
// The relay makes every client say that it has.
func reportsItsOwnRounds(t *testing.T, c client) {
	w := newWorkspace(t, member('A', 0), "hello")
	daemon := testenv.StartDaemon(t, "--policy", "avg/none")
	relay := startRelay(t, w.socket, daemon.Socket, func(m *shmproto.Message) { m.Partial = m.Op == shmproto.OpNext })
	j := w.start(c.command())
	j.until("it has ended three rounds of its own choice", func() bool { return relay.chosenRoundsDone.Load() >= 3 })
	j.until("the daemon has recorded them", func() bool { return w.fuzzer("tested").OwnRounds >= 3 })
}

func reportsCrashes(t *testing.T, c client) {
	w := newWorkspace(t, "hello")
	w.set("PAINTER_PAUSE=1000", "PAINTER_FRAGILE=1")
	j := w.start(c.command())
	j.until("status shows a crash", func() bool { return w.fuzzer("tested").Crashes > 0 })
	earlier := w.fuzzer("tested")
	j.until("a later heartbeat comes", func() bool { return w.fuzzer("tested").Execs > earlier.Execs })
	if earlier.LastCrash.IsZero() || earlier.SteeredSeconds == 0 || earlier.Starting {
		t.Errorf("status has %+v", earlier)
	}
	output := j.stop()
	saved := fmt.Sprintf(": %d crash", len(w.entries("tested", afl.Crashes)))
	testenv.ExpectText(t, output, saved, "dsssched triage --inputs "+w.path("out")+" -- "+c.painter)
}

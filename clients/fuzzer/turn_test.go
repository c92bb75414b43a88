package fuzzer

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestImportsAreLeftOutOfARoundsCost(t *testing.T) {
	f := opened(t, repeatable(t, maze(t), 0, "hello"))
	f.noTrim = true
	f.offers = [][]byte{[]byte("#grab"), []byte("FUZ!")}
	for rounds := 1; len(f.offers) > 0; rounds++ {
		f.turn = turn{Pick: dss.Pick{Limit: time.Nanosecond}, began: time.Now(), start: f.tally()}
		testenv.Must(t, f.round(f.queue.entries[0]))
		cost := f.cost()
		if len(f.offers) != 2-rounds || cost.Execs != 1+(steadyRuns-1)*cost.Finds ||
			cost.Crashes != 0 || f.turn.leftOut.time <= 0 {
			t.Errorf("round %d cost %+v, and left %d offers", rounds, cost, len(f.offers))
		}
	}
	if f.history.Imported != 1 || f.crashes.saved != 1 {
		t.Errorf("%d imports and %d crashes", f.history.Imported, f.crashes.saved)
	}
}

func TestHalfOfTheFirstDonorsAreThePicks(t *testing.T) {
	var seeds []string
	for i := range 20 {
		seeds = append(seeds, fmt.Sprint("seed", i))
	}
	f := opened(t, repeatable(t, maze(t, persistent), 0, seeds...))
	f.turn.donors = []uint32{3, 7}
	f.aim(f.queue.entries[0])
	drawn := map[int]int{}
	for range 2000 {
		drawn[f.donor().index]++
	}
	if len(drawn) != len(seeds) || min(drawn[3], drawn[7]) < 450 || max(drawn[3], drawn[7]) > 650 {
		t.Errorf("%v", drawn)
	}
}

func TestFirstPickWaitsForAllSeeds(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	seeds := make([]string, 500)
	for i := range seeds {
		seeds[i] = fmt.Sprint(i, strings.Repeat("x", i%9))
	}
	options := repeatable(t, maze(t, persistent), 0, seeds...)
	options.Socket = daemon.Socket
	testenv.Must(t, opened(t, options).begin())
	if got := daemon.Campaign(); got.Seeds != len(seeds) || got.Picks != 0 {
		t.Errorf("%+v", got)
	}
}

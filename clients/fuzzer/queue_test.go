package fuzzer

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
)

func TestQueueFavoursCheapEntriesAndNewCode(t *testing.T) {
	q := newQueue(rand.New(rand.NewPCG(1, 2)), 3)
	add := func(length int, counts ...byte) *entry {
		e := &entry{input: make([]byte, length), cost: time.Millisecond, trace: dss.FromCounts(counts)}
		q.add(e)
		return e
	}
	share := func(e *entry) (percent int) {
		for range 1000 {
			if q.choose() == e {
				percent++
			}
		}
		return percent / 10
	}
	long, short := add(100, 1, 1), add(10, 1, 1)
	if got := share(long); long.topRated != 0 || short.topRated != 2 || got < 1 || got > 5 {
		t.Errorf("a long entry with nothing of its own is top-rated for %d edges and gets %d%% of the picks",
			long.topRated, got)
	}
	q.charge(short, 10)
	if got := share(add(100, 1, 1, 1)); got < 90 || q.edges != 3 {
		t.Errorf("an entry with a new edge gets %d%% of the picks, among %d edges", got, q.edges)
	}
}

func TestQueueChoosesAmongEntriesWithoutCoverage(t *testing.T) {
	q := newQueue(rand.New(rand.NewPCG(1, 2)), 3)
	rejected := &entry{input: []byte("x")}
	q.add(rejected)
	for range 100 {
		if got := q.choose(); got != rejected {
			t.Fatalf("chose %+v", got)
		}
	}
}

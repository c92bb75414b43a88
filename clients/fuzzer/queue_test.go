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
	if got := share(long); long.edgesWon != 0 || short.edgesWon != 2 || got < 1 || got > 5 {
		t.Errorf("a long entry with nothing of its own wins %d edges and %d%% of the picks", long.edgesWon, got)
	}
	q.charge(short, 10)
	if got := share(add(100, 1, 1, 1)); got < 90 || q.edges != 3 {
		t.Errorf("an entry with a new edge gets %d%% of the picks, among %d edges", got, q.edges)
	}
}

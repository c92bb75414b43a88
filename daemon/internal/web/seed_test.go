package web

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto"
)

func TestASeedsScoreAndHistory(t *testing.T) {
	s := startSite(t)
	f := s.attach("b", "main", figure1()...)
	f.fuzz()
	f.take()
	s3 := s.seed("id=2")
	if s3.Name != "s3" || s3.Score != 2.5 || s3.Rank != 1 || s3.Of != 5 || s3.MeanDistance != 2.5 || s3.MaxDistance != 3 ||
		s3.Picks != 1 || s3.Execs != 1500 || s3.Seconds != 2 || s3.Finds != 3 || s3.LastPicked.IsZero() || s3.Leased {
		t.Errorf("s3: %+v", s3)
	}
	if s4 := s.seed("id=3"); s4.Rank != 2 || !s4.Leased || s4.Picks != 0 {
		t.Errorf("s4: %+v", s4)
	}
	for _, query := range []string{"b&id=5", "b&id=-1", "b&id=x", "b", "b&name=s6", "other&id=0"} {
		s.expect("page/seed?campaign="+query, http.StatusNotFound, "no ")
	}
}

func TestRanksAndNeighboursAgreeWithTheTraces(t *testing.T) {
	for _, memory := range []int64{0, 1 << 20} { // distances recomputed, and stored
		s := startSite(t, func(c *campaign.Config) {
			c.MatrixMemory = memory
			must(t, c.Policy.Set("max/0.125")) // with ties, and with ineligible seeds
		})
		records := grow(300, 40)
		f := s.attach("b", "main", records...)
		for rank := 1; rank <= 40; rank++ {
			pick, err := f.Next(uint64(rank), false)
			must(t, err)
			id := int(pick.Entry)
			var want []neighbour
			for other, r := range records {
				if other != id {
					want = append(want, neighbour{seedBrief{other, r.Name, uint32(len(r.Input))}, plainDistance(r.Trace, records[id].Trace)})
				}
			}
			slices.SortStableFunc(want, func(a, b neighbour) int { return cmp.Compare(a.Distance, b.Distance) })
			if got := s.seed(fmt.Sprint("id=", id)); got.Rank != rank || got.Score != pick.Score || !slices.Equal(got.Neighbours, want[:neighbourCount]) {
				t.Fatalf("pick %d, of score %v, is shown as %+v; want neighbours %v", rank, pick.Score, got, want[:neighbourCount])
			}
		}
	}
}

func plainDistance(a, b shmproto.Trace) uint32 {
	distance := len(a) + len(b)
	for _, word := range a {
		if slices.Contains(b, word) {
			distance -= 2
		}
	}
	return uint32(distance)
}

func TestASeedIsFoundByAnyFuzzersNameForIt(t *testing.T) {
	s := startSite(t)
	first := s.attach("b", "first", record(0, "seed10", "a", 1), record(1, "seed1", "b", 2))
	s.attach("b", "second", record(0, "synced", "b", 2))
	for name, want := range map[string]int{"seed": 0, "seed1": 1, "sync": 1} {
		if got := s.seed("name=" + name); got.ID != want {
			t.Errorf("%q finds seed %d, want %d", name, got.ID, want)
		}
	}
	if got := s.seed("id=1"); got.Name != "seed1" || !slices.Equal(got.Holders, []string{"first", "second"}) {
		t.Errorf("held twice: %+v", got)
	}
	first.leave()
	if got := s.seed("name=seed1"); got.Name != "synced" || !slices.Equal(got.Holders, []string{"second"}) {
		t.Errorf("after its finder left: %+v", got)
	}
}

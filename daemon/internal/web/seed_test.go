package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestASeedsScoreAndHistory(t *testing.T) {
	s := startSite(t)
	f := s.attach("b", "main", figure1()...)
	f.fuzz(0)
	f.take()
	s3 := s.seed("id=2")
	if s3.Name != "s3" || s3.Score != 2.5 || s3.Rank != 1 || s3.Of != 5 || s3.MeanDistance != 2.5 ||
		s3.MaxDistance != 3 ||
		s3.Picks != 1 || s3.Execs != 1500 || s3.Seconds != 2 || s3.Finds != 3 || s3.LastPicked.IsZero() || s3.Leased {
		t.Errorf("s3: %+v", s3)
	}
	if s4 := s.seed("id=3"); s4.Rank != 2 || !s4.Leased || s4.Picks != 0 {
		t.Errorf("s4: %+v", s4)
	}
	for _, query := range []string{"b&id=5", "b&id=-1", "b&id=x", "b", "b&name=s6", "b&digest=12",
		"b&digest=" + digestOfInput("none"), "other&id=0"} {
		s.expect("page/seed?campaign="+query, http.StatusNotFound, "no ")
	}
}

func TestRanksAndNeighboursAgreeWithTheTraces(t *testing.T) {
	s := startSite(t, func(c *campaign.Config) {
		testenv.Must(t, c.Policy.Set("max/0.125")) // with ties, and with ineligible seeds
	})
	records := grow(300, 40)
	f := s.attach("b", "main", records...)
	for rank := 1; rank <= 40; rank++ {
		pick, err := f.Next(uint64(rank), false)
		testenv.Must(t, err)
		id := int(pick.Entry)
		var want []neighbour
		for other, r := range records {
			if other != id {
				want = append(want, neighbour{seedBrief{other, r.Name, uint32(len(r.Input)),
					digestOfInput(string(r.Input))}, plainDistance(r.Trace, records[id].Trace)})
			}
		}
		slices.SortStableFunc(want, func(a, b neighbour) int { return cmp.Compare(a.Distance, b.Distance) })
		if got := s.seed(fmt.Sprint("id=", id)); got.Rank != rank || got.Score != pick.Score ||
			!slices.Equal(got.Neighbours, want[:neighbourCount]) {
			t.Fatalf("pick %d, of score %v, is shown as %+v; want neighbours %v", rank, pick.Score, got,
				want[:neighbourCount])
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

func TestASeedIsFoundByItsDigestOrAsAFuzzersFile(t *testing.T) {
	s := startSite(t)
	first := s.attach("b", "first", record(0, "x", "a", 1), record(1, "y", "b", 2))
	s.attach("b", "second", record(0, "x", "b", 2))
	for query, want := range map[string]int{
		"fuzzer=first&name=x": 0, "fuzzer=second&name=x": 1,
		"digest=" + digestOfInput("a"): 0, "digest=" + strings.ToUpper(digestOfInput("b")): 1,
	} {
		if got := s.seed(query); got.ID != want {
			t.Errorf("%q finds seed %d, want %d", query, got.ID, want)
		}
	}
	if got := s.seed("id=1"); got.Name != "y" || !slices.Equal(got.Names, []seedName{{"first", "y"}, {"second", "x"}}) {
		t.Errorf("held twice: %+v", got)
	}
	first.leave()
	if got := s.seed("id=1"); got.Name != "x" || !slices.Equal(got.Names, []seedName{{"second", "x"}, {"", "y"}}) {
		t.Errorf("after its finder left: %+v", got)
	}
}

func (s *site) search(text string) (result searchResult) {
	s.t.Helper()
	testenv.Must(s.t, json.Unmarshal([]byte(s.expect("page/search?campaign=b&text="+url.QueryEscape(text),
		http.StatusOK)), &result))
	return result
}

func TestSearchIgnoresCaseAndListsEveryName(t *testing.T) {
	s := startSite(t)
	s.attach("b", "first", append(grow(30, 5), record(30, "Seed10", "a", 1), record(31, "Seed1", "b", 2))...)
	s.attach("b", "second", record(0, "ÜBERNOMMEN", "b", 2))
	seed10 := match{digestOfInput("a"), []seedName{{"first", "Seed10"}}}
	seed1 := match{digestOfInput("b"), []seedName{{"first", "Seed1"}, {"second", "ÜBERNOMMEN"}}}
	for text, want := range map[string][]match{
		"sEED":            {seed10, seed1},
		"seed1":           {seed1, seed10},
		"über":            {{seed1.Digest, []seedName{seed1.Names[1], seed1.Names[0]}}},
		seed10.Digest[:8]: {seed10},
		"nothing":         {},
	} {
		if got := s.search(text); got.Total != len(want) || !reflect.DeepEqual(got.Matches, want) {
			t.Errorf("%q finds %v, want %v", text, got, want)
		}
	}
	if got := s.search("ID:"); got.Total != 30 || len(got.Matches) != listedMatches {
		t.Errorf("%d of %d matches are listed", len(got.Matches), got.Total)
	}
}

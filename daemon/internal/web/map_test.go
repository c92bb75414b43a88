package web

import (
	"encoding/binary"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func (s *site) corpusMap() [][mapFields]float32 {
	s.t.Helper()
	data := []byte(s.expect("page/map?campaign=b", http.StatusOK))[4:]
	seeds := make([][mapFields]float32, len(data)/4/mapFields)
	if n, err := binary.Decode(data, binary.LittleEndian, seeds); n != len(data) {
		s.t.Fatalf("read %d of %d bytes: %v", n, len(data), err)
	}
	return seeds
}

func TestTheMapHoldsEachSeedsFigures(t *testing.T) {
	s := startSite(t, func(c *campaign.Config) { testenv.Must(t, c.Policy.Set("avg/0.5")) }) // passes over s1 and s5
	f := s.attach("b", "main")
	if seeds := s.corpusMap(); len(seeds) != 0 {
		t.Fatalf("an empty campaign has %v", seeds)
	}
	f.publish(figure1()...)
	f.fuzz(2)
	f.take()
	seeds, nan := s.corpusMap(), float32(math.NaN())
	for id, want := range [][]float32{{nan, 0, 4, 0, 0}, {2.75, 1, 3, 0, 2}, {2.5, 0, 1, 1, 0}, {2, 0, 1, 0, 0},
		{nan, 0, 4, 0, 0}} {
		if got := seeds[id][fieldScore:]; slices.Compare(got, want) != 0 {
			t.Errorf("seed %d has score, picks, length, lease and crashes %v, want %v", id, got, want)
		}
	}
	if s1, s4, s5 := seeds[0][:2], seeds[3][:2], seeds[4][:2]; !slices.Equal(s1, s4) ||
		math.Abs(math.Hypot(float64(s1[0]-s5[0]), float64(s1[1]-s5[1]))-5) > 0.5 {
		t.Errorf("s1 is at %v, its twin at %v, and s5, at distance 5, at %v", s1, s4, s5)
	}
}

func TestADroppedCampaignsLayoutIsNotReused(t *testing.T) {
	s := startSite(t)
	s.attach("b", "main", figure1()...).leave()
	s.corpusMap()
	testenv.Must(t, s.campaigns.Drop("b"))
	s.expect("page/map?campaign=b", http.StatusNotFound, "no campaign")
	s.attach("b", "main", figure1()[:2]...)
	if seeds := s.corpusMap(); len(seeds) != 2 {
		t.Errorf("%d seeds, want 2", len(seeds))
	}
}

// restartedSite has the campaign "b" on disk only.
func restartedSite(t *testing.T, fresh bool) *site {
	t.Helper()
	folder := t.TempDir()
	s := startSite(t, func(c *campaign.Config) { c.State = folder })
	s.attach("b", "main", figure1()...).leave()
	s.stop()
	return startSite(t, func(c *campaign.Config) { c.State, c.Fresh = folder, fresh })
}

func TestLookingAtAStoredCampaignDoesNotLoadIt(t *testing.T) {
	s := restartedSite(t, false)
	s.expect("page/state", http.StatusOK, `"seeds":5`, `"loadable":true`)
	s.expect("metrics", http.StatusOK)
	for _, route := range []string{"map", "seed", "search"} {
		s.expect("page/"+route+"?campaign=b&id=0&text=s", http.StatusNotFound)
	}
	s.expect("page/load?campaign=b", http.StatusMethodNotAllowed)
	for _, headers := range [][]string{
		{"Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document"}, // a form
		{"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "empty"},
		{"Origin", "http://other.invalid"},
		{"Host", "other.invalid"},
	} {
		if code, _ := s.request(http.MethodPost, "page/load?campaign=b", headers...); code != http.StatusForbidden &&
			code != http.StatusMisdirectedRequest {
			t.Errorf("a load with %v gets %d", headers, code)
		}
	}
	if _, err := s.campaigns.View("b"); !errors.Is(err, campaign.ErrOnDisk) {
		t.Fatalf("after all that the campaign should be on disk: %v", err)
	}

	if code, body := s.request(http.MethodPost, "page/load?campaign=b"); code != http.StatusNoContent {
		t.Fatalf("load: %d: %s", code, body)
	}
	s.awaitDistances("b")
	if seeds := s.corpusMap(); len(seeds) != 5 {
		t.Errorf("%d seeds after loading, want 5", len(seeds))
	}
}

func TestALoadThatCannotBeDoneSaysWhy(t *testing.T) {
	s := restartedSite(t, true)
	for build, want := range map[string]string{"b": "earlier run", "other": "no campaign"} {
		if code, body := s.request(http.MethodPost, "page/load?campaign="+build); code != http.StatusConflict ||
			!strings.Contains(body, want) {
			t.Errorf("loading %s: %d: %s", build, code, body)
		}
	}
}

func TestAGrowingCampaignCanBeWatched(t *testing.T) {
	s := startSite(t)
	records := grow(3000, 40) // more than one chunk of the answer
	f := s.attach("b", "main", records[0])
	var fuzzing sync.WaitGroup
	defer fuzzing.Wait()
	fuzzing.Go(func() {
		for batch := range slices.Chunk(records[1:], 25) {
			if err := errors.Join(f.Apply(batch), f.Settle()); err != nil {
				t.Error(err)
			}
			f.fuzz(0)
		}
	})
	for shown := 0; shown < len(records) && !t.Failed(); {
		seeds := s.corpusMap()
		for id, seed := range seeds {
			if int(seed[fieldLength]) != len(records[id].Input) {
				t.Fatalf("seed %d of %d is shown as %v", id, len(seeds), seed)
			}
		}
		shown = len(seeds)
		s.seed("id=0")
		s.search("id:")
		s.expect("page/state", http.StatusOK)
	}
}

// BenchmarkPage times the page's requests at 50,000 seeds of 550 bits, and picks
// with and without a visitor who has the map laid out afresh without a pause.
func BenchmarkPage(b *testing.B) {
	s := startSite(b)
	f := s.attach("b", "main", grow(50_000, 550)...)
	layOut := func() {
		s.atlas.mu.Lock()
		clear(s.atlas.layouts)
		s.atlas.mu.Unlock()
		s.expect("page/map?campaign=b", http.StatusOK)
	}
	b.Run("first-map", func(b *testing.B) {
		for b.Loop() {
			layOut()
		}
	})
	for _, route := range [][2]string{
		{"map", "page/map?campaign=b"}, {"seed", "page/seed?campaign=b&id=777"},
		{"search", "page/search?campaign=b&text=049999"},
		{"state", "page/state"}, {"metrics", "metrics"},
	} {
		b.Run(route[0], func(b *testing.B) {
			for b.Loop() {
				s.expect(route[1], http.StatusOK)
			}
		})
	}
	b.Run("pick-unwatched", func(b *testing.B) { timePicks(b, f) })
	b.Run("pick-watched", func(b *testing.B) {
		var visitor sync.WaitGroup
		visitor.Go(func() {
			for b.Context().Err() == nil {
				layOut()
				s.search("049999")
			}
		})
		b.Cleanup(visitor.Wait)
		timePicks(b, f)
	})
}

func timePicks(b *testing.B, f *fuzzer) {
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		f.fuzz(0)
		times = append(times, time.Since(began))
		time.Sleep(100 * time.Microsecond)
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1e6, "p50-µs")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1e6, "p99-µs")
}

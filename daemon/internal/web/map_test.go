package web

import (
	"encoding/binary"
	"errors"
	"math"
	"net/http"
	"slices"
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
	s := startSite(t, func(c *campaign.Config) { must(t, c.Policy.Set("avg/0.5")) }) // passes over s1 and s5
	f := s.attach("b", "main")
	if seeds := s.corpusMap(); len(seeds) != 0 {
		t.Fatalf("an empty campaign has %v", seeds)
	}
	must(t, f.Apply(figure1()))
	must(t, f.Settle())
	f.fuzz()
	f.take()
	seeds, nan := s.corpusMap(), float32(math.NaN())
	for id, want := range [][]float32{{nan, 0, 4, 0}, {2.75, 1, 3, 0}, {2.5, 0, 1, 1}, {2, 0, 1, 0}, {nan, 0, 4, 0}} {
		if got := seeds[id][fieldScore:]; slices.Compare(got, want) != 0 {
			t.Errorf("seed %d has score, picks, length and lease %v, want %v", id, got, want)
		}
	}
	if s1, s4, s5 := seeds[0][:2], seeds[3][:2], seeds[4][:2]; !slices.Equal(s1, s4) || math.Abs(math.Hypot(float64(s1[0]-s5[0]), float64(s1[1]-s5[1]))-5) > 0.5 {
		t.Errorf("s1 is at %v, its twin at %v, and s5, at distance 5, at %v", s1, s4, s5)
	}
}

func TestADroppedCampaignsLayoutIsNotReused(t *testing.T) {
	s := startSite(t)
	s.attach("b", "main", figure1()...).leave()
	s.corpusMap()
	must(t, s.campaigns.Drop("b"))
	s.expect("page/map?campaign=b", http.StatusNotFound, "no campaign")
	s.attach("b", "main", figure1()[:2]...)
	if seeds := s.corpusMap(); len(seeds) != 2 {
		t.Errorf("%d seeds, want 2", len(seeds))
	}
}

func TestAStoredCampaignIsShownUnlessItIsAboutToGo(t *testing.T) {
	folder := t.TempDir()
	stored := func(c *campaign.Config) { c.State = folder }
	s := startSite(t, stored)
	s.attach("b", "main", figure1()...).leave()
	s.stop()

	s = startSite(t, stored)
	s.attach("b", "main")
	testenv.Eventually(t, "it is measured", func() bool { return s.campaigns.Status()[0].Measured == 5 })
	if seeds := s.corpusMap(); len(seeds) != 5 {
		t.Errorf("%d seeds after a restart, want 5", len(seeds))
	}
	s.stop()
	startSite(t, stored).expect("page/map?campaign=b", http.StatusNotFound, "on disk")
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
			f.fuzz()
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
		s.seed("name=id:")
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
		{"map", "page/map?campaign=b"}, {"seed", "page/seed?campaign=b&id=777"}, {"search", "page/seed?campaign=b&name=049999"},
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
				s.seed("name=049999")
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
		f.fuzz()
		times = append(times, time.Since(began))
		time.Sleep(100 * time.Microsecond)
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1e6, "p50-µs")
	b.ReportMetric(times[len(times)*99/100].Seconds()*1e6, "p99-µs")
}

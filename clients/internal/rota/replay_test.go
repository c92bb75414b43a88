package rota

import (
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	runSeconds, lanes = 300, 2
	step              = 250 * time.Millisecond
)

// A curve gives a harness's edges after so many seconds.
type curve func(seconds float64) float64

// recorded returns the curves in testdata, each stretched to end with the run.
func recorded(t *testing.T) (curves []curve) {
	for line := range strings.Lines(testenv.ReadFiles(t, "testdata/curves.txt")[0]) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		var edges []float64
		for _, word := range strings.Fields(line)[1:] {
			n, err := strconv.ParseFloat(word, 64)
			testenv.Must(t, err)
			edges = append(edges, n)
		}
		last := float64(len(edges) - 1)
		curves = append(curves, func(seconds float64) float64 {
			at := min(max(last+2*math.Log2(seconds/runSeconds), 0), last)
			below, part := math.Modf(at)
			return edges[int(below)]*(1-part) + edges[int(math.Ceil(at))]*part
		})
	}
	return curves
}

// replay returns the edges in all that the rota's turns give.
func replay(curves []curve) (total float64) {
	r := New(make([]string, len(curves)), runSeconds*lanes*time.Second/time.Duration(len(curves)))
	start := time.Unix(1, 0)
	running, ends := slices.Repeat([]int{-1}, lanes), make([]time.Time, lanes)
	for now := start; now.Sub(start) < runSeconds*time.Second; now = now.Add(step) {
		for lane, index := range running {
			if !now.Before(ends[lane]) {
				if index >= 0 {
					r.rows[index].State = status.HarnessPaused
				}
				next, isBrief := r.Next(now)
				running[lane], ends[lane] = next, now.Add(r.Length(next, isBrief, 0))
			}
			h, edgesAfter := &r.rows[running[lane]], curves[running[lane]]
			h.Edges = max(h.Edges, int(edgesAfter(0)))
			Credit(h, step, int(edgesAfter(h.Seconds+step.Seconds())), now)
		}
	}
	for _, h := range r.rows {
		total += float64(h.Edges)
	}
	return total
}

// hindsight returns the most edges that any division of the run's seconds gives.
func hindsight(curves []curve) float64 {
	best := make([]float64, runSeconds*lanes+1) // by the seconds that the curves so far have had
	for _, edgesAfter := range curves {
		before := slices.Clone(best)
		for own := range runSeconds + 1 {
			edges := edgesAfter(float64(own))
			for all := own; all < len(best); all++ {
				best[all] = max(best[all], before[all-own]+edges)
			}
		}
	}
	return best[len(best)-1]
}

func TestTurnsBeatEqualSharesOnRecordedCurves(t *testing.T) {
	// Three harnesses have nothing left to find after ten seconds, as small ones do.
	someExhausted := recorded(t)
	for i, whole := range someExhausted[2:] {
		someExhausted[2+i] = func(seconds float64) float64 { return whole(min(seconds, 10)) }
	}
	for name, curves := range map[string][]curve{"as recorded": recorded(t), "some exhausted": someExhausted} {
		var equal float64
		for _, edgesAfter := range curves {
			equal += edgesAfter(runSeconds * lanes / float64(len(curves)))
		}
		got, best := replay(curves), hindsight(curves)
		t.Logf("%s: %.3f times the edges of equal shares, and with hindsight %.3f", name, got/equal, best/equal)
		if got <= equal || got < 0.985*best {
			t.Errorf("%s: %.0f edges; equal shares give %.0f, and hindsight %.0f", name, got, equal, best)
		}
	}
}

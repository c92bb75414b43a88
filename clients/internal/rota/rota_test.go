package rota

import (
	"math"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// simulate hands out an hour of one core. A harness has so many edges after so many seconds.
func simulate(r *Rota, edgesAfter func(index int, seconds float64) float64) {
	for now := (time.Time{}).Add(1); now.Sub(time.Time{}) < time.Hour; {
		index, isBrief := r.Next(now)
		length := r.Length(index, isBrief, 0)
		r.Change(index, func(h *status.Harness) {
			for range length / time.Second {
				now = now.Add(time.Second)
				Credit(h, time.Second, int(edgesAfter(index, h.TotalSeconds+1)), now)
			}
			h.State = status.HarnessPaused
		})
	}
}

func waiting(harnesses int) *Rota { return New(make([]string, harnesses), 0) }

// firstFinds has one harness that keeps finding. The others find far more at once, and then nothing.
func firstFinds(index int, seconds float64) float64 {
	if index == 0 {
		return 100 * math.Log(1+seconds)
	}
	return 2000
}

func TestTimeGoesToTheHarnessThatStillFinds(t *testing.T) {
	r := waiting(5)
	simulate(r, firstFinds)
	if finder := r.rows[0]; finder.Seconds < 3000 {
		t.Errorf("the one that finds had %.0f s of the hour", finder.Seconds)
	}
	for _, h := range r.rows[1:] {
		if h.LastTurn.Sub(time.Time{}) < 10*time.Minute {
			t.Errorf("not revisited: %+v", h)
		}
	}

	resumed := waiting(5)
	for i, old := range r.rows {
		Inherit(&resumed.rows[i], old)
	}
	simulate(resumed, firstFinds)
	if finder := resumed.rows[0]; finder.Seconds < 3000 || finder.TotalSeconds < 6000 {
		t.Errorf("after a resume: %+v", finder)
	}
}

func TestTimeGoesToTheChange(t *testing.T) {
	r := waiting(3)
	r.rows[2].AtChange = true
	simulate(r, firstFinds)
	if r.rows[2].Seconds < 3400 || r.rows[0].Turns == 0 || r.rows[1].Turns == 0 {
		t.Errorf("the harnesses are %+v", r.rows)
	}
}

func TestLanesUseEveryJobAndLeaveAChoice(t *testing.T) {
	for _, c := range [][3]int{{1, 8, 1}, {2, 2, 1}, {5, 2, 2}, {5, 16, 2}, {6, 7, 1}, {100, 7, 7}, {100, 1, 1}} {
		if got := Lanes(c[0], c[1]); got != c[2] {
			t.Errorf("%d harnesses on %d cores: %d at once, want %d", c[0], c[1], got, c[2])
		}
	}
}

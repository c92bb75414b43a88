package launch

import (
	"math"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
)

// simulate hands out an hour of one core. A harness has so many edges after so many seconds.
func simulate(r *rota, edgesAfter func(index int, seconds float64) float64) {
	for now := (time.Time{}).Add(1); now.Sub(time.Time{}) < time.Hour; {
		index, isBrief := r.next(now)
		length := r.length(index, isBrief, 0)
		r.change(index, func(h *status.Harness) {
			for range length / time.Second {
				now = now.Add(time.Second)
				credit(h, time.Second, int(edgesAfter(index, h.TotalSeconds+1)), now)
			}
			h.State = status.HarnessPaused
		})
	}
}

func waiting(harnesses int) *rota {
	r := &rota{rows: make([]status.Harness, harnesses)}
	for i := range r.rows {
		r.rows[i].State = status.HarnessWaiting
	}
	return r
}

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
		inherit(&resumed.rows[i], old)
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

func TestOnlyTheWinnerKeepsItsFuzzers(t *testing.T) {
	r := waiting(2)
	r.rows[0] = status.Harness{State: status.HarnessFuzzing, Turns: 1, RecentEdges: 9}
	if r.extends(0) {
		t.Error("the other has had no turn")
	}
	r.rows[1].Turns = 1
	extensions := 0
	for extensions < 100 && r.extends(0) {
		extensions++
	}
	if extensions != revisitEvery-1 {
		t.Errorf("%d turns came before the revisit", extensions)
	}
	if r.choice, r.rows[1].RecentEdges = 0, 10; r.extends(0) {
		t.Error("the other has more promise")
	}
}

func TestLanesUseEveryJobAndLeaveAChoice(t *testing.T) {
	for _, c := range [][3]int{{1, 8, 1}, {2, 2, 1}, {5, 2, 2}, {5, 16, 2}, {6, 7, 1}, {100, 7, 7}, {100, 1, 1}} {
		if got := lanesFor(c[0], c[1]); got != c[2] {
			t.Errorf("%d harnesses on %d cores: %d at once, want %d", c[0], c[1], got, c[2])
		}
	}
}

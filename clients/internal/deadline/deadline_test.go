package deadline

import (
	"testing"
	"time"
)

func TestFuzzingStopsInTimeForTheWorkThatIsLeft(t *testing.T) {
	const length, s = 10 * time.Minute, time.Second
	for _, c := range []struct {
		left, work time.Duration
		want       bool
	}{
		{90 * s, 0, false}, {60 * s, 0, true}, {200 * s, 30 * s, false}, {200 * s, 90 * s, true},
		{330 * s, time.Hour, false}, {290 * s, time.Hour, true},
	} {
		if got := New(time.Now().Add(c.left-length), length).EndsFuzzing(c.work); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
	if (Deadline{}).EndsFuzzing(time.Hour) {
		t.Error("fuzzing ends without a deadline")
	}
}

func TestDeadlineHoldsAgainstAStepThatIgnoresIt(t *testing.T) {
	stuck := func() error {
		<-t.Context().Done()
		return nil
	}
	if err := New(time.Now().Add(-time.Minute), time.Minute).Enforce(stuck); err == nil {
		t.Error("a run without a verdict has passed")
	}
}

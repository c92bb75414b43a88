package launch

import "time"

// A throttle keeps work in the background to a part of one core.
type throttle struct {
	cores  float64
	credit time.Duration // the most work that idle time can pay for
	paid   time.Time     // when the work so far will have been paid for
	spent  time.Duration
}

func (t *throttle) price(work time.Duration) time.Duration {
	return time.Duration(float64(work) / t.cores)
}

// pauseAfter accounts for work that began at start and has just ended.
func (t *throttle) pauseAfter(start time.Time) time.Duration {
	if earliest := start.Add(-t.price(t.credit)); t.paid.Before(earliest) {
		t.paid = earliest
	}
	work := time.Since(start)
	t.spent += work
	t.paid = t.paid.Add(t.price(work))
	return time.Until(t.paid)
}

package campaign

import "time"

// pauseLimit is the silence after which a fuzzer that takes turns counts as paused. `fuzz --targets` freezes
// it between its turns, and its clock goes on meanwhile. One that is at work speaks every second.
const pauseLimit = 1500 * time.Millisecond

func (f *fuzzer) isPaused(now time.Time) bool {
	return f.takesTurns && now.Sub(f.health.lastHeard) > pauseLimit
}

// hear notes that the fuzzer is there. A pause that this ends is charged to no seed, and is no fault.
func (f *fuzzer) hear(now time.Time) {
	h := &f.health
	if f.isPaused(now) {
		pause := now.Sub(h.lastHeard)
		for _, moment := range []*time.Time{&h.started, &h.lastRecord, &h.lastExec, &h.lastRound, &h.speed.since} {
			if !moment.IsZero() {
				*moment = moment.Add(pause)
			}
		}
		for number, l := range f.leases {
			l.paused += pause
			f.leases[number] = l
		}
	}
	h.lastHeard = now
}

// withoutPauses takes them out of a round's time. The fuzzer may have worked for a while after its last
// word, so the round counts as no shorter than its limit.
func (l lease) withoutPauses(round Round) Round {
	round.Time = max(round.Time-l.paused, min(round.Time, l.Limit))
	return round
}

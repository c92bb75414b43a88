package campaign

import (
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto/status"
)

// Heartbeat is what a fuzzer has done since its last one. docs/internals/protocol.md describes it.
type Heartbeat struct {
	Fuzzing, Steered               time.Duration
	Execs, Imports, Crashes, Hangs uint64
	CutShort, Queued               uint64
	Starting                       bool
}

// health is what shows whether a fuzzer is being steered.
type health struct {
	attached, lastHeard time.Time
	started             time.Time // when its dry run was first known to be over
	lastRecord          time.Time
	lastExec            time.Time // zero before its first heartbeat
	lastPick, lastRound time.Time // when a pick last began, and last ended as fuzzed

	starting bool
	queued   uint64

	activity store.Activity
	unscored time.Duration // in picks without a score, and not yet taken off its steered time
	speed    speedometer

	reports         int
	missedInARow    uint64 // fallbacks since its last fuzzed pick
	observing       bool
	observingReason string
}

// Report takes a client's word on whether it can follow picks.
func (client *Client) Report(fallbacks uint64, observing bool, reason string) {
	f := client.lock()
	defer f.unlock()
	h := &f.health
	h.observing, h.observingReason = observing, reason
	h.reports++
	// What a fuzzer reports on arrival happened while there was no daemon, not a slow one.
	if h.reports > 1 || h.lastHeard.Sub(h.attached) > 5*time.Second || !h.lastPick.IsZero() {
		h.missedInARow += fallbacks
	}
	if fallbacks > 0 {
		f.tally.Fallbacks += fallbacks
		f.campaign.summary.Fallbacks += fallbacks
		f.campaign.saveSummary()
	}
}

// Beat takes a client's count of its work.
func (client *Client) Beat(beat Heartbeat) {
	f := client.lock()
	defer f.unlock()
	h := &f.health
	now := h.lastHeard
	if h.lastExec.IsZero() { // the first covers a time before the fuzzer attached
		h.lastExec, h.speed = now, speedometer{since: now}
	} else {
		beat = beat.withoutPause(h.speed.perSecond)
		h.speed.add(beat.Execs, now)
	}
	h.starting, h.queued = beat.Starting, beat.Queued
	if !beat.Starting && h.started.IsZero() {
		h.started = now
	}
	if beat.Execs > 0 {
		h.lastExec = now
	}
	unscored := min(h.unscored, beat.Steered)
	h.unscored -= unscored
	f.count(store.Activity{
		Fuzzing: beat.Fuzzing, Steered: beat.Steered - unscored,
		Execs: beat.Execs, Imports: beat.Imports, Crashes: beat.Crashes, Hangs: beat.Hangs, CutShort: beat.CutShort,
	})
	c := f.campaign
	c.summary.SinceEdge += beat.Fuzzing / time.Duration(max(len(c.fuzzers), 1))
	c.summary.LastHeard = now
	c.saveSummary()
}

// withoutPause takes out the time for which a fuzzer was stopped, as by Ctrl-Z. Its clock has
// gone on, so the heartbeat is late and has far too few executions for its usual speed.
func (beat Heartbeat) withoutPause(perSecond float64) Heartbeat {
	const late = 4 * time.Second
	worked := float64(beat.Execs) / perSecond / beat.Fuzzing.Seconds()
	if beat.Fuzzing > late && worked < 0.25 {
		beat.Fuzzing = time.Duration(float64(beat.Fuzzing) * worked)
		beat.Steered = time.Duration(float64(beat.Steered) * worked)
	}
	return beat
}

func (f *fuzzer) count(work store.Activity) {
	for _, total := range []*store.Activity{&f.health.activity, &f.campaign.summary.Activity} {
		total.Fuzzing += work.Fuzzing
		total.Steered += work.Steered
		total.Execs += work.Execs
		total.Imports += work.Imports
		total.CutShort += work.CutShort
		total.Crashes += work.Crashes
		total.Hangs += work.Hangs
		if work.Crashes > 0 {
			total.LastCrash = f.health.lastHeard
		}
		if work.Hangs > 0 {
			total.LastHang = f.health.lastHeard
		}
	}
}

func (f *fuzzer) noteNewEdge(now time.Time) {
	f.campaign.summary.Activity.LastEdge = now
	f.campaign.summary.SinceEdge = 0
	f.health.activity.LastEdge = now
}

// noteRequest follows a request for a pick, which shows that the dry run is over.
func (f *fuzzer) noteRequest() {
	h := &f.health
	h.starting = false
	if h.started.IsZero() {
		h.started = h.lastHeard
	}
}

// noteFuzzed follows a pick that was fuzzed. One without a score was not steered.
func (f *fuzzer) noteFuzzed(l lease, round Round) {
	h := &f.health
	h.missedInARow, h.lastRound = 0, l.Ended
	if l.unscored != nil {
		h.unscored += round.Time
	}
}

// speedometer gives the executions a second of the last few seconds.
type speedometer struct {
	since     time.Time
	execs     uint64
	perSecond float64
}

func (m *speedometer) add(execs uint64, now time.Time) {
	const window = 2 * time.Second
	m.execs += execs
	elapsed := now.Sub(m.since)
	if elapsed >= window || m.perSecond == 0 && elapsed >= window/4 {
		*m = speedometer{since: now, perSecond: float64(m.execs) / elapsed.Seconds()}
	}
}

func (m *speedometer) read(now time.Time) float64 {
	if now.Sub(m.since) > silenceLimit {
		return 0
	}
	return m.perSecond
}

func describeActivity(a store.Activity, perSecond float64) (described status.Activity) {
	described.Add(status.Activity{
		FuzzingSeconds: a.Fuzzing.Seconds(), SteeredSeconds: a.Steered.Seconds(),
		Execs: a.Execs, ExecsPerSecond: perSecond, Imports: a.Imports, Crashes: a.Crashes, Hangs: a.Hangs,
		LastEdge: a.LastEdge, LastCrash: a.LastCrash, LastHang: a.LastHang, CutShort: a.CutShort,
	})
	return described
}

package status

import (
	"fmt"

	"github.com/dustin/go-humanize/english"
)

// Verdict answers "is it steering?" for one campaign, or for the builds of a group.
type Verdict struct {
	Text string `json:"text"`
	Tone Tone   `json:"tone"`
}

// Tone is how much attention a verdict needs.
type Tone string

// The tones, from the least attention to the most.
const (
	Good  Tone = "good"
	Quiet Tone = "quiet"
	Warn  Tone = "warn"
	Bad   Tone = "bad"
)

// Judge gives the verdict on the fuzzers of some campaigns. A fuzzer counts as steered
// only if it has no fault, has left its dry run and has taken a pick.
func Judge(campaigns ...Campaign) Verdict {
	var all, faulty, steered, unscored int
	loading, stalled := false, true
	for _, c := range campaigns {
		stalled = stalled && (c.Stalled || len(c.Fuzzers) == 0)
		loading = loading || c.Loading
		for _, f := range c.Fuzzers {
			all++
			switch {
			case f.Fault != "":
				faulty++
			case !c.Loading && !f.starting():
				steered++
				unscored += f.Unscored
			}
		}
	}
	fuzzers := english.Plural(all, "fuzzer", "")
	if steered > 0 && steered < all && faulty == 0 {
		fuzzers = fmt.Sprintf("%d of %s, %d starting", steered, fuzzers, all-steered)
	}
	switch {
	case faulty > 0:
		return Verdict{fmt.Sprintf("NOT STEERING %d of %s", faulty, fuzzers), Bad}
	case steered == 0 && loading:
		return Verdict{"loading its seeds from disk", Quiet}
	case all == 0:
		return Verdict{"idle, no fuzzer is attached", Quiet}
	case steered == 0:
		return Verdict{"starting, no pick has been asked for", Quiet}
	case unscored > 0:
		return Verdict{"ONLY PARTLY STEERING " + fuzzers, Warn}
	case stalled:
		return Verdict{"steering " + fuzzers + ", but STALLED", Warn}
	}
	return Verdict{"steering " + fuzzers, Good}
}

func (f *Fuzzer) starting() bool { return f.Starting || f.Picks == 0 }

// Steering is a fuzzer's cell in a table: the share of its time that went to picks, or
// the word for why it is not being steered.
func (f *Fuzzer) Steering() string {
	switch {
	case f.Fault != "":
		return "FAULT"
	case f.starting():
		return "starting"
	}
	return f.SteeredPercent()
}

// Alert is something that a user should act on. Its text gives the remedy.
type Alert struct {
	Label string `json:"label"` // FAULT or LIMIT
	Text  string `json:"text"`
	Tone  Tone   `json:"tone"`
}

// Alerts returns what keeps a campaign's fuzzers from being steered in full. Fuzzers
// with the same fault share one alert.
func (c *Campaign) Alerts() (alerts []Alert) {
	if len(c.Fuzzers) == 0 && c.LastFault != "" {
		return []Alert{{"FAULT", "the fuzzer that left last " + string(c.LastFault), Bad}}
	}
	var faults []string
	names := map[string][]string{}
	unscored := 0
	for _, f := range c.Fuzzers {
		unscored = max(unscored, f.Unscored)
		fault := string(f.Fault)
		if fault == "" {
			continue
		}
		if names[fault] == nil {
			faults = append(faults, fault)
		}
		names[fault] = append(names[fault], shown(f.Name))
	}
	for _, fault := range faults {
		subject := someOf(names[fault])
		if len(names[fault]) > 1 {
			subject = "each of " + subject
		}
		alerts = append(alerts, Alert{"FAULT", subject + " " + fault, Bad})
	}
	if unscored > 0 {
		text := "the daemon refused " + english.Plural(unscored, "queue entry", "queue entries") +
			" at a limit; such entries take turns without a score; raise --max-seeds or --max-memory"
		alerts = append(alerts, Alert{"LIMIT", text, Warn})
	}
	return alerts
}

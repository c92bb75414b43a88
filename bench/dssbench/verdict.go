package main

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// A verdict answers "does it help?" by the new edges.
type verdict struct {
	Outcome outcome `json:"outcome"`
	Text    string  `json:"text"`
}

type outcome string

const (
	helps        outcome = "helps"
	hurts        outcome = "hurts"
	unclear      outcome = "unclear"
	tooFewTrials outcome = "too_few_trials"
	nothingFound outcome = "nothing_found"
	notSteered   outcome = "not_steered"
	notStarted   outcome = "not_started"
)

var conclusions = map[outcome]string{
	helps:        "it helps",
	hurts:        "it hurts",
	unclear:      "no difference could be shown: run more trials",
	tooFewTrials: fmt.Sprintf("that is too few to judge: run at least %d trials", leastTrials),
}

func (r ratio) outcome() outcome {
	switch {
	case r.Interval == nil:
		return tooFewTrials
	case r.Interval.Low > 1:
		return helps
	case r.Interval.High < 1:
		return hurts
	}
	return unclear
}

func (c contest) verdict(length time.Duration) verdict {
	if o, reason := c.obstacle(); o != "" {
		return verdict{o, fmt.Sprintf("On %s there is no verdict on %s: %s.",
			c.target.title, c.arm.arm.title(), reason)}
	}
	trials := fmt.Sprintf("%s of %v", counted(min(len(c.arm.trials), len(c.baseline.trials)), "trial"), length)
	if c.foundNothing() {
		return verdict{nothingFound, fmt.Sprintf(
			"On %s, neither %s nor %s found anything new, in %s: try a longer --time.",
			c.target.title, c.arm.arm.title(), c.baseline.arm.title(), trials)}
	}
	r := ratiosOf(c).NewEdges
	return verdict{r.outcome(), fmt.Sprintf("On %s, %s found %s, in %s: %s. The medians were %.6g and %.6g new edges.",
		c.target.title, c.arm.arm.title(), r.phrase(c.baseline.arm.title()), trials, conclusions[r.outcome()],
		c.arm.medianNewEdges(), c.baseline.medianNewEdges())}
}

// overallVerdict judges one arm over several targets.
func overallVerdict(contests []contest) verdict {
	over := fmt.Sprintf("Over the %d targets", len(contests))
	subject := contests[0].arm.arm.title()
	baseline := contests[0].baseline.arm.title()
	for _, c := range contests {
		if o, _ := c.obstacle(); o != "" {
			return verdict{o, fmt.Sprintf("%s there is no verdict on %s, since there is none on %s.",
				over, subject, c.target.title)}
		}
		if c.baseline.arm.title() != baseline {
			baseline = "the better baseline"
		}
	}
	if !slices.ContainsFunc(contests, func(c contest) bool { return !c.foundNothing() }) {
		return verdict{nothingFound, fmt.Sprintf("%s, neither %s nor %s found anything new: try a longer --time.",
			over, subject, baseline)}
	}
	r := ratiosOf(contests...).NewEdges
	return verdict{r.outcome(), fmt.Sprintf("%s, %s found %s, as a geometric mean: %s.",
		over, subject, r.phrase(baseline), conclusions[r.outcome()])}
}

// obstacle returns why the trials do not measure what they claim to, or "".
func (c contest) obstacle() (outcome, string) {
	for _, s := range []series{c.arm, c.baseline} {
		var failures []string
		unstarted := 0
		for _, r := range s.trials {
			if !r.started() {
				unstarted++
			} else if r.Steering != nil && r.Steering.Failure != "" {
				failures = append(failures, r.Steering.Failure)
			}
		}
		of := fmt.Sprintf("of %s of %s", counted(len(s.trials), "trial"), s.arm.name)
		if unstarted > 0 {
			return notStarted, fmt.Sprintf("%d %s ended with no fuzzer_stats or no coverage; "+
				"if the fuzzer was still starting up, try a longer --time", unstarted, of)
		}
		if len(failures) > 0 {
			return notSteered, fmt.Sprintf("the daemon did not steer in %d %s (%s)",
				len(failures), of, strings.TrimSuffix(failures[0], "."))
		}
	}
	return "", ""
}

func (c contest) foundNothing() bool {
	return slices.Max(slices.Concat(c.arm.column(newEdges), c.baseline.column(newEdges))) == 0
}

func (s series) medianNewEdges() float64 { return summarize(s.column(newEdges)).median }

func (r ratio) phrase(baseline string) string {
	text := fmt.Sprintf("%s times the new edges of %s", rounded(r.Value), baseline)
	if r.Interval != nil {
		text += fmt.Sprintf(" (95%% interval %s to %s)", rounded(r.Interval.Low), rounded(r.Interval.High))
	}
	return text
}

// rounded keeps a second decimal near 1, where the verdict turns.
func rounded(factor float64) string {
	if factor < 1.5 {
		return fmt.Sprintf("%.2f", factor)
	}
	return fmt.Sprintf("%.1f", factor)
}

func counted(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

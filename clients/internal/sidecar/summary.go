package sidecar

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/shmproto/status"
)

// Summary is what the scheduler did between a Keeper's start and its end.
type Summary struct {
	Before, After *status.Document // either is nil if the daemon did not answer then
	Elapsed       time.Duration
	CPU           time.Duration // of the daemons that the Keeper started; 0 if it joined one
	Deaths        int
}

// Campaigns returns those that a fuzzer attached to, with the counts of this time alone.
func (s *Summary) Campaigns() (active []status.Campaign) {
	if s.After == nil {
		return nil
	}
	for _, c := range s.After.Campaigns {
		if old := findCampaign(s.Before, &c); old != nil {
			if c.LastAttached.Equal(old.LastAttached) {
				continue
			}
			c.Tally = tallySince(c.Tally, old.Tally)
			c.Activity = c.Since(old.Activity)
			c.Follows = "" // an earlier run has said so
		}
		active = append(active, c)
	}
	return active
}

// tallySince stops at zero, since a killed daemon can take its last counts with it.
func tallySince(now, then status.Tally) status.Tally {
	now.Picks -= min(now.Picks, then.Picks)
	now.Fuzzed -= min(now.Fuzzed, then.Fuzzed)
	now.Refused -= min(now.Refused, then.Refused)
	now.Fallbacks -= min(now.Fallbacks, then.Fallbacks)
	now.OwnRounds -= min(now.OwnRounds, then.OwnRounds)
	return now
}

// campaignLines begins with the share of time steered, which is the figure to look at.
func (s *Summary) campaignLines(c *status.Campaign, now time.Time) []string {
	counts := fmt.Sprintf("%d seeds, %d picks, %s really fuzzed, %d fallbacks",
		c.Seeds, c.Picks, status.FuzzedShare(c.Tally, c.Fuzzers...), c.Fallbacks)
	if c.Clients > 0 {
		counts += fmt.Sprintf(" (with %d still attached)", c.Clients)
	}
	speed := status.Compact(float64(c.Execs) / s.Elapsed.Seconds())
	about := []string{
		c.Headline(),
		counts,
		fmt.Sprintf("%s executions a second, %s; last new edge %s",
			speed, english.Plural(int(c.Imports), "import", ""), status.Ago(c.LastEdge, now)),
		c.CrashesAndHangs(now),
	}
	if c.Follows != "" {
		about = append(about, fmt.Sprintf("a rebuild of build %.12s; %s took over their history",
			c.Follows, english.Plural(c.Inherited, "seed", "")))
	}
	var lines []string
	for _, line := range about {
		lines = append(lines, c.Program()+": "+line)
	}

	switch {
	case c.LastFault != "":
		lines = append(lines, fmt.Sprintf("FAULT: the fuzzer %s", c.LastFault))
	case c.Picks == 0 && c.FuzzingSeconds == 0 && c.Execs > 0:
		lines = append(lines, "the fuzzer was never steered: it ended before it got past its dry run")
	case c.Picks == 0:
		lines = append(lines, "the fuzzer was never steered: it attached, but took no pick")
	}
	if exchange := s.After.Cluster.Summary(c.Build); exchange != "" {
		lines = append(lines, "NATS: "+exchange)
	}
	return lines
}

// DaemonLines says what the daemon cost, and what went wrong with it.
func (s *Summary) DaemonLines() []string {
	if s.After == nil {
		return nil
	}
	cpu := s.CPU.Seconds()
	sameDaemon := s.Before != nil && s.Before.PID == s.After.PID
	if s.CPU == 0 && sameDaemon {
		cpu = s.After.CPUSeconds - s.Before.CPUSeconds
	}
	settings := fmt.Sprintf("policy %s, kernel %s", s.After.Policy, s.After.Kernel)
	lines := []string{fmt.Sprintf("daemon CPU %.2f s, %s of a core; %s",
		cpu, status.Percent(cpu, s.Elapsed.Seconds()), settings)}
	if s.CPU == 0 && !sameDaemon { // what the daemons before this one cost is not known
		lines = []string{settings}
	}
	if s.Deaths > 0 {
		lines = append(lines, fmt.Sprintf("the daemon died and was started again (%d in all)", s.Deaths))
	}
	for _, warning := range s.After.Warnings {
		lines = append(lines, "warning: "+string(warning))
	}
	return lines
}

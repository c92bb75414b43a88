package sidecar

import (
	"fmt"
	"slices"

	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// Notices picks out of successive status documents what has newly arisen: warnings,
// faults, limits and rebuilds. Each is given once, and again only if it ends and returns.
type Notices struct {
	before   *status.Document
	standing map[string]bool
	faulty   map[int]bool // by process id
}

// Notices returns the notices for the time from the Keeper's start.
func (k *Keeper) Notices() *Notices { return &Notices{before: k.before} }

// Next returns the lines that a document adds to those before it.
func (n *Notices) Next(d *status.Document) (lines []string) {
	standing := map[string]bool{}
	faulty := map[int]bool{}
	note := func(subject, code any, line string) {
		key := fmt.Sprintln(subject, code)
		if !n.standing[key] && !standing[key] {
			lines = append(lines, line)
		}
		standing[key] = true
	}

	for i, code := range d.WarningCodes[:min(len(d.WarningCodes), len(d.Warnings))] {
		note("daemon", code, "warning: "+string(d.Warnings[i]))
	}
	for _, c := range d.Campaigns {
		if c.Follows != "" && findCampaign(n.before, &c) == nil {
			note(c.Build, "rebuild", fmt.Sprintf("%s is a rebuild of build %.12s, and takes over its seeds' history",
				c.Program(), c.Follows))
		}
		for _, f := range c.Fuzzers {
			name := safetext.Terminal(string(f.Name))
			faulty[f.PID] = f.Fault != ""
			if f.Fault != "" {
				note(f.PID, f.FaultCode, fmt.Sprintf("FAULT: %s %s", name, f.Fault))
			} else if n.faulty[f.PID] {
				lines = append(lines, name+" is over its fault")
			}
		}
		for _, alert := range c.Alerts() {
			if alert.Tone == status.Warn {
				note(c.Build, alert.Label, alert.Label+": "+alert.Text)
			}
		}
	}
	n.standing = standing
	n.faulty = faulty
	return lines
}

// findCampaign returns c as an earlier document had it, or nil.
func findCampaign(earlier *status.Document, c *status.Campaign) *status.Campaign {
	if earlier == nil {
		return nil
	}
	i := slices.IndexFunc(earlier.Campaigns, func(old status.Campaign) bool {
		return old.Build == c.Build && old.Created.Equal(c.Created)
	})
	if i < 0 {
		return nil
	}
	return &earlier.Campaigns[i]
}

package status

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

// Text returns the status for a terminal, as of now.
func (d *Document) Text(now time.Time) string {
	var text strings.Builder
	up := now.Sub(d.Started)
	fmt.Fprintf(&text, "dsssched %s, pid %d, up %s: policy %s, bits %s, kernel %s\n", d.Version, d.PID, brief(up), d.Policy, d.Bits, d.Kernel)
	fmt.Fprintf(&text, "  cost    %.2f s of CPU (%s of a core), %s of memory\n", d.CPUSeconds, Percent(d.CPUSeconds, up.Seconds()), humanize.IBytes(uint64(d.MemoryBytes)))
	fmt.Fprintf(&text, "  socket  %s\n", shown(d.Socket))
	if d.State != "" {
		fmt.Fprintf(&text, "  state   %s\n", shown(d.State))
	}
	if d.Page != "" {
		fmt.Fprintf(&text, "  page    %s\n", d.Page)
	}
	if d.Cluster != nil {
		for _, line := range d.Cluster.lines() {
			fmt.Fprintf(&text, "  %s\n", line)
		}
	}
	for _, warning := range d.Warnings {
		fmt.Fprintf(&text, "WARNING: %s\n", warning)
	}

	shownCampaigns := slices.DeleteFunc(slices.Clone(d.Campaigns), func(c Campaign) bool { return c.Clients == 0 })
	if len(d.Campaigns) == 0 {
		fmt.Fprintf(&text, "\nNo fuzzer has attached yet. Start one with `dsssched run --socket %s -- afl-fuzz ...`.\n", shown(d.Socket))
	} else if len(shownCampaigns) == 0 {
		shownCampaigns = []Campaign{slices.MaxFunc(d.Campaigns, func(a, b Campaign) int { return a.LastAttached.Compare(b.LastAttached) })}
	}
	for i := range shownCampaigns {
		writeCampaign(&text, &shownCampaigns[i], now)
	}
	if idle := len(d.Campaigns) - len(shownCampaigns); idle > 0 {
		fmt.Fprintf(&text, "\nCampaigns without a fuzzer: %d more; `dsssched campaigns` lists them.\n", idle)
	}
	return safetext.Message(text.String())
}

func writeCampaign(text *strings.Builder, c *Campaign, now time.Time) {
	fmt.Fprintf(text, "\n%s (build %.12s): %s\n", safetext.Terminal(filepath.Base(string(c.Target))), c.Build, Verdict(c))
	fmt.Fprintf(text, "  seeds   %d, %d never picked; %d edges; last find %s\n", c.Seeds, c.NeverPicked, c.Edges, ago(c.LastFind, now))
	outcome := "none has ended"
	if share := FuzzedShare(c.Tally, c.Fuzzers...); share != noShare {
		outcome = share + " really fuzzed"
	}
	fmt.Fprintf(text, "  picks   %d, %s; %d fallbacks; cycle %d\n", c.Picks, outcome, c.Fallbacks, c.Cycle)
	fmt.Fprintf(text, "  length  %.0f bytes for the mean pick, %.0f for the mean seed\n", c.MeanPickedLength, c.MeanLength)
	if len(c.Fuzzers) == 0 {
		if c.LastFault != "" {
			fmt.Fprintf(text, "FAULT: the fuzzer that left last %s\n", c.LastFault)
		}
		return
	}
	table := tabwriter.NewWriter(text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\n  FUZZER\tPID\tSEEDS\tUNPICKED\tEDGES\tPICKS\tFUZZED\tFALLBACKS\tMEAN PICK\tLAST FIND\tNOW ON")
	for _, f := range c.Fuzzers {
		nowOn := "-"
		if len(f.Fuzzing) > 0 {
			nowOn = fmt.Sprintf("%.20s", shown(f.Fuzzing[0]))
		}
		fmt.Fprintf(table, "  %s\t%d\t%d\t%d\t%d\t%d\t%s\t%d\t%.0f B\t%s\t%s\n", shown(f.Name), f.PID, f.Seeds, f.NeverPicked, f.Edges, f.Picks,
			FuzzedShare(f.Tally, f), f.Fallbacks, f.MeanPickedLength, ago(f.LastFind, now), nowOn)
	}
	_ = table.Flush()
	for _, f := range c.Fuzzers {
		if f.Fault != "" {
			fmt.Fprintf(text, "FAULT: %s %s\n", shown(f.Name), f.Fault)
		}
	}
}

// Verdict answers "is it steering?" in a few words.
func Verdict(c *Campaign) string {
	faulty, steered := 0, 0
	for _, f := range c.Fuzzers {
		if f.Fault != "" {
			faulty++
		} else if f.Picks > 0 {
			steered++
		}
	}
	switch {
	case len(c.Fuzzers) == 0:
		return "idle, no fuzzer is attached"
	case faulty > 0:
		return fmt.Sprintf("NOT STEERING %d of %s", faulty, english.Plural(len(c.Fuzzers), "fuzzer", ""))
	case steered == 0:
		return "starting, no pick has been asked for"
	}
	return "steering " + english.Plural(steered, "fuzzer", "")
}

// FuzzedShare returns the share of picks that were really fuzzed, leaving out those
// that the given fuzzers still have open.
func FuzzedShare(t Tally, fuzzers ...Fuzzer) string {
	ended := float64(t.Picks)
	for _, f := range fuzzers {
		ended -= float64(len(f.Fuzzing))
	}
	return Percent(float64(t.Fuzzed), max(ended, float64(t.Fuzzed)))
}

const noShare = "-"

// Percent formats a share, or a dash if there is no whole.
func Percent(part, whole float64) string {
	if whole <= 0 {
		return noShare
	}
	return fmt.Sprintf("%.1f%%", 100*part/whole)
}

func shown(name safetext.Text) string { return safetext.Terminal(string(name)) }

func brief(d time.Duration) time.Duration { return max(d, 0).Round(time.Second) }

func ago(then, now time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return brief(now.Sub(then)).String() + " ago"
}

package main

import (
	"fmt"
	"io"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// text is report.txt. The verdicts come last, where a terminal leaves them in view.
func (f findings) text() string {
	var text strings.Builder
	sections := []func(io.Writer){f.writeConditions, f.writeCoverage, f.writeRunning}
	for _, t := range f.Targets {
		if len(t.Bugs) > 0 {
			sections = append(sections, t.writeBugs)
		}
	}
	for _, section := range append(sections, f.writeVerdicts) {
		table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
		section(table)
		table.Flush()
		text.WriteString("\n")
	}
	return trailingSpace.ReplaceAllString(strings.TrimSpace(text.String()), "") + "\n"
}

var trailingSpace = regexp.MustCompile(`(?m) +$`)

func (f findings) writeConditions(w io.Writer) {
	origin := "the seeds as they were given"
	if f.GrowSeconds > 0 {
		origin = fmt.Sprintf("a corpus grown for %v", duration(f.GrowSeconds))
	}
	fmt.Fprintf(w, "Trials of %v from %s.\n", duration(f.TrialSeconds), origin)
	for _, t := range f.Targets {
		fmt.Fprintf(w, "%s starts with %s and %s",
			t.Name, counted(t.StartInputs, "input"), counted(t.StartEdges, "edge"))
		if len(t.StartBugs) > 0 {
			fmt.Fprintf(w, ", and with %s that no trial counts", counted(len(t.StartBugs), "bug"))
		}
		switch {
		case t.Baseline == "":
			fmt.Fprintln(w, "; no trial of its baseline is complete yet.")
		case len(f.Baselines) > 1:
			fmt.Fprintf(w, "; its baseline is %s, the better of %s.\n",
				t.Baseline, strings.Join(f.Baselines, " and "))
		default:
			fmt.Fprintf(w, "; its baseline is %s.\n", t.Baseline)
		}
	}
	fmt.Fprint(w, legend)
}

const legend = `Counts are medians [95% interval; the range, under 6 trials]. Ratios are of geometric means
[95% interval], in which a count of 0 is a half. p (Mann-Whitney U, uncorrected) and A12 are on new edges.
`

func duration(seconds float64) time.Duration {
	return time.Duration(seconds * float64(time.Second)).Round(time.Microsecond)
}

func (f findings) writeCoverage(w io.Writer) {
	fmt.Fprintln(w, "target\tarm\tn\tnew edges\tratio\tp\tA12\tedges\tratio")
	for _, t := range f.Targets {
		for _, a := range t.Arms {
			comparison, total := "\t\t", ""
			if a.Ratios != nil {
				comparison = fmt.Sprintf("%s\t%.3f\t%.2f", a.Ratios.NewEdges.cell(2), *a.P, *a.A12)
				total = a.Ratios.Edges.cell(3)
			}
			fmt.Fprintf(w, "%s\t%s\t%d\t%v\t%s\t%v\t%s\n",
				t.Name, a.Name, len(a.Edges), summarize(a.NewEdges), comparison, summarize(a.Edges), total)
		}
	}
	for _, mean := range f.Means {
		fmt.Fprintf(w, "geometric mean\t%s\t\t\t%s\t\t\t\t%s\n",
			mean.Arm, mean.Ratios.NewEdges.cell(2), mean.Ratios.Edges.cell(3))
	}
}

func (f findings) writeRunning(w io.Writer) {
	fmt.Fprintln(w, "target\tarm\texecs/s\tratio\tcrashes\tbugs\tratio\tleast steered")
	anyBugs := false
	for _, t := range f.Targets {
		anyBugs = anyBugs || len(t.Bugs) > 0
		for _, a := range t.Arms {
			var pace, yield, steered string
			if a.Ratios != nil {
				pace = a.Ratios.ExecsPerSecond.cell(2)
			}
			if a.Ratios != nil && len(t.Bugs) > 0 {
				yield = a.Ratios.Bugs.cell(2)
			}
			if len(a.SteeredPercent) > 0 {
				steered = fmt.Sprintf("%.1f%%", slices.Min(a.SteeredPercent))
			}
			fmt.Fprintf(w, "%s\t%s\t%v\t%s\t%.1f\t%.1f\t%s\t%s\n", t.Name, a.Name, summarize(a.ExecsPerSecond), pace,
				summarize(a.Crashes).median, summarize(a.Bugs).median, yield, steered)
		}
	}
	for _, mean := range f.Means {
		var yield string
		if anyBugs {
			yield = mean.Ratios.Bugs.cell(2)
		}
		fmt.Fprintf(w, "geometric mean\t%s\t\t%s\t\t\t%s\t\n", mean.Arm, mean.Ratios.ExecsPerSecond.cell(2), yield)
	}
}

// writeBugs gives each bug a row, and each arm a column.
func (t targetFindings) writeBugs(w io.Writer) {
	fmt.Fprintf(w, "The bugs of %s: in how many trials each arm found one, and its median time in those.\n", t.Name)
	fmt.Fprint(w, "id\tkind\tplace")
	for _, a := range t.Arms {
		fmt.Fprintf(w, "\t%s", a.Name)
	}
	distinct := make([]int, len(t.Arms))
	for _, b := range t.Bugs {
		fmt.Fprintf(w, "\n%s\t%s\t%s", b.ID, b.Kind, safetext.Terminal(b.place()))
		for i, a := range t.Arms {
			var times []float64
			for _, second := range b.Seconds[a.Name] {
				if second != nil {
					times = append(times, *second)
				}
			}
			if len(times) == 0 {
				fmt.Fprint(w, "\t-")
				continue
			}
			distinct[i]++
			fmt.Fprintf(w, "\t%d/%d %.1fs", len(times), len(a.Bugs), summarize(times).median)
		}
	}
	fmt.Fprint(w, "\nin any trial\t\t")
	for _, count := range distinct {
		fmt.Fprintf(w, "\t%d", count)
	}
	fmt.Fprintln(w)
}

func (b bug) place() string {
	if b.File == "" {
		return b.Function
	}
	return fmt.Sprintf("%s:%d", filepath.Base(b.File), b.Line)
}

func (f findings) writeVerdicts(w io.Writer) {
	for _, t := range f.Targets {
		for _, a := range t.Arms {
			if a.Verdict != nil {
				fmt.Fprintln(w, a.Verdict.Text)
			}
		}
	}
	for _, mean := range f.Means {
		fmt.Fprintln(w, mean.Verdict.Text)
	}
}

func (r ratio) cell(decimals int) string {
	text := fmt.Sprintf("%.*f", decimals, r.Value)
	if r.Interval != nil {
		text += fmt.Sprintf(" [%.*f, %.*f]", decimals, r.Interval.Low, decimals, r.Interval.High)
	}
	return text
}

func (s summary) String() string { return fmt.Sprintf("%.0f [%.0f, %.0f]", s.median, s.low, s.high) }

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/aclements/go-moremath/stats"
	"golang.org/x/sync/errgroup"
)

// results holds the trials of each target and arm, by their names.
type results map[[2]string][]result

func (e *experiment) measureAll(ctx context.Context) (results, error) {
	trials := slices.DeleteFunc(e.plan(), func(t trial) bool { return !t.complete() })
	if len(trials) == 0 {
		return nil, errors.New("no trial is complete yet")
	}
	measured := make([]result, len(trials))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(max(len(e.cpus), 1))
	for i, t := range trials {
		group.Go(func() (err error) {
			measured[i], err = t.measure(ctx)
			return err
		})
	}
	err := group.Wait()
	all := results{}
	for i, t := range trials {
		key := [2]string{t.target.name, t.arm.name}
		all[key] = append(all[key], measured[i])
	}
	return all, err
}

// report prints the tables, and saves them and a plot for each target.
func (e *experiment) report(ctx context.Context, out io.Writer) error {
	all, err := e.measureAll(ctx)
	if err != nil {
		return err
	}
	for _, t := range e.targets {
		if err := e.plot(t.name, all); err != nil {
			return err
		}
	}
	text := e.tables(all)
	fmt.Fprintf(out, "%s\nThis report and the plots are in %s.\n", text, e.folder)
	return os.WriteFile(filepath.Join(e.folder, "report.txt"), []byte(text), 0o644)
}

func edges(r result) float64   { return float64(len(r.EdgeTimes)) }
func speed(r result) float64   { return r.ExecsPerSecond }
func crashes(r result) float64 { return float64(r.Crashes) }
func stacks(r result) float64  { return float64(r.Stacks) }

func column(trials []result, measure func(result) float64) (values []float64) {
	for _, r := range trials {
		values = append(values, measure(r))
	}
	return values
}

func (e *experiment) tables(all results) string {
	var text strings.Builder
	start := "the seeds"
	if e.grow > 0 {
		start = fmt.Sprintf("a queue grown for %v", e.grow)
	}
	fmt.Fprintf(&text, "Trials of %v from %s. Medians [95%% interval; the range, under 6 trials].\n", e.length, start)
	fmt.Fprintf(&text, "Ratios, p (Mann-Whitney U, on edges, uncorrected) and A12 are against %s.\n\n", e.arms[0].name)

	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "target\tarm\tn\tedges\tratio\tp\tA12\texecs/s\tratio\tcrashes\tstacks")
	edgeRatios, speedRatios := map[string][]float64{}, map[string][]float64{}
	for _, t := range e.targets {
		baseline := all[[2]string{t.name, e.arms[0].name}]
		for i, a := range e.arms {
			trials := all[[2]string{t.name, a.name}]
			if len(trials) == 0 {
				continue
			}
			found, pace := summarize(column(trials, edges)), summarize(column(trials, speed))
			edgeVerdict, speedVerdict := "\t\t", ""
			if i > 0 && len(baseline) > 0 {
				edgeRatio := found.median / summarize(column(baseline, edges)).median
				speedRatio := pace.median / summarize(column(baseline, speed)).median
				p, a12 := compare(column(trials, edges), column(baseline, edges))
				edgeVerdict, speedVerdict = fmt.Sprintf("%.3f\t%.3f\t%.2f", edgeRatio, p, a12), fmt.Sprintf("%.3f", speedRatio)
				edgeRatios[a.name], speedRatios[a.name] = append(edgeRatios[a.name], edgeRatio), append(speedRatios[a.name], speedRatio)
			}
			distinct := "no gdb"
			if counts := column(trials, stacks); slices.Min(counts) >= 0 {
				distinct = fmt.Sprintf("%.1f", summarize(counts).median)
			}
			fmt.Fprintf(table, "%s\t%s\t%d\t%v\t%s\t%v\t%s\t%.1f\t%s\n",
				t.name, a.name, len(trials), found, edgeVerdict, pace, speedVerdict, summarize(column(trials, crashes)).median, distinct)
		}
	}
	for _, a := range e.arms {
		if len(edgeRatios[a.name]) > 1 {
			fmt.Fprintf(table, "geometric mean\t%s\t\t\t%.3f\t\t\t\t%.3f\t\t\n", a.name, stats.GeoMean(edgeRatios[a.name]), stats.GeoMean(speedRatios[a.name]))
		}
	}
	table.Flush()
	return text.String()
}

func (s summary) String() string { return fmt.Sprintf("%.0f [%.0f, %.0f]", s.median, s.low, s.high) }

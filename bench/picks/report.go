package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"

	"gonum.org/v1/gonum/floats"
)

const (
	folds   = 5 // of the seeds, if there is only one target
	unknown = "-"
)

// A table has a column for each target, and one for all of them if they are several.
type table struct {
	*tabwriter.Writer
	names   []string
	columns [][]round
}

func report(out io.Writer, d *dataset, models []model) error {
	t := table{Writer: tabwriter.NewWriter(out, 0, 0, 3, ' ', 0), names: slices.Clone(d.targets)}
	for target := range d.targets {
		t.columns = append(t.columns, where(d.rounds, func(r round) bool { return r.target == target }))
	}
	if len(d.targets) > 1 {
		t.names, t.columns = append(t.names, "pooled"), append(t.columns, d.rounds)
	}
	t.row("", func(i int, _ []round) string { return t.names[i] })
	t.row("rounds", func(_ int, rounds []round) string { return fmt.Sprint(len(rounds)) })
	t.row("finds", func(_ int, rounds []round) string { return fmt.Sprint(totalOf(rounds).finds) })
	t.powers(d.terms)
	t.likelihoods(d, models)
	if len(d.arms) > 1 {
		t.arms(d.arms)
	}
	return t.Flush()
}

func (t table) row(name string, cell func(column int, rounds []round) string) {
	cells := []string{name}
	for i, rounds := range t.columns {
		cells = append(cells, cell(i, rounds))
	}
	fmt.Fprintln(t, strings.Join(cells, "\t"))
}

// heading fills all cells, which keeps the columns in line.
func (t table) heading(text string) {
	for _, name := range []string{"", text} {
		t.row(name, func(int, []round) string { return "" })
	}
}

func (t table) powers(terms []string) {
	t.heading("Power ± standard error")
	estimates := make([]estimate, len(t.columns))
	for i, rounds := range t.columns {
		estimates[i], _ = fit(rounds)
	}
	for k, term := range terms {
		t.row(term, func(i int, _ []round) string {
			if estimates[i].powers == nil {
				return unknown
			}
			return fmt.Sprintf("%+.2f ± %.2f", estimates[i].powers[k], estimates[i].errors[k])
		})
	}
}

func (t table) likelihoods(d *dataset, models []model) {
	t.heading("Held-out nats a find")
	for _, m := range models {
		var gains []float64
		if rounds := m.of(d.rounds); len(d.targets) == 1 {
			gains = []float64{floats.Sum(heldOut(rounds, folds, func(r round) int { return r.seed % folds }))}
		} else {
			gains = heldOut(rounds, len(d.targets), func(r round) int { return r.target })
			gains = append(gains, floats.Sum(gains))
		}
		t.row(m.name, func(i int, rounds []round) string {
			if perFind := gains[i] / totalOf(rounds).finds; !math.IsNaN(perFind) {
				return fmt.Sprintf("%.3f", perFind)
			}
			return unknown
		})
	}
}

// heldOut returns the gain on each fold of the powers that fit the others, or NaN if none do.
func heldOut(rounds []round, folds int, foldOf func(round) int) []float64 {
	gains := make([]float64, folds)
	for fold := range gains {
		gains[fold] = math.NaN()
		if e, ok := fit(where(rounds, func(r round) bool { return foldOf(r) != fold })); ok {
			gains[fold] = gain(where(rounds, func(r round) bool { return foldOf(r) == fold }), e.powers)
		}
	}
	return gains
}

func (t table) arms(arms []string) {
	t.heading("Finds a second")
	for _, arm := range arms {
		t.row(arm, func(_ int, rounds []round) string {
			if total := totalOf(where(rounds, func(r round) bool { return r.arm == arm })); total.seconds > 0 {
				return fmt.Sprintf("%.3g", total.finds/total.seconds)
			}
			return unknown
		})
	}
	t.heading("Against " + arms[0] + " (95%)")
	for _, arm := range arms[1:] {
		t.row(arm, func(_ int, rounds []round) string {
			ratio, low, high, ok := compare(rounds, arms[0], arm)
			if !ok {
				return unknown
			}
			return fmt.Sprintf("%.2f (%.2f-%.2f)", ratio, low, high)
		})
	}
}

// compare returns the ratio of an arm's yield to a baseline's, with the terms held equal. Only
// the runs that they shared count, and it fails if there are none.
func compare(rounds []round, baseline, arm string) (ratio, low, high float64, ok bool) {
	rounds = where(rounds, func(r round) bool { return r.arm == baseline || r.arm == arm })
	for i, r := range rounds {
		rounds[i].x = append([]float64{0}, r.x...)
		if r.arm == arm {
			rounds[i].x[0] = 1
		}
	}
	e, ok := fit(rounds)
	if !ok || e.errors[0] > 0.99*priorSpread {
		return 0, 0, 0, false
	}
	margin := 1.96 * e.errors[0]
	return math.Exp(e.powers[0]), math.Exp(e.powers[0] - margin), math.Exp(e.powers[0] + margin), true
}

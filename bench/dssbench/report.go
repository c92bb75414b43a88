package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
)

// report prints the findings, and saves them with a plot for each target.
func (e *experiment) report(ctx context.Context, out io.Writer) error {
	all, err := e.measureAll(ctx)
	if err != nil {
		return err
	}
	for _, m := range all {
		if err := e.plot(m); err != nil {
			return err
		}
	}
	f := e.analyse(all)
	text := f.text()
	if err := errors.Join(
		os.WriteFile(filepath.Join(e.folder, "report.txt"), []byte(text), 0o644),
		writeJSON(filepath.Join(e.folder, "report.json"), f),
	); err != nil {
		return err
	}
	if e.json {
		return json.NewEncoder(out).Encode(f)
	}
	where := "This report and the plots are in " + e.folder
	if len(f.Targets) == 1 {
		where = "The plot is " + f.Targets[0].Plot + ", beside report.txt and report.json"
	}
	_, err = fmt.Fprintf(out, "%s\n%s.\n", text, where)
	return err
}

// measureAll leaves out the targets and arms that have no complete trial.
func (e *experiment) measureAll(ctx context.Context) (all []measurements, err error) {
	for _, t := range e.targets {
		trials := slices.DeleteFunc(e.plan(), func(one trial) bool {
			return one.target.name != t.name || !one.complete()
		})
		if len(trials) == 0 {
			continue
		}
		e.note("replaying %s on %s", counted(len(trials), "trial"), t.title)
		m, err := e.measureTarget(ctx, t, trials)
		if err != nil {
			return nil, err
		}
		all = append(all, m)
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("no trial of these targets and arms is complete yet in %s", e.folder)
	}
	return all, nil
}

func (e *experiment) measureTarget(ctx context.Context, t target, trials []trial) (m measurements, err error) {
	m.target = t
	if m.start, err = e.measureStart(ctx, t); err != nil {
		return m, err
	}
	results, err := e.measureTrials(ctx, t, m.start, trials)
	if err != nil {
		return m, err
	}
	for _, a := range e.arms {
		s := series{arm: a}
		for i, one := range trials {
			if one.arm.name == a.name {
				s.trials = append(s.trials, results[i])
			}
		}
		if len(s.trials) > 0 {
			m.series = append(m.series, s)
		}
	}
	return m, nil
}

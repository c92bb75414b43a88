package main

import (
	"cmp"
	"slices"
)

// findings is all that a report says, in the form of report.json.
type findings struct {
	TrialSeconds float64          `json:"trial_seconds"`
	GrowSeconds  float64          `json:"grow_seconds"`
	Baselines    []string         `json:"baselines"`
	Targets      []targetFindings `json:"targets"`
	Means        []meanFindings   `json:"geometric_means"`
}

type targetFindings struct {
	Name        string        `json:"name"`
	StartInputs int           `json:"start_inputs"`
	StartEdges  int           `json:"start_edges"`
	Baseline    string        `json:"baseline"` // "" if none has a complete trial
	Plot        string        `json:"plot"`
	Arms        []armFindings `json:"arms"`
	StartBugs   []bug         `json:"start_bugs"`
	Bugs        []bugFindings `json:"bugs"`
}

type bugFindings struct {
	bug
	// Seconds has for each arm the time to the bug in each trial, or nil where it was not found.
	Seconds map[string][]*float64 `json:"seconds"`
}

// armFindings has one value for each trial in each list.
type armFindings struct {
	Name           string    `json:"name"`
	NewEdges       []float64 `json:"new_edges"`
	Edges          []float64 `json:"edges"`
	ExecsPerSecond []float64 `json:"execs_per_second"`
	Crashes        []float64 `json:"crashes"`
	Bugs           []float64 `json:"bugs"`
	SteeredPercent []float64 `json:"steered_percent,omitempty"`
	Ratios         *ratios   `json:"ratios,omitempty"`
	P              *float64  `json:"p,omitempty"`
	A12            *float64  `json:"a12,omitempty"`
	Verdict        *verdict  `json:"verdict,omitempty"`
}

type meanFindings struct {
	Arm     string   `json:"arm"`
	Targets []string `json:"targets"`
	Ratios  ratios   `json:"ratios"`
	Verdict verdict  `json:"verdict"`
}

type ratios struct {
	NewEdges       ratio `json:"new_edges"`
	Edges          ratio `json:"edges"`
	ExecsPerSecond ratio `json:"execs_per_second"`
	Bugs           ratio `json:"bugs"`
}

// A series is the measured trials of one arm on one target.
type series struct {
	arm    arm
	trials []result
}

// measurements holds a series for each arm that has a complete trial on the target.
type measurements struct {
	target target
	start  start
	series []series
}

// A contest sets an arm against the baseline of one target.
type contest struct {
	target        target
	arm, baseline series
}

func newEdges(r result) float64 { return float64(len(r.NewEdgeTimes)) }
func edges(r result) float64    { return float64(r.Edges) }
func speed(r result) float64    { return r.ExecsPerSecond }
func bugs(r result) float64     { return float64(len(r.Bugs)) }

func (s series) column(measure func(result) float64) (values []float64) {
	for _, r := range s.trials {
		values = append(values, measure(r))
	}
	return values
}

// betterBaseline is the one with the most new edges, by the mean that the ratios compare.
func (m measurements) betterBaseline() (best series, found bool) {
	baselines := slices.DeleteFunc(slices.Clone(m.series), func(s series) bool { return !s.arm.baseline })
	if len(baselines) == 0 {
		return best, false
	}
	return slices.MaxFunc(baselines, func(a, b series) int {
		first, _ := logMoments(a.column(newEdges))
		second, _ := logMoments(b.column(newEdges))
		return cmp.Compare(first, second)
	}), true
}

func ratiosOf(contests ...contest) ratios {
	of := func(measure func(result) float64) ratio {
		var pairings []pairing
		for _, c := range contests {
			pairings = append(pairings, pairing{c.arm.column(measure), c.baseline.column(measure)})
		}
		return estimateRatio(pairings...)
	}
	return ratios{NewEdges: of(newEdges), Edges: of(edges), ExecsPerSecond: of(speed), Bugs: of(bugs)}
}

func (s series) findings() armFindings {
	f := armFindings{
		Name:           s.arm.name,
		NewEdges:       s.column(newEdges),
		Edges:          s.column(edges),
		ExecsPerSecond: s.column(speed),
		Crashes:        s.column(func(r result) float64 { return float64(r.Crashes) }),
		Bugs:           s.column(bugs),
	}
	for _, r := range s.trials {
		if r.Steering != nil {
			f.SteeredPercent = append(f.SteeredPercent, r.Steering.Percent)
		}
	}
	return f
}

// bugFindings lists every bug that some trial has found, in the order of the source.
func (m measurements) bugFindings() []bugFindings {
	found := map[string]bug{}
	for _, s := range m.series {
		for _, r := range s.trials {
			for _, seen := range r.Bugs {
				found[seen.ID] = seen.bug
			}
		}
	}
	all := []bugFindings{}
	for _, b := range found {
		f := bugFindings{bug: b, Seconds: map[string][]*float64{}}
		for _, s := range m.series {
			f.Seconds[s.arm.name] = s.secondsTo(b)
		}
		all = append(all, f)
	}
	slices.SortFunc(all, func(a, b bugFindings) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.ID, b.ID))
	})
	return all
}

func (s series) secondsTo(b bug) []*float64 {
	seconds := make([]*float64, len(s.trials))
	for i, r := range s.trials {
		if seen, found := sightingOf(r.Bugs, b.ID); found {
			seconds[i] = &seen.Second
		}
	}
	return seconds
}

func (e *experiment) analyse(all []measurements) findings {
	f := findings{TrialSeconds: e.length.Seconds(), GrowSeconds: e.grow.Seconds(), Means: []meanFindings{}}
	contests := map[string][]contest{}
	for _, m := range all {
		baseline, hasBaseline := m.betterBaseline()
		t := targetFindings{
			Name:        m.target.name,
			StartInputs: m.start.Inputs,
			StartEdges:  len(m.start.Edges),
			StartBugs:   []bug{},
			Baseline:    baseline.arm.name,
			Plot:        e.plotFile(m.target),
			Bugs:        m.bugFindings(),
		}
		for _, seen := range m.start.Bugs {
			t.StartBugs = append(t.StartBugs, seen.bug)
		}
		for _, s := range m.series {
			a := s.findings()
			if hasBaseline && s.arm.name != baseline.arm.name {
				c := contest{m.target, s, baseline}
				p, a12 := compare(a.NewEdges, baseline.column(newEdges))
				a.Ratios, a.P, a.A12 = new(ratiosOf(c)), &p, &a12
				if !s.arm.baseline {
					a.Verdict = new(c.verdict(e.length))
					contests[a.Name] = append(contests[a.Name], c)
				}
			}
			t.Arms = append(t.Arms, a)
		}
		f.Targets = append(f.Targets, t)
	}
	for _, a := range e.arms {
		if a.baseline {
			f.Baselines = append(f.Baselines, a.name)
		}
		if own := contests[a.name]; len(own) > 1 {
			mean := meanFindings{Arm: a.name, Ratios: ratiosOf(own...), Verdict: overallVerdict(own)}
			for _, c := range own {
				mean.Targets = append(mean.Targets, c.target.name)
			}
			f.Means = append(f.Means, mean)
		}
	}
	return f
}

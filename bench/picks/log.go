package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// stages is how many strata a run has. Finds grow scarcer as it goes, whatever is picked.
const stages = 8

// logLine is what is read of a line of the pick log.
type logLine struct {
	Build, Seed, Outcome, Arm string
	Seconds                   float64
	NewEdges                  float64 `json:"new_edges"`
	EdgeFinds                 float64 `json:"edge_finds"`
	Terms                     map[string]float64
}

// A dataset is the rounds of some runs.
type dataset struct {
	rounds  []round  // whose x are the logarithms of the terms
	terms   []string // in the order of x
	targets []string // each named after the first log of its build
	arms    []string // auto first

	builds, seeds, strata numbering
}

// A numbering gives each key the next number when it first sees it.
type numbering map[string]int

func (n numbering) of(key ...any) int {
	text := fmt.Sprintln(key...)
	if _, seen := n[text]; !seen {
		n[text] = len(n)
	}
	return n[text]
}

func readLogs(paths []string, countEdges bool) (*dataset, error) {
	if len(paths) == 0 {
		return nil, errors.New("name at least one file that --pick-log has written")
	}
	d := &dataset{builds: numbering{}, seeds: numbering{}, strata: numbering{}}
	for _, path := range paths {
		lines, err := readLog(path)
		if err == nil {
			err = d.add(path, lines, countEdges)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return d, nil
}

// readLog returns the rounds that were fuzzed and have terms.
func readLog(path string) (lines []logLine, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	for decoder, number := json.NewDecoder(file), 1; ; number++ {
		var line logLine
		err := decoder.Decode(&line)
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) { // the daemon may be writing
			break
		} else if err != nil {
			return nil, fmt.Errorf("line %d is not a pick log's: %w", number, err)
		}
		if line.Outcome == "fuzzed" && line.Seconds > 0 && len(line.Terms) > 0 {
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		return nil, errors.New("no round in it has terms; log a run under --policy auto or one of its controls")
	}
	return lines, nil
}

func (d *dataset) add(path string, lines []logLine, countEdges bool) error {
	if d.terms == nil {
		d.terms = slices.Sorted(maps.Keys(lines[0].Terms))
	}
	total, spent := map[string]float64{}, map[string]float64{}
	for _, line := range lines {
		total[line.Build] += line.Seconds
	}
	for _, line := range lines {
		// Early stages are shorter, as the rate falls fastest there.
		stage := int(stages * math.Sqrt(spent[line.Build]/total[line.Build]))
		spent[line.Build] += line.Seconds
		r := round{
			finds: line.EdgeFinds, seconds: line.Seconds, arm: line.Arm, target: d.builds.of(line.Build),
			stratum: d.strata.of(path, line.Build, stage), seed: d.seeds.of(line.Build, line.Seed),
		}
		if countEdges {
			r.finds = line.NewEdges
		}
		for _, term := range d.terms {
			if line.Terms[term] <= 0 {
				return fmt.Errorf("a round lacks the term %s; give logs of one version of dsssched", term)
			}
			r.x = append(r.x, math.Log(line.Terms[term]))
		}
		d.rounds = append(d.rounds, r)
		d.noteNames(path, line, len(total) > 1)
	}
	return nil
}

func (d *dataset) noteNames(path string, line logLine, severalBuilds bool) {
	if len(d.targets) < len(d.builds) {
		name := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
		if severalBuilds {
			name = fmt.Sprintf("%s/%.8s", name, line.Build)
		}
		d.targets = append(d.targets, name)
	}
	if at, known := slices.BinarySearch(d.arms, line.Arm); !known {
		d.arms = slices.Insert(d.arms, at, line.Arm)
	}
}

// A model is some of a dataset's terms.
type model struct {
	name    string
	columns []int
}

// models returns the one with all terms, and then those of the lists, or else one without each term.
func (d *dataset) models(lists []string) ([]model, error) {
	all := make([]int, len(d.terms))
	for i := range all {
		all[i] = i
	}
	models := []model{{"all terms", all}}
	for _, list := range lists {
		m := model{name: list}
		for term := range strings.SplitSeq(list, ",") {
			column := slices.Index(d.terms, term)
			if column < 0 {
				return nil, fmt.Errorf("--model: the logs have no term %q; use %s", term, strings.Join(d.terms, ", "))
			}
			m.columns = append(m.columns, column)
		}
		models = append(models, m)
	}
	if len(lists) == 0 {
		for i, term := range d.terms {
			models = append(models, model{"without " + term, slices.Delete(slices.Clone(all), i, i+1)})
		}
	}
	return models, nil
}

// of returns the rounds with only the model's terms.
func (m model) of(rounds []round) []round {
	rounds = slices.Clone(rounds)
	for i, r := range rounds {
		rounds[i].x = make([]float64, len(m.columns))
		for k, column := range m.columns {
			rounds[i].x[k] = r.x[column]
		}
	}
	return rounds
}

func where(rounds []round, keep func(round) bool) []round {
	return slices.DeleteFunc(slices.Clone(rounds), func(r round) bool { return !keep(r) })
}

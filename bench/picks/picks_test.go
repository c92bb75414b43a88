package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func poisson(random *rand.Rand, mean float64) (count float64) {
	for mean -= random.ExpFloat64(); mean > 0; mean -= random.ExpFloat64() {
		count++
	}
	return count
}

// Seeds differ in a way that no term tells, and the rate and the term both drift. Errors that took
// rounds to be independent would cover the truth half of the time.
func TestIntervalsCoverThePlantedPower(t *testing.T) {
	const trials, power = 100, 0.7
	random, covered, errors := rand.New(rand.NewPCG(1, 2)), 0, 0.0
	for range trials {
		var rounds []round
		for seed := range 200 {
			x, luck := random.NormFloat64()/2, random.ExpFloat64()
			for stage := range 4 {
				x, seconds := x+float64(stage), 1+random.Float64()
				mean := seconds * luck * math.Exp(power*x-float64(stage))
				rounds = append(rounds, round{
					x: []float64{x}, finds: poisson(random, 2*mean), seconds: seconds, stratum: stage, seed: seed,
				})
			}
		}
		e, ok := fit(rounds)
		if !ok {
			t.Fatal("no fit")
		}
		if math.Abs(e.powers[0]-power) < 1.96*e.errors[0] {
			covered++
		}
		errors += e.errors[0] / trials
	}
	if covered < 85 || errors > 0.2 {
		t.Errorf("%d of %d intervals cover the power, with a mean error of %.2f", covered, trials, errors)
	}
}

// writeLog plants a term that predicts finds, one that does not, and an arm with half the yield.
func writeLog(t *testing.T, name string, random *rand.Rand) string {
	var log bytes.Buffer
	for i := range 3000 {
		useful, arm := 0.5+2*random.Float64(), []string{"auto", "chance-masks"}[i%2]
		testenv.Must(t, json.NewEncoder(&log).Encode(map[string]any{
			"build": name, "seed": fmt.Sprint(i / 6), "outcome": "fuzzed", "arm": arm, "seconds": 0.1,
			"edge_finds": poisson(random, 8*useful/float64(1+i%2)),
			"terms":      map[string]float64{"useful": useful, "idle": 1 + random.Float64()},
		}))
	}
	path := filepath.Join(t.TempDir(), name+".jsonl")
	testenv.Must(t, os.WriteFile(path, log.Bytes(), 0o666))
	return path
}

func TestReportFindsWhatWasPlanted(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	logs := []string{writeLog(t, "one", random), writeLog(t, "two", random)}
	for _, logs := range [][]string{logs, logs[:1]} {
		var out strings.Builder
		testenv.Must(t, run(logs, &out))
		for row, want := range map[string][2]float64{
			"useful": {0.95, 1.05}, "idle": {-0.1, 0.1}, "without idle": {0.06, 0.09}, "without useful": {-0.01, 0.01},
			"chance-masks": {0.47, 0.53},
		} {
			var got float64
			_, cells, _ := strings.Cut(out.String()[strings.LastIndex(out.String(), "\n"+row):], row)
			if _, err := fmt.Sscan(cells, &got); err != nil || got < want[0] || got > want[1] {
				t.Errorf("%s is not within %v:\n%s", row, want, &out)
			}
		}
	}
}

func TestArmsOfDifferentRunsAreNotCompared(t *testing.T) {
	rounds := []round{{finds: 9, seconds: 1, arm: "auto"}, {finds: 1, seconds: 1, stratum: 1, seed: 1, arm: "chance"}}
	if ratio, _, _, ok := compare(rounds, "auto", "chance"); ok {
		t.Errorf("the ratio is given as %v", ratio)
	}
}

func TestBadInputIsNamed(t *testing.T) {
	log := writeLog(t, "log", rand.New(rand.NewPCG(5, 6)))
	for want, arguments := range map[string][]string{
		"name at least one":  nil,
		"no such file":       {log + "x"},
		"not a pick log's":   {"main.go"},
		"no round in it has": {os.DevNull},
		"use idle, useful":   {"--model", "useful,other", log},
	} {
		if err := run(arguments, &strings.Builder{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: %v", arguments, err)
		}
	}
}

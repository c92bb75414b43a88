package cause

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage/shrink"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// A labelledBug is an entry of the file that docs/internals/causes.md describes.
type labelledBug struct {
	Name    string
	Command []string
	CmpLog  []string // the command of a CmpLog build, if there is one
	Input   string
	Fix     map[string][]int // the changed lines, by the last part of the file's name
}

// rank returns the position of the first cause within ten lines of the fix, or 0.
func (l *labelledBug) rank(causes []Cause) int {
	return 1 + slices.IndexFunc(causes, func(c Cause) bool {
		return slices.ContainsFunc(l.Fix[filepath.Base(c.File)], func(line int) bool {
			return max(line-c.Line, c.Line-line) <= 10
		})
	})
}

// cpuTime includes the processes that have been waited for.
func cpuTime() (sum time.Duration) {
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		_ = syscall.Getrusage(who, &usage) // fails only for a wrong first argument
		sum += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return sum
}

// BenchmarkLabelledBugs reports where each method ranks the fix. Run it with -benchtime 1x.
func BenchmarkLabelledBugs(b *testing.B) {
	path := os.Getenv("DSSSCHED_LABELLED_BUGS")
	if path == "" {
		b.Skip("set DSSSCHED_LABELLED_BUGS as docs/internals/causes.md says")
	}
	text, err := os.ReadFile(path)
	testenv.Must(b, err)
	var bugs []labelledBug
	testenv.Must(b, json.Unmarshal(text, &bugs))
	for _, labelled := range bugs {
		b.Run(labelled.Name, labelled.measure)
	}
}

// shrunk returns the reproducer, which it keeps beside the input for the next time.
func (l *labelledBug) shrunk(b *testing.B, build *target.Build, data []byte) []byte {
	if kept, err := os.ReadFile(l.Input + ".min"); err == nil {
		return kept
	}
	e := executor{Bug: bugOf(b, build, data), timeout: time.Second, freshTimeout: time.Minute}
	defer e.close()
	testenv.Must(b, e.start(b.Context()))
	steps := shrink.Shrink(b.Context(), data, false, func(data []byte) bool {
		result, _, _ := e.run(b.Context(), data)
		return result == sameBug
	})
	if len(steps) > 0 {
		data = steps[len(steps)-1]
	}
	testenv.Must(b, os.WriteFile(l.Input+".min", data, 0o666))
	return data
}

func (l *labelledBug) measure(b *testing.B) {
	original, err := os.ReadFile(l.Input)
	testenv.Must(b, err)
	build := open(b, l.Command...)
	bug := bugOf(b, build, l.shrunk(b, build, original))
	bug.Inputs = [][]byte{original}
	if l.CmpLog != nil {
		bug.Builds = append(bug.Builds, open(b, l.CmpLog...))
	}

	report := func(method string, causes []Cause) { b.ReportMetric(float64(l.rank(causes)), method) }
	report("stack", choose(stackClues(&crash.Crash{Frames: bug.Crash.Frames}, nil)))
	report("all-stacks", choose(stackClues(bug.Crash, nil)))
	for _, method := range []string{"distance", "chance"} {
		s := newSearch(bug, Options{Time: 10 * time.Second, Timeout: 10 * time.Second})
		if method == "chance" {
			random := rand.New(rand.NewPCG(1, 1))
			s.neighbours.nearest = func(runs []*run, n int) (chosen []*run) {
				for _, i := range random.Perm(len(runs))[:min(n, len(runs))] {
					chosen = append(chosen, runs[i])
				}
				return chosen
			}
			s.neighbours.diverse = s.neighbours.nearest
		}
		before, began := cpuTime(), time.Now()
		result := s.result(b.Context(), s.run(b.Context()))
		b.ReportMetric((cpuTime() - before).Seconds(), method+"-cpu-s")
		b.ReportMetric(time.Since(began).Seconds(), method+"-s")
		b.ReportMetric(float64(len(s.neighbours.tried)), method+"-runs")
		report(method+"+values", result.Causes)
		c := compareRuns(s.neighbours.crashing, s.neighbours.passing, s.edges, nil)
		report(method, choose(slices.Concat(stackClues(bug.Crash, c), c.clues(bug.Crash))))
		report(method+"-edges-alone", choose(c.clues(bug.Crash)))
		b.Logf("%s, %.40q:\n%s", method, bug.Reproducer.Data, describe(result))
	}
}

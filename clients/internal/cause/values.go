package cause

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/compare"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target"
)

// A cause that is only a value takes no branch of its own. But a program often compares the value
// somewhere, and a CmpLog build tells with what operands.

const (
	// mostLogged bounds the crashing runs that are repeated on the CmpLog build, and the passing ones.
	mostLogged = 150
	// leastGain is the contrast that a value must add to that of merely reaching its comparison.
	leastGain = 0.2
	// A larger operand is probably an address, which means nothing to the user.
	largestValue = 1 << 33
)

// An extreme names the greatest or the least value of one operand of a comparison.
type extreme struct {
	site, operand int
	sign          int64 // 1 for the greatest, -1 for the least
}

// extremes are those of one run, each times its sign, so that greater is always more extreme.
type extremes map[extreme]int64

// A valueLogger runs inputs on a CmpLog build.
type valueLogger struct {
	build   *target.Build
	server  *target.Server
	pid     int
	timeout time.Duration
	reader  compare.Reader
	log     compare.Log
}

// startValueLogger returns nil if no build logs comparisons. Only a run can tell, since the
// runtime of every build has the hooks.
func startValueLogger(ctx context.Context, bug *Bug, timeout time.Duration) *valueLogger {
	options := target.ServerOptions{Extension: bug.Reproducer.Extension, ComparisonTable: compare.TableSize}
	for _, build := range bug.Builds {
		if !build.Instrumented() {
			continue
		}
		server, err := build.Serve(ctx, options)
		if err != nil {
			continue // triage reports a build that does not start
		}
		v := &valueLogger{build: build, server: server, pid: server.PID(), timeout: timeout}
		if logged, _ := v.run(bug.Reproducer.Data); len(logged) > 0 {
			return v
		}
		server.Close()
	}
	return nil
}

func (v *valueLogger) run(data []byte) (extremes, error) {
	if _, err := v.server.Run(data, v.timeout); err != nil {
		return nil, err
	}
	if v.server.PID() != v.pid {
		return nil, errors.New("the fork server has been started again, and so its sites have changed")
	}
	if err := v.reader.Take(v.server.ComparisonTable(), &v.log); err != nil {
		return nil, err
	}
	logged := extremes{}
	for site, operands := range v.log.Integers() {
		for i, value := range operands {
			if value <= -largestValue || value >= largestValue {
				continue
			}
			for _, sign := range []int64{1, -1} {
				key := extreme{site, i, sign}
				if old, seen := logged[key]; !seen || sign*value > old {
					logged[key] = sign * value
				}
			}
		}
	}
	return logged, nil
}

// sample repeats inputs from all over a list, until the server fails or the time is up.
func (v *valueLogger) sample(inputs [][]byte, until time.Time) (runs []extremes) {
	count := min(len(inputs), mostLogged)
	for i := 0; i < count && time.Now().Before(until); i++ {
		logged, err := v.run(inputs[i*len(inputs)/count])
		if err != nil {
			break
		}
		runs = append(runs, logged)
	}
	return runs
}

// differences returns the values that tell crashing inputs, the first of which is the
// reproducer, from passing ones.
func (v *valueLogger) differences(crashingInputs, passingInputs [][]byte, until time.Time) (found []difference) {
	mappings, _ := source.Mappings(v.pid) // without them no site gets a place
	crashing := v.sample(crashingInputs, time.Now().Add(time.Until(until)/2))
	passing := v.sample(passingInputs, until)
	if len(crashing) == 0 || len(passing) == 0 {
		return nil
	}
	bySite := map[int]difference{}
	for key := range crashing[0] {
		d, best := bestThreshold(key, crashing, passing), bySite[key.site]
		// The words break a tie, so that the order of the map does not.
		better := cmp.Or(cmp.Compare(d.contrast(), best.contrast()), cmp.Compare(d.did, best.did)) > 0
		if better && d.contrast() >= leastContrast {
			bySite[key.site] = d
		}
	}
	if len(bySite) == 0 {
		return nil
	}
	for _, mapping := range mappings {
		v.placeSites(mapping, bySite)
	}
	for _, site := range slices.Sorted(maps.Keys(bySite)) {
		found = append(found, bySite[site])
	}
	return found
}

// bestThreshold tries each value of a crashing run, up to the reproducer's, as a bound.
func bestThreshold(key extreme, crashing, passing []extremes) difference {
	valuesOf := func(runs []extremes) (values []int64) {
		for _, r := range runs {
			if value, compared := r[key]; compared {
				values = append(values, value)
			}
		}
		slices.Sort(values)
		return values
	}
	bad, good := valuesOf(crashing), valuesOf(passing)
	at := func(bound int64) difference {
		milderBad, _ := slices.BinarySearch(bad, bound)
		milderGood, _ := slices.BinarySearch(good, bound)
		return difference{
			crashing: tally{len(bad) - milderBad, len(crashing)},
			passing:  tally{len(good) - milderGood, len(passing)},
		}
	}
	direction := "more"
	if key.sign < 0 {
		direction = "less"
	}
	var best difference
	needed := at(-largestValue).contrast() + leastGain
	for _, bound := range bad {
		if d := at(bound); bound <= crashing[0][key] && d.contrast() >= needed && d.contrast() > best.contrast() {
			best = d
			best.did = fmt.Sprintf("compared a value of %d or %s here", key.sign*bound, direction)
		}
	}
	return best
}

// placeSites gives frames to the differences whose sites are those of a module's calls of hooks. A
// site that two calls share gets none.
func (v *valueLogger) placeSites(mapping source.Mapping, bySite map[int]difference) {
	file, err := binary.Open(mapping.Path)
	if err != nil {
		return
	}
	defer file.Close()
	isHook := func(name string) bool {
		return strings.HasPrefix(name, "__cmplog_ins_hook") ||
			(strings.HasPrefix(name, "__sanitizer_cov_trace_") && strings.Contains(name, "_cmp"))
	}
	if !file.Names(isHook) {
		return
	}
	module, err := source.Open(mapping.Path, v.build.DebugFolders()...)
	if err != nil {
		return
	}
	defer module.Close()
	hooks := slices.Collect(maps.Values(file.Definitions(isHook)))
	blocks, _ := module.Blocks() // without debug information there is no place to give
	for _, block := range blocks {
		site := compare.SiteOf(module.Bias(mapping.Start) + block.High) // a call ends its block
		d, wanted := bySite[site]
		callsHook := slices.ContainsFunc(block.Imports, isHook) ||
			slices.ContainsFunc(hooks, func(hook uint64) bool { return slices.Contains(block.Uses, hook) })
		switch {
		case !wanted || !callsHook:
		case d.frames != nil:
			delete(bySite, site)
		default:
			d.frames, _ = module.Frames(block.High - 1)
			bySite[site] = d
		}
	}
}

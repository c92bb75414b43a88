package launch

import (
	"fmt"
	"slices"
)

const mainFuzzer = "main"

// An instance is what sets one fuzzer apart from the others. Its name is that of its folder, and
// does not depend on the number of jobs: the same kind of fuzzer resumes the same queue.
type instance struct {
	name      string
	build     *build
	cmpLog    *build // nil if it has none
	flags     []string
	variables []string
	seat      seat
}

// The versions from which AFL++'s guide, or what afl-fuzz allows, is different.
const (
	hasStrategies    = "4.09" // -P and -a, and the advice to trim less
	defaultIsExplore = "4.10" // before it, the default power schedule is fast
	mOptTakesPlugins = "5.01"
	// ignoresCmpLogBuild is Debian 12's afl-fuzz, which logs comparisons with its target whatever
	// -c names. There the CmpLog build is made the target too, at some cost in speed.
	ignoresCmpLogBuild = "4.04c"
)

// mix fills the jobs with fuzzers, the most useful first. A sanitizer build comes after the
// others because every find is replayed on it anyway. It also returns the variants that are left out.
func mix(all *builds, jobs int, e *engine) (fuzzers []instance, unused []*build) {
	fuzzers = []instance{{name: mainFuzzer, build: all.plain}}
	if all.cmpLog != nil && jobs >= 2+len(all.variants) {
		level := e.flag("-l", "2AT")
		fuzzers = append(fuzzers, instance{name: "cmplog", build: all.plain, cmpLog: all.cmpLog, flags: level})
	} else {
		fuzzers[0].cmpLog = all.cmpLog // CmpLog needs no core of its own, and a variant does
	}
	for _, b := range slices.Concat(all.variants, all.sanitizers) {
		switch isVariant := slices.Contains(all.variants, b); {
		case len(fuzzers) < jobs && (isVariant || e.canFuzz(b)):
			fuzzers = append(fuzzers, instance{name: b.name, build: b})
		case isVariant:
			unused = append(unused, b)
		}
	}
	const jobsForSecondCmpLog = 8
	if all.cmpLog != nil && jobs >= jobsForSecondCmpLog && len(fuzzers) < jobs {
		fuzzers = append(fuzzers, instance{name: "cmplog2", build: all.plain, cmpLog: all.cmpLog})
	}
	for n := 0; len(fuzzers) < jobs; n++ {
		fuzzers = append(fuzzers, secondary(n, all.plain, e))
	}
	for i, f := range fuzzers {
		if f.cmpLog != nil && e.version == ignoresCmpLogBuild {
			fuzzers[i].build = f.cmpLog
		}
	}
	return fuzzers, unused
}

// secondaries has the shares that AFL++'s guide advises for fuzzers of the plain build, spread
// so that the first few differ the most. The guide's -Z is left out: the daemon orders the queue.
var secondaries = []struct {
	strategy, format string
	noTrim, mOpt     bool
}{
	{strategy: "explore"},
	{format: "binary", noTrim: true},
	{strategy: "exploit", format: "text", noTrim: true},
	{strategy: "explore", format: "binary"},
	{noTrim: true, mOpt: true},
	{strategy: "explore", format: "text", noTrim: true},
	{},
	{strategy: "exploit", format: "binary", noTrim: true},
	{format: "text"},
	{strategy: "explore", noTrim: true},
}

// secondary returns the nth further fuzzer of the plain build.
func secondary(n int, plain *build, e *engine) instance {
	// The default comes last, since the other fuzzers have it.
	schedules := []string{"fast", "rare", "exploit", "coe", "lin", "quad", "explore"}
	if e.version < defaultIsExplore {
		schedules = []string{"explore", "rare", "exploit", "coe", "lin", "quad", "fast"}
	}
	f := instance{name: fmt.Sprint("plain", n+1), build: plain, flags: e.flag("-p", schedules[n%len(schedules)])}
	if e.version < hasStrategies {
		return f
	}
	advice := secondaries[n%len(secondaries)]
	if advice.strategy != "" {
		f.flags = append(f.flags, e.flag("-P", advice.strategy)...)
	}
	if advice.format != "" {
		f.flags = append(f.flags, e.flag("-a", advice.format)...)
	}
	if advice.mOpt && e.version >= mOptTakesPlugins {
		f.flags = append(f.flags, e.flag("-L")...)
	}
	if advice.noTrim {
		f.variables = []string{"AFL_DISABLE_TRIM=1"}
	}
	return f
}

package launch

import (
	"fmt"
	"slices"
)

const mainFuzzer = "main"

// A role is what sets one fuzzer apart from the others. Its name is that of its folder, so
// it does not depend on the number of jobs: the same role resumes the same queue.
type role struct {
	name     string
	build    *build
	cmpLog   *build
	options  []option // afl-fuzz's
	settings []string
}

// An option is a letter of afl-fuzz, and its value or "".
type option struct {
	letter byte
	value  string
}

// mix fills the jobs with roles, the most useful first. A sanitizer build comes after the
// others because every find is replayed on it anyway. It returns the variants that are left out.
func mix(all *builds, jobs int, e *engine) (roles []role, unused []*build) {
	roles = []role{{name: mainFuzzer, build: all.plain}}
	if all.cmpLog != nil && jobs >= 2+len(all.variants) {
		roles = append(roles, role{name: "cmplog", build: all.plain, cmpLog: all.cmpLog, options: []option{{'l', "2AT"}}})
	} else {
		roles[0].cmpLog = all.cmpLog // CmpLog needs no core of its own, and a variant does
	}
	for _, b := range slices.Concat(all.variants, all.sanitizers) {
		switch isVariant := slices.Contains(all.variants, b); {
		case len(roles) < jobs && (isVariant || b.instrumented):
			roles = append(roles, role{name: b.name, build: b})
		case isVariant:
			unused = append(unused, b)
		}
	}
	const jobsForSecondCmpLog = 8
	if all.cmpLog != nil && jobs >= jobsForSecondCmpLog && len(roles) < jobs {
		roles = append(roles, role{name: "cmplog2", build: all.plain, cmpLog: all.cmpLog})
	}
	for n := 0; len(roles) < jobs; n++ {
		r := role{name: fmt.Sprint("plain", n+1), build: all.plain}
		if e.isAFL() {
			r.vary(n, e.version)
		}
		roles = append(roles, r)
	}
	for i, r := range roles {
		if r.cmpLog != nil && e.version == ignoresCmpLogBuild {
			roles[i].build = r.cmpLog
		}
	}
	return roles, unused
}

// ignoresCmpLogBuild is Debian 12's afl-fuzz, which logs comparisons with its target whatever
// -c names. There the CmpLog build is made the target too, at some cost in speed.
const ignoresCmpLogBuild = "4.04c"

// The versions from which AFL++'s guide, or what afl-fuzz allows, is different.
const (
	hasStrategies    = "4.09" // -P and -a, and the advice to trim less
	defaultIsExplore = "4.10" // before it, the default power schedule is fast
	mOptTakesPlugins = "5.01"
)

// temperaments has the shares that AFL++'s guide advises for the plain secondaries, spread
// so that the first few differ the most. The guide's -Z is left out: the daemon orders the queue.
var temperaments = []struct {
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

// vary makes r the nth plain secondary.
func (r *role) vary(n int, version string) {
	// The default comes last, since the other roles have it.
	schedules := []string{"fast", "rare", "exploit", "coe", "lin", "quad", "explore"}
	if version < defaultIsExplore {
		schedules = []string{"explore", "rare", "exploit", "coe", "lin", "quad", "fast"}
	}
	r.options = []option{{'p', schedules[n%len(schedules)]}}
	if version < hasStrategies {
		return
	}
	t := temperaments[n%len(temperaments)]
	if t.strategy != "" {
		r.options = append(r.options, option{'P', t.strategy})
	}
	if t.format != "" {
		r.options = append(r.options, option{'a', t.format})
	}
	if t.mOpt && version >= mOptTakesPlugins {
		r.options = append(r.options, option{'L', ""})
	}
	if t.noTrim {
		r.settings = append(r.settings, "AFL_DISABLE_TRIM=1")
	}
}

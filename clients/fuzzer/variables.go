package fuzzer

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
)

// settings is what afl-fuzz's variables can change, besides Options.
type settings struct {
	exitOnTime    time.Duration
	hangTimeout   time.Duration
	syncInterval  time.Duration
	statsInterval time.Duration

	exitWhenDone       bool
	justOne            bool
	exitOnSeedIssues   bool
	ignoreSeedProblems bool
	ignoreTimeouts     bool
	noTrim             bool
	noSync             bool
	finalSync          bool
	noAutoDictionary   bool
	cmpLogOnlyNew      bool
}

var defaultSettings = settings{hangTimeout: defaultLimit, syncInterval: 5 * time.Second, statsInterval: 5 * time.Second}

// alwaysTrue lists the variables that ask for what a run does anyway.
var alwaysTrue = []string{"AFL_IMPORT_FIRST", "AFL_NO_CRASH_README", "AFL_NO_FASTRESUME", "AFL_NO_WARN_INSTABILITY"}

// Variables returns the names of those that Options.AFLVariables has a run obey.
func Variables() []string {
	var f fuzzer
	return slices.Concat(alwaysTrue, slices.Sorted(maps.Keys(f.switches())), slices.Sorted(maps.Keys(f.numbers())))
}

func (f *fuzzer) switches() map[string]*bool {
	return map[string]*bool{
		"AFL_AUTORESUME":                  &f.Resume,
		"AFL_BENCH_JUST_ONE":              &f.justOne,
		"AFL_BENCH_UNTIL_CRASH":           &f.StopAtCrash,
		"AFL_CMPLOG_ONLY_NEW":             &f.cmpLogOnlyNew,
		"AFL_CRASHING_SEEDS_AS_NEW_CRASH": &f.SaveCrashingSeeds,
		"AFL_DISABLE_TRIM":                &f.noTrim,
		"AFL_EXIT_ON_SEED_ISSUES":         &f.exitOnSeedIssues,
		"AFL_EXIT_WHEN_DONE":              &f.exitWhenDone,
		"AFL_FINAL_SYNC":                  &f.finalSync,
		"AFL_IGNORE_SEED_PROBLEMS":        &f.ignoreSeedProblems,
		"AFL_IGNORE_TIMEOUTS":             &f.ignoreTimeouts,
		"AFL_NO_AUTODICT":                 &f.noAutoDictionary,
		"AFL_NO_SYNC":                     &f.noSync,
		"AFL_NO_TRIM":                     &f.noTrim,
	}
}

// A quantity is a variable that holds a number. With 0 it keeps its default.
type quantity struct {
	unit string
	set  func(n int)
}

func (f *fuzzer) numbers() map[string]quantity {
	duration := func(into *time.Duration, unit time.Duration) func(int) {
		return func(n int) { *into = min(time.Duration(n), afl.NoTimeout/unit) * unit }
	}
	return map[string]quantity{
		"AFL_EXIT_ON_TIME":                 {"seconds", duration(&f.exitOnTime, time.Second)},
		"AFL_FUZZER_STATS_UPDATE_INTERVAL": {"seconds", duration(&f.statsInterval, time.Second)},
		"AFL_HANG_TMOUT":                   {"milliseconds", duration(&f.hangTimeout, time.Millisecond)},
		"AFL_INPUT_LEN_MAX":                {"bytes", func(n int) { f.MaxLength = cmp.Or(f.MaxLength, n) }},
		"AFL_INPUT_LEN_MIN":                {"bytes", func(n int) { f.MinLength = cmp.Or(f.MinLength, n) }},
		"AFL_SYNC_TIME":                    {"minutes", duration(&f.syncInterval, time.Minute)},
	}
}

func (f *fuzzer) readVariables() error {
	environment := afl.Environ()
	for name, on := range f.switches() {
		*on = *on || environment.IsOn(name)
	}
	for name, q := range f.numbers() {
		n, _, err := environment.Number(name, "a number of "+q.unit, 0, math.MaxInt32)
		if err != nil {
			return err
		}
		if n > 0 {
			q.set(n)
		}
	}
	return nil
}

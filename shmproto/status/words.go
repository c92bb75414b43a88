package status

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

const noShare = "-"

// Percent formats a share, or a dash if there is no whole.
func Percent(part, whole float64) string {
	if whole <= 0 {
		return noShare
	}
	return fmt.Sprintf("%.1f%%", 100*part/whole)
}

// FuzzedShare returns the share of picks that were really fuzzed, leaving out those
// that the given fuzzers still have open.
func FuzzedShare(t Tally, fuzzers ...Fuzzer) string {
	ended := float64(t.Picks)
	for _, f := range fuzzers {
		ended -= float64(len(f.Fuzzing))
	}
	return Percent(float64(t.Fuzzed), max(ended, float64(t.Fuzzed)))
}

// Since returns the work that was done after an earlier reading. A killed daemon can
// take its last counts with it, so no difference goes below zero.
func (a Activity) Since(earlier Activity) Activity {
	a.FuzzingSeconds = max(a.FuzzingSeconds-earlier.FuzzingSeconds, 0)
	a.SteeredSeconds = max(a.SteeredSeconds-earlier.SteeredSeconds, 0)
	a.SteeredShare = 0
	if a.FuzzingSeconds > 0 {
		a.SteeredShare = min(a.SteeredSeconds/a.FuzzingSeconds, 1)
	}
	a.Execs -= min(a.Execs, earlier.Execs)
	a.Imports -= min(a.Imports, earlier.Imports)
	a.CutShort -= min(a.CutShort, earlier.CutShort)
	a.Crashes -= min(a.Crashes, earlier.Crashes)
	a.Hangs -= min(a.Hangs, earlier.Hangs)
	return a
}

// SteeredPercent is the share of the fuzzing time that went to picks, or a dash if no
// time has been reported.
func (a Activity) SteeredPercent() string {
	return Percent(min(a.SteeredSeconds, a.FuzzingSeconds), a.FuzzingSeconds)
}

// Headline is SteeredPercent as a phrase.
func (a Activity) Headline() string {
	if a.FuzzingSeconds <= 0 {
		return "no fuzzing time has been reported"
	}
	return a.SteeredPercent() + " of the fuzzing time was spent on our picks"
}

// CrashesAndHangs reads like "3 crashes, last 5s ago; no hangs".
func (a Activity) CrashesAndHangs(now time.Time) string {
	return events(a.Crashes, "crash", a.LastCrash, now) + "; " + events(a.Hangs, "hang", a.LastHang, now)
}

func events(count uint64, noun string, last, now time.Time) string {
	if count == 0 {
		return "no " + english.PluralWord(0, noun, "")
	}
	return counted(count, noun) + ", last " + Ago(last, now)
}

func counted[T int | uint64](count T, noun string) string {
	return fmt.Sprintf("%d %s", count, english.PluralWord(int(count), noun, ""))
}

// String reads like "3 bugs, 1 new".
func (b Bugs) String() string {
	text := fmt.Sprintf("%s, %d new", counted(b.Count, "bug"), b.New)
	switch {
	case b.Count == 0 && b.Unsorted > 0:
		return counted(b.Unsorted, "crash") + " still to sort"
	case b.Count == 0:
		return "no bugs"
	case b.Unsorted > 0:
		return text + "; " + counted(b.Unsorted, "crash") + " still to sort"
	}
	return text
}

// Compact writes a count or a rate in at most five columns: 7.5, 9999, 12.3k, 4.56M.
func Compact(n float64) string {
	if n < 10 {
		return strconv.FormatFloat(math.Round(n*10)/10, 'f', -1, 64)
	}
	if n < 9999.5 {
		return strconv.FormatFloat(n, 'f', 0, 64)
	}
	const prefixes = "kMGTPE"
	prefix := 0
	for n /= 1000; n >= 999.5 && prefix < len(prefixes)-1; n /= 1000 {
		prefix++
	}
	return strconv.FormatFloat(n, 'g', 3, 64) + prefixes[prefix:prefix+1]
}

// Brief writes a span of time in its two largest units: 59s, 1m33s, 2h5m, 3d4h.
func Brief(d time.Duration) string {
	const minute, hour, day = 60, 3600, 86400
	s := int64(max(d, 0).Round(time.Second).Seconds())
	switch {
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%dm", s/hour, s%hour/minute)
	}
	return fmt.Sprintf("%dd%dh", s/day, s%day/hour)
}

// Ago reads like "1m33s ago", or "never" for the zero time.
func Ago(then, now time.Time) string {
	if then.IsZero() {
		return "never"
	}
	return Brief(now.Sub(then)) + " ago"
}

// Program is the name of the campaign's target, safe for a terminal.
func (c *Campaign) Program() string { return safetext.Terminal(filepath.Base(string(c.Target))) }

func shown(name safetext.Text) string { return safetext.Terminal(string(name)) }

// someOf lists the first few names, and counts the others.
func someOf(names []string) string {
	const most = 5
	if len(names) > most {
		names = append(names[:most-1:most-1], fmt.Sprintf("%d others", len(names)-most+1))
	}
	return english.WordSeries(names, "and")
}

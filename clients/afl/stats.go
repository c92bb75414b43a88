package afl

import (
	"os"
	"strconv"
	"strings"
	"time"
)

const (
	statsFile = "fuzzer_stats"
	plotFile  = "plot_data"
)

// Stats holds the lines of a fuzzer_stats file, by AFL++'s keys.
type Stats map[string]string

// StatsPath returns the path of fuzzer_stats, which need not exist.
func (i Instance) StatsPath() string { return join(i.Folder, statsFile) }

// Stats reads fuzzer_stats. A fuzzer first writes it after its dry run, so until
// then the error is fs.ErrNotExist. afl-fuzz rewrites it only once a minute.
func (i Instance) Stats() (Stats, error) {
	text, err := os.ReadFile(i.StatsPath())
	if err != nil {
		return nil, err
	}
	stats := Stats{}
	for line := range strings.Lines(string(text)) {
		if key, value, found := strings.Cut(line, ":"); found {
			stats[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return stats, nil
}

// Int returns a count such as execs_done, or 0 if it is missing or damaged.
func (s Stats) Int(key string) int64 { return count(s[key]) }

func count(text string) int64 {
	number, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0
	}
	return max(number, 0)
}

// Time returns a moment such as start_time or last_crash. It is zero for never.
func (s Stats) Time(key string) time.Time {
	if seconds := s.Int(key); seconds > 0 {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}

// Origin returns the moment from which the names of the current run's entries count
// their Time. After a resume it lies before start_time, by the length of the earlier runs.
func (s Stats) Origin() time.Time {
	updated := s.Time("last_update")
	if _, known := s["run_time"]; !known || updated.IsZero() {
		return s.Time("start_time")
	}
	return updated.Add(-time.Duration(s.Int("run_time")) * time.Second)
}

// Found returns when an entry was saved, given its fuzzer's Stats, which may be nil.
// That is the file's time, unless the folder was copied: no entry is much younger
// than the fuzzer's last word, so the time in its name is then the better guess.
func (e Entry) Found(stats Stats) time.Time {
	const statsInterval = time.Minute
	var modified time.Time
	if info, err := os.Stat(e.Path); err == nil {
		modified = info.ModTime()
	}
	updated := stats.Time("last_update")
	copied := modified.IsZero() || modified.After(updated.Add(2*statsInterval))
	if copied && e.Timed && !updated.IsZero() {
		return stats.Origin().Add(e.Time)
	}
	return modified
}

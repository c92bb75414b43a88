package afl

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"
)

const (
	plotHeader = "# relative_time, cycles_done, cur_item, corpus_count, pending_total, pending_favs, " +
		"map_size, saved_crashes, saved_hangs, max_depth, execs_per_sec, total_execs, edges_found\n"
)

// Progress is the content of fuzzer_stats and of a row of plot_data.
type Progress struct {
	History
	Started                      time.Time
	RecentSpeed                  float64
	CyclesWithoutFinds           int
	Entries, Favoured            int
	Pending, PendingFavoured     int
	Current, MaxDepth            int
	Edges, UnstableEdges, MapLen int
	Stability                    float64
	Crashes, Hangs               int
	Target                       string
}

// afl-whatsup runs fuzzer_stats as a shell script.
var unsafeInShell = regexp.MustCompile(`[^\w ./@=,+-]`)

// WriteProgress replaces fuzzer_stats and adds a row to plot_data.
func (o *Output) WriteProgress(s Progress) error {
	seconds := int64(s.RunTime.Seconds())
	density := fmt.Sprintf("%.2f%%", 100*float64(s.Edges)/float64(s.MapLen))
	var text []byte
	for _, line := range [][2]any{
		{"start_time", s.Started.Unix()},
		{"last_update", time.Now().Unix()},
		{"run_time", seconds},
		{"fuzzer_pid", os.Getpid()},
		{"cycles_done", s.Cycles},
		{"cycles_wo_finds", s.CyclesWithoutFinds},
		{"execs_done", s.Execs},
		{"execs_per_sec", fmt.Sprintf("%.2f", float64(s.Execs)/s.RunTime.Seconds())},
		{"corpus_count", s.Entries},
		{"corpus_favored", s.Favoured},
		{"corpus_found", s.Found},
		{"corpus_imported", s.Imported},
		{"max_depth", s.MaxDepth},
		{"cur_item", s.Current},
		{"pending_favs", s.PendingFavoured},
		{"pending_total", s.Pending},
		{"stability", fmt.Sprintf("%.2f%%", 100*s.Stability)},
		{"bitmap_cvg", density},
		{"saved_crashes", s.Crashes},
		{"saved_hangs", s.Hangs},
		{"last_find", s.LastFind},
		{"last_crash", s.LastCrash},
		{"last_hang", s.LastHang},
		{"exec_timeout", s.Timeout.Milliseconds()},
		{"edges_found", s.Edges},
		{"total_edges", s.MapLen},
		{"var_byte_count", s.UnstableEdges},
		{"afl_banner", unsafeInShell.ReplaceAllString(s.Target, "_")},
		{"afl_version", "dssfuzz"},
		{"command_line", unsafeInShell.ReplaceAllString(strings.Join(os.Args, " "), "_")},
	} {
		text = fmt.Appendf(text, "%-17s : %v\n", line[0], line[1])
	}
	if err := o.write(statsFile, text, false); err != nil {
		return err
	}
	return o.appendPlot(fmt.Sprintf("%d, %d, %d, %d, %d, %d, %s, %d, %d, %d, %.2f, %d, %d\n",
		seconds, s.Cycles, s.Current, s.Entries, s.Pending, s.PendingFavoured,
		density, s.Crashes, s.Hangs, s.MaxDepth, s.RecentSpeed, s.Execs, s.Edges))
}

func (o *Output) appendPlot(row string) error {
	file, err := os.OpenFile(o.Path(plotFile), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return err
	}
	if info, err := file.Stat(); err == nil && info.Size() == 0 {
		row = plotHeader + row
	}
	_, err = file.WriteString(row)
	return cmp.Or(err, file.Close())
}

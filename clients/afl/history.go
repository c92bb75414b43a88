package afl

import (
	"os"
	"strings"
	"time"
)

// History is the part of the statistics that a resumed run carries on.
type History struct {
	RunTime, Timeout              time.Duration
	Execs                         int64
	Cycles, Found, Imported       int
	LastFind, LastCrash, LastHang int64 // Unix time; 0 for never
}

// History reads what an earlier run, ours or afl-fuzz's, left. A power cut can leave
// fuzzer_stats empty or old, so each total is the highest that it, plot_data and the
// queue's names show.
func (o *Output) History() History {
	h := o.readStats()
	o.raiseToPlot(&h)
	o.raiseToQueue(&h)
	return h
}

func (o *Output) readStats() History {
	stats, _ := Instance{Folder: o.Path()}.Stats() // a missing file tells nothing
	return History{
		RunTime:   time.Duration(stats.Int("run_time")) * time.Second,
		Timeout:   time.Duration(stats.Int("exec_timeout")) * time.Millisecond,
		Execs:     stats.Int("execs_done"),
		Cycles:    int(stats.Int("cycles_done")),
		Found:     int(stats.Int("corpus_found")),
		Imported:  int(stats.Int("corpus_imported")),
		LastFind:  stats.Int("last_find"),
		LastCrash: stats.Int("last_crash"),
		LastHang:  stats.Int("last_hang"),
	}
}

func (o *Output) raiseToPlot(h *History) {
	const timeColumn, cyclesColumn, execsColumn, columns = 0, 1, 11, 13
	text, _ := os.ReadFile(o.Path(plotFile))
	var last []string
	for line := range strings.Lines(string(text)) {
		// A row that was cut short lacks columns, or has run into the next run's first.
		row := strings.Split(line, ",")
		if len(row) >= columns && strings.Count(line, "%") == 1 && strings.HasSuffix(row[6], "%") {
			last = row
		}
	}
	if last != nil {
		h.RunTime = max(h.RunTime, time.Duration(count(last[timeColumn]))*time.Second)
		h.Cycles = max(h.Cycles, int(count(last[cyclesColumn])))
		h.Execs = max(h.Execs, count(last[execsColumn]))
	}
}

func (o *Output) raiseToQueue(h *History) {
	files, _ := o.List(Queue) // OpenOutput has listed it
	found, imported := 0, 0
	for _, file := range files {
		name := ParseName(file.Name)
		h.RunTime = max(h.RunTime, name.Time)
		h.Execs = max(h.Execs, name.Execs)
		if name.Peer != "" {
			imported++
		} else if name.Operation != "" {
			found++
		}
	}
	h.Found = max(h.Found, found)
	h.Imported = max(h.Imported, imported)
}

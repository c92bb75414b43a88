package outdir

import (
	"os"
	"strconv"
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
func (d *Dir) History() History {
	h := d.readStats()
	d.raiseToPlot(&h)
	d.raiseToQueue(&h)
	return h
}

// numbers returns the values of fields of the form "key:123". Any other counts as 0.
func numbers(fields []string) map[string]int64 {
	values := map[string]int64{}
	for _, field := range fields {
		key, value, _ := strings.Cut(field, ":")
		values[strings.TrimSpace(key)] = number(value)
	}
	return values
}

func number(text string) int64 {
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return 0
	}
	return max(n, 0)
}

func (d *Dir) readStats() History {
	text, _ := os.ReadFile(d.Path(statsFile))
	values := numbers(strings.Split(string(text), "\n"))
	return History{
		RunTime:   time.Duration(values["run_time"]) * time.Second,
		Timeout:   time.Duration(values["exec_timeout"]) * time.Millisecond,
		Execs:     values["execs_done"],
		Cycles:    int(values["cycles_done"]),
		Found:     int(values["corpus_found"]),
		Imported:  int(values["corpus_imported"]),
		LastFind:  values["last_find"],
		LastCrash: values["last_crash"],
		LastHang:  values["last_hang"],
	}
}

func (d *Dir) raiseToPlot(h *History) {
	const timeColumn, cyclesColumn, execsColumn, columns = 0, 1, 11, 13
	text, _ := os.ReadFile(d.Path(plotFile))
	var last []string
	for line := range strings.Lines(string(text)) {
		// A row that was cut short lacks columns, or has run into the next run's first.
		if row := strings.Split(line, ","); len(row) >= columns && strings.Count(line, "%") == 1 && strings.HasSuffix(row[6], "%") {
			last = row
		}
	}
	if last != nil {
		h.RunTime = max(h.RunTime, time.Duration(number(last[timeColumn]))*time.Second)
		h.Cycles = max(h.Cycles, int(number(last[cyclesColumn])))
		h.Execs = max(h.Execs, number(last[execsColumn]))
	}
}

func (d *Dir) raiseToQueue(h *History) {
	files, _ := d.List(Queue) // Open has listed it
	found, imported := 0, 0
	for _, file := range files {
		name, _, _ := strings.Cut(file.Name, ",orig:")
		values := numbers(strings.Split(name, ","))
		h.RunTime = max(h.RunTime, time.Duration(values["time"])*time.Millisecond)
		h.Execs = max(h.Execs, values["execs"])
		if strings.Contains(name, ",sync:") {
			imported++
		} else if strings.Contains(name, ",op:") {
			found++
		}
	}
	h.Found = max(h.Found, found)
	h.Imported = max(h.Imported, imported)
}

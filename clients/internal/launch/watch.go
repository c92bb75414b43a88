package launch

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	refreshPause = time.Second
	// attachPatience is how long a fuzzer may be unknown to the daemon before that is a fault.
	attachPatience = 30 * time.Second
	// Without a terminal, the pause between lines doubles from the first of these to the second.
	firstLinePause, longestLinePause = 4 * time.Second, 5 * time.Minute
)

// A watcher tells the user how the campaign fares, and the daemon how many bugs it has.
type watcher struct {
	*campaign
	socket  string
	notices *sidecar.Notices
	began   time.Time
	last    view
	// attached has every process of ours that the daemon has known.
	attached []int
}

func (w *watcher) watch(ctx context.Context) {
	nextLine := w.began.Add(firstLinePause)
	for sleep(ctx, refreshPause) {
		bugsBefore := w.last.bugs
		document, _, err := status.Query(ctx, w.socket)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			for _, notice := range w.notices.Next(document) {
				w.console.say(notice)
			}
		}
		w.look(document, time.Now())
		w.journal.update(func(s *status.Summary) {
			s.FuzzedSeconds = w.last.elapsed.Seconds()
			s.Execs = max(s.Execs, w.last.total.Execs)
			s.Edges = w.last.edges
			s.LastEdge = w.last.total.LastEdge
			s.Bugs = w.last.bugs
			s.Unchecked.Crashes = w.last.unsorted
		})
		if err == nil {
			w.reportBugs(ctx, document)
		}
		if w.console.isTerminal() {
			w.console.show(w.last.lines(w.console.size() - 1)...) // the cursor takes the last row
		} else if w.last.now.After(nextLine) || w.last.bugs != bugsBefore {
			fmt.Fprintln(w.console.out, w.last.line())
			nextLine = w.last.now.Add(min(max(w.last.elapsed, firstLinePause), longestLinePause))
		}
	}
}

// look brings the view up to date. The document is nil if the daemon did not answer.
func (w *watcher) look(document *status.Document, now time.Time) {
	v := view{
		now:      now,
		program:  safetext.Terminal(filepath.Base(w.builds.plain.program())),
		elapsed:  now.Sub(w.began),
		limit:    w.Time,
		answered: document != nil,
		edges:    w.last.edges,
		total:    status.Activity{LastEdge: w.last.total.LastEdge},
		bugs:     w.hunt.bugs(),
		unsorted: int(w.hunt.waiting.Load()),
	}
	ours := w.ourFuzzers(document)
	for _, s := range w.supervisors {
		group := int(s.group.Load())
		f := fuzzerView{name: s.role().name, restarts: int(s.restarts.Load())}
		known, attached := ours[group]
		switch {
		case s.finished.Load():
			f.absence = finished
		case group == 0:
			f.absence = restarting
		case attached:
			f.Fuzzer = known.Fuzzer
			f.LastEdge = known.build.LastEdge
			v.total.Add(f.Activity)
			if s.role().build == w.fuzzers[0].build {
				v.edges = known.build.Edges
			}
		case document == nil || now.Sub(*s.born.Load()) > attachPatience:
			f.absence = notAttached
		default:
			f.absence = starting
		}
		v.fuzzers = append(v.fuzzers, f)
	}
	w.last = v
}

type attachedFuzzer struct {
	status.Fuzzer
	build *status.Campaign
}

// ourFuzzers returns the daemon's fuzzers by their process groups, as supervisors know them.
func (w *watcher) ourFuzzers(document *status.Document) map[int]attachedFuzzer {
	ours := map[int]attachedFuzzer{}
	if document == nil {
		return ours
	}
	for i := range document.Campaigns {
		for _, f := range document.Campaigns[i].Fuzzers {
			group, err := unix.Getpgid(f.PID)
			if err != nil || !slices.ContainsFunc(w.supervisors, func(s *supervisor) bool { return int(s.group.Load()) == group }) {
				continue
			}
			ours[group] = attachedFuzzer{f, &document.Campaigns[i]}
			if !slices.Contains(w.attached, f.PID) {
				w.attached = append(w.attached, f.PID)
			}
		}
	}
	return ours
}

// reportBugs goes by what the daemon has, so that one that was restarted is told again.
func (w *watcher) reportBugs(ctx context.Context, document *status.Document) {
	for _, f := range w.ourFuzzers(document) {
		if group := document.GroupOf(f.build.Build); group != nil && (group.Bugs == nil || *group.Bugs != w.last.bugs) {
			// If it fails, the next look tries again.
			_ = status.ReportBugs(ctx, w.socket, w.getenv("DSSSCHED_GROUP"), resolve(w.Output), w.last.bugs)
			return
		}
	}
}

package launch

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	refreshPause = time.Second
	// These are the longest that summary.json and the report lag behind. A change in the bugs is saved at once.
	summaryPause, reportPause = 3 * time.Second, 30 * time.Second
	// attachPatience is how long a fuzzer may be unknown to the daemon before that is a fault.
	attachPatience = 30 * time.Second
	// Without a terminal, the pause between lines doubles from the first of these to the second.
	firstLinePause, longestLinePause = 4 * time.Second, 5 * time.Minute
)

// A monitor tells how the campaign fares: the user, summary.json, the report's folder and the daemon.
type monitor struct {
	campaign *campaign
	notices  *sidecar.Notices
	began    time.Time
	// fuzzingBegan returns when it was first called, which is when a fuzzer got past its dry run.
	fuzzingBegan func() time.Time

	last      view
	nextLine  time.Time
	savedAt   time.Time
	savedBugs status.Bugs
	// execs has the count of every process of ours that the daemon has known, by its id.
	execs map[int]uint64
}

func newMonitor(c *campaign) *monitor {
	now := time.Now()
	return &monitor{
		campaign: c, notices: c.keeper.Notices(), began: now, fuzzingBegan: sync.OnceValue(time.Now),
		nextLine: now.Add(firstLinePause), execs: map[int]uint64{},
	}
}

func (m *monitor) watch(ctx context.Context) {
	c := m.campaign
	for m.saveReport(); sleep(ctx, refreshPause); m.saveReport() {
		document, _, err := status.Query(ctx, c.keeper.Socket())
		if ctx.Err() != nil {
			return
		}
		bugsBefore := m.last.bugs
		m.look(document, time.Now())
		if m.last.bugs != bugsBefore || m.last.now.Sub(c.journal.current().Updated) >= summaryPause {
			m.record(m.last.now)
		}
		if err == nil {
			for _, notice := range m.notices.Next(document) {
				c.console.say(notice)
			}
			m.tellDaemon(ctx, document)
		}
		if c.console.isTerminal() {
			c.console.show(m.last.lines(c.console.size() - 1)...) // the cursor takes the last row
		} else if m.last.now.After(m.nextLine) || !sameBugs(m.last.bugs, bugsBefore) {
			fmt.Fprintln(c.console.out, m.last.line())
			m.nextLine = m.last.now.Add(min(max(m.last.elapsed, firstLinePause), longestLinePause))
		}
	}
}

func sameBugs(a, b status.Bugs) bool { return a.Count == b.Count && a.New == b.New }

// look brings the view up to date. The document is nil if the daemon did not answer.
func (m *monitor) look(document *status.Document, now time.Time) {
	c := m.campaign
	v := view{
		now:      now,
		program:  safetext.Terminal(filepath.Base(c.plan.builds.plain.program())),
		elapsed:  now.Sub(m.began),
		limit:    c.plan.options.Time,
		answered: document != nil,
		edges:    m.last.edges,
		total:    status.Activity{LastEdge: m.last.total.LastEdge},
		bugs:     c.bugs(),
		coverage: c.survey.coverage(),
	}
	attached := byProcessGroup(document)
	for _, f := range c.fuzzers {
		state := f.current()
		row := fuzzerView{name: f.instance.name, restarts: state.restarts}
		switch known, isAttached := attached[state.group]; {
		case state.finished:
			row.absence = finished
		case state.group == 0:
			row.absence = restarting
		case isAttached:
			row.Fuzzer = known.fuzzer
			row.LastEdge = known.build.LastEdge
			v.total.Add(row.Activity)
			m.execs[row.PID] = max(m.execs[row.PID], row.Execs)
			if f.instance.build == c.fuzzers[0].instance.build {
				v.edges = known.build.Edges
			}
		case document == nil || now.Sub(state.started) > attachPatience:
			row.absence = notAttached
		default:
			row.absence = starting
		}
		v.fuzzers = append(v.fuzzers, row)
	}
	m.last = v
}

type attachedFuzzer struct {
	fuzzer status.Fuzzer
	build  *status.Campaign
}

// byProcessGroup returns the daemon's fuzzers as we know ours: a guardian stands between.
func byProcessGroup(document *status.Document) map[int]attachedFuzzer {
	attached := map[int]attachedFuzzer{}
	if document == nil {
		return attached
	}
	for i := range document.Campaigns {
		for _, f := range document.Campaigns[i].Fuzzers {
			if group, err := unix.Getpgid(f.PID); err == nil {
				attached[group] = attachedFuzzer{f, &document.Campaigns[i]}
			}
		}
	}
	return attached
}

// record writes the figures into the summary, for fuzzers that have run until the given moment.
func (m *monitor) record(until time.Time) {
	c := m.campaign
	// The daemon may have missed a fuzzer, and a killed fuzzer has not saved its count.
	var byDaemon, byFuzzers uint64
	for _, execs := range m.execs {
		byDaemon += execs
	}
	for _, f := range c.fuzzers {
		byFuzzers += f.current().execs
	}
	hasFuzzed := c.anyPastDryRun()
	c.journal.update(func(s *status.Summary) {
		s.FuzzedSeconds, s.FuzzedUntil = until.Sub(m.began).Seconds(), until
		s.Execs = max(byDaemon, byFuzzers)
		s.Edges, s.LastEdge = m.last.edges, m.last.total.LastEdge
		s.Climbing = hasFuzzed && isClimbing(m.fuzzingBegan(), s.LastEdge, until)
		c.countBugs(s)
	})
}

// isClimbing reports whether a new edge came in the last quarter of the fuzzing, or in its last few seconds.
func isClimbing(began, lastEdge, now time.Time) bool {
	const moment = 3 * time.Second
	return lastEdge.After(began) && now.Sub(lastEdge) < max(now.Sub(began)/4, moment)
}

// end records the last figures, once the fuzzers and watch have ended.
func (m *monitor) end(ctx context.Context, stopped time.Time) {
	c := m.campaign
	if document, _, err := status.Query(ctx, c.keeper.Socket()); err == nil {
		for _, known := range document.Campaigns {
			if known.Build == c.buildID(c.fuzzers[0].instance.build) {
				m.last.edges = known.Edges
				m.last.total.Add(status.Activity{LastEdge: known.LastEdge})
			}
		}
	}
	m.record(stopped)
}

func (m *monitor) saveReport() {
	c := m.campaign
	if !c.recalled.Load() || sameBugs(m.last.bugs, m.savedBugs) && time.Since(m.savedAt) < reportPause {
		return
	}
	m.savedAt, m.savedBugs = time.Now(), m.last.bugs
	if err := c.save(c.findings.session.Snapshot()); err != nil {
		c.console.sayOnce(fmt.Sprint("warning: the report is out of date: ", err))
	}
}

// tellDaemon goes by what the daemon has, so that one that was restarted is told again.
func (m *monitor) tellDaemon(ctx context.Context, document *status.Document) {
	c := m.campaign
	isOutdated := func(g status.Group) bool { return g.Clients > 0 && (g.Bugs == nil || *g.Bugs != m.last.bugs) }
	if slices.ContainsFunc(document.Groups, isOutdated) {
		c.tellDaemon(ctx, m.last.bugs)
	}
}

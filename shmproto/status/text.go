package status

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Screen is what a terminal can show. Its zero value is plain text of any length.
type Screen struct {
	Rows   int // the most lines, or 0 for no limit
	Colour bool
}

// Text returns the whole status as plain text, as of now.
func (d *Document) Text(now time.Time) string { return d.TextFor(Screen{}, now) }

// TextFor returns the status in Width columns. Where the screen is too low for it, the
// fuzzers' tables give way first, and faults last.
func (d *Document) TextFor(screen Screen, now time.Time) string {
	write := func(tableRows int, terse bool) []string {
		s := sheet{now: now, colour: screen.Colour, tableRows: tableRows, terse: terse}
		s.document(d)
		return s.lines
	}
	lines := write(math.MaxInt, false)
	tooLong := func() bool { return screen.Rows > 0 && len(lines) > screen.Rows }
	for _, terse := range []bool{false, true} {
		for tableRows := screen.Rows; tableRows >= 0 && tooLong(); tableRows-- {
			lines = write(tableRows, terse)
		}
	}
	if tooLong() {
		lines = append(lines[:screen.Rows-1], "More follows; `dsssched status` prints it all.")
	}
	return strings.Join(lines, "\n") + "\n"
}

// sheet is a status being written.
type sheet struct {
	now       time.Time
	colour    bool
	tableRows int  // the most fuzzers to list for one build
	terse     bool // leave out settings, and the figures of builds whose group has totals
	indent    string
	lines     []string
}

var colours = map[Tone]string{Bad: "\x1b[1;31m", Warn: "\x1b[1;33m"}

func (s *sheet) write(tone Tone, label, text string) {
	for _, line := range Wrap(s.indent+label, safetext.Message(text)) {
		if s.colour && colours[tone] != "" {
			line = colours[tone] + line + "\x1b[m"
		}
		s.lines = append(s.lines, line)
	}
}

func (s *sheet) blank() { s.lines = append(s.lines, "") }

func (s *sheet) sentence(format string, values ...any) {
	s.write(Quiet, "", fmt.Sprintf(format, values...))
}

func (s *sheet) fact(name, format string, values ...any) {
	s.write(Quiet, fmt.Sprintf("  %-8s", name), fmt.Sprintf(format, values...))
}

// heading shortens the name, so that the verdict stays on its line.
func (s *sheet) heading(before, name, after string, verdict Verdict) {
	const leastRoom = 12
	after += ": " + verdict.Text
	room := max(Width-len(s.indent+before+after), leastRoom)
	s.blank()
	s.write(verdict.Tone, "", before+Fit(name, room)+after)
}

func (s *sheet) document(d *Document) {
	s.daemon(d)
	for _, warning := range d.Warnings {
		s.write(Warn, "WARNING: ", string(warning))
	}
	if len(d.Campaigns) == 0 {
		s.blank()
		s.sentence("No fuzzer has attached yet. Start one with")
		s.write(Quiet, "  ", fmt.Sprintf("dsssched run --socket %s -- afl-fuzz ...", shown(d.Socket)))
		return
	}
	unlisted := len(d.Campaigns)
	written := map[*Group]bool{}
	for _, c := range worthShowing(d.Campaigns) {
		group := d.GroupOf(c.Build)
		switch {
		case group == nil || len(group.Builds) == 1:
			s.loneBuild(&c, group)
			unlisted--
		case !written[group]:
			written[group] = true
			unlisted -= s.group(group, d.BuildsOf(group))
		}
	}
	if unlisted > 0 {
		s.blank()
		s.sentence("Campaigns without a fuzzer: %d more; `dsssched campaigns` lists them.", unlisted)
	}
}

func (s *sheet) daemon(d *Document) {
	if d.PID == 0 && d.State != "" {
		s.sentence("No daemon is running. This is the state in %s.", shown(d.State))
		return
	}
	up := s.now.Sub(d.Started)
	s.sentence("dsssched %s, pid %d, up %s: policy %s, bits %s, kernel %s",
		d.Version, d.PID, Brief(up), d.Policy, d.Bits, d.Kernel)
	if s.terse {
		return
	}
	s.fact("cost", "%.2f s of CPU (%s of a core), %s of memory",
		d.CPUSeconds, Percent(d.CPUSeconds, up.Seconds()), humanize.IBytes(uint64(d.MemoryBytes)))
	s.fact("socket", "%s", shown(d.Socket))
	if d.State != "" {
		s.fact("state", "%s", shown(d.State))
	}
	if d.Page != "" {
		s.fact("page", "%s", d.Page)
	}
	if d.Cluster != nil {
		s.cluster(d.Cluster)
	}
}

// worthShowing returns the campaigns that have a fuzzer, or else the one that had one last.
func worthShowing(campaigns []Campaign) []Campaign {
	busy := slices.DeleteFunc(slices.Clone(campaigns), func(c Campaign) bool { return c.Clients == 0 })
	if len(busy) > 0 {
		return busy
	}
	return []Campaign{slices.MaxFunc(campaigns,
		func(a, b Campaign) int { return a.LastAttached.Compare(b.LastAttached) })}
}

// GroupOf returns the group that a build belongs to, or nil.
func (d *Document) GroupOf(build string) *Group {
	for i := range d.Groups {
		if slices.Contains(d.Groups[i].Builds, build) {
			return &d.Groups[i]
		}
	}
	return nil
}

// BuildsOf returns the campaigns of a group, oldest first.
func (d *Document) BuildsOf(g *Group) []Campaign {
	return slices.DeleteFunc(slices.Clone(d.Campaigns),
		func(c Campaign) bool { return !slices.Contains(g.Builds, c.Build) })
}

// group writes a group's totals and its builds, and returns how many of those it named.
func (s *sheet) group(g *Group, builds []Campaign) int {
	const mostIdle = 3 // a nightly job leaves a build behind each day
	s.heading("group ", shown(g.Name), " ("+counted(len(builds), "build")+")", Judge(builds...))
	s.activity(g.Activity)
	s.bugs(g)
	s.fact("inputs", "%d; last new edge %s", g.Inputs, Ago(g.LastEdge, s.now))

	s.indent = "  "
	defer func() { s.indent = "" }()
	detailed := worthShowing(builds)
	for _, c := range detailed {
		s.buildHeading(&c)
		if !s.terse {
			s.figures(&c)
		}
		s.fuzzers(c.Fuzzers)
	}
	idle := slices.DeleteFunc(builds, func(c Campaign) bool {
		return slices.ContainsFunc(detailed, func(other Campaign) bool { return other.Build == c.Build })
	})
	idle = idle[max(len(idle)-mostIdle, 0):]
	if len(idle) > 0 {
		s.blank()
	}
	for _, c := range idle {
		s.sentence("%s (build %.12s): idle; %s, %s", Fit(c.Program(), Width/4), c.Build,
			counted(c.Seeds, "seed"), counted(c.Edges, "edge"))
	}
	return len(detailed) + len(idle)
}

// loneBuild writes a campaign whose group, if it has one, has the same totals.
func (s *sheet) loneBuild(c *Campaign, g *Group) {
	s.buildHeading(c)
	s.figures(c)
	if g != nil {
		s.bugs(g)
		s.fact("group", "%s", shown(g.Name))
	}
	s.fuzzers(c.Fuzzers)
}

func (s *sheet) buildHeading(c *Campaign) {
	s.heading("", c.Program(), fmt.Sprintf(" (build %.12s)", c.Build), Judge(*c))
	for _, alert := range c.Alerts() {
		s.write(alert.Tone, alert.Label+": ", alert.Text)
	}
}

func (s *sheet) bugs(g *Group) {
	if g.Bugs != nil {
		s.fact("bugs", "%s", g.Bugs)
	}
}

func (s *sheet) activity(a Activity) {
	s.fact("steered", "%s", a.Headline())
	s.fact("speed", "%s executions a second, %s in all; %s",
		Compact(a.ExecsPerSecond), Compact(float64(a.Execs)), counted(a.Imports, "import"))
	s.fact("found", "%s", a.CrashesAndHangs(s.now))
	if a.CutShort > 0 {
		s.fact("stages", "%d cut short by a round's limit, and not resumed", a.CutShort)
	}
}

func (s *sheet) figures(c *Campaign) {
	s.activity(c.Activity)
	s.fact("edges", "%d; last new edge %s", c.Edges, Ago(c.LastEdge, s.now))
	s.fact("seeds", "%d, %d never picked; last find %s", c.Seeds, c.NeverPicked, Ago(c.LastFind, s.now))
	outcome := "none has ended"
	if share := FuzzedShare(c.Tally, c.Fuzzers...); share != noShare {
		outcome = share + " really fuzzed"
	}
	s.fact("picks", "%d, %s; %s; cycle %d", c.Picks, outcome, counted(c.Fallbacks, "fallback"), c.Cycle)
	s.fact("length", "%.0f bytes for the mean pick, %.0f for the mean seed", c.MeanPickedLength, c.MeanLength)
	var explored, fuzzing float64
	for _, f := range c.Fuzzers {
		explored, fuzzing = explored+f.ExploredSeconds, fuzzing+f.FuzzingSeconds
	}
	if explored > 0 {
		s.fact("stalls", "explorers have had %s of the time", Percent(min(explored, fuzzing), fuzzing))
	}
	if p := c.Preferred; p != nil {
		s.fact("change", "%d of its %s reached, by %s", p.Reached, counted(p.Edges, "edge"), counted(p.Seeds, "seed"))
	}
	if c.Follows != "" {
		s.fact("rebuild", "of build %.12s; %s kept their history", c.Follows, counted(c.Inherited, "seed"))
	}
}

func (s *sheet) fuzzers(fuzzers []Fuzzer) {
	if len(fuzzers) == 0 || s.tableRows == 0 {
		return
	}
	listed := fuzzers
	if len(fuzzers) > s.tableRows {
		// Only a fuzzer with no fault has an empty text, so those go last.
		faultyFirst := func(a, b Fuzzer) int { return cmp.Compare(b.Fault, a.Fault) }
		listed = slices.SortedStableFunc(slices.Values(fuzzers), faultyFirst)[:s.tableRows]
	}
	rows := [][]string{{"FUZZER", "PID", "STEERED", "EXECS/S", "SEEDS", "PICKS", "IMPORTS", "CRASHES", "NEW EDGE"}}
	for _, f := range listed {
		rows = append(rows, []string{
			shown(f.Name), strconv.Itoa(f.PID), f.Steering(), Compact(f.ExecsPerSecond), Compact(float64(f.Seeds)),
			Compact(float64(f.Picks)), Compact(float64(f.Imports)), Compact(float64(f.Crashes)), Ago(f.LastEdge, s.now),
		})
	}
	s.blank()
	s.lines = append(s.lines, Table(s.indent+"  ", rows)...)
	if more := len(fuzzers) - len(listed); more > 0 {
		s.write(Quiet, "  ", fmt.Sprintf("and %d more", more))
	}
}

package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/policy"
)

// A Minimization says which seeds to keep of a source, and where.
type Minimization struct {
	Bits policy.Bits
	Keep int // the number of seeds, or 0 for as few as keep all the coverage
	// Force goes on when all traces are equal, which nearly always means a wrong command line.
	Force bool
	// Slow, unless it is 0, is the time past which an input is kept whatever it covers. It stands in
	// for no other, since a fuzzer may skip it.
	Slow time.Duration

	Output   string // "" to change the first input folder in place
	Naming   Naming
	CrashDir string // where to copy the inputs that crash, if anywhere
}

// A minimizer is one run of Minimize.
type minimizer struct {
	Minimization
	source  Source
	listed  []entry // with no traces
	entries []entry // those of listed that are inputs
	report  strings.Builder
}

// Minimize keeps a few of the source's inputs, and writes a summary to out.
func Minimize(ctx context.Context, source Source, options Minimization, out io.Writer) error {
	m := minimizer{Minimization: options, source: source}
	if err := m.checkFolders(); err != nil { // before the wait for the traces
		return err
	}
	c, err := m.load(ctx)
	if err != nil {
		return err
	}
	all := c.files()
	switch {
	case edgesOf(all).size == 0:
		return errors.New("every trace is empty, so there is no coverage to keep; " +
			"check that the target is instrumented")
	case equalTraces(all) && !m.Force:
		return fmt.Errorf("all %d traces are equal, so only one input would be kept: %s; "+
			"if it goes by the file's name, pass -f or --extension; if the inputs are really alike, pass --force",
			len(all), equalTracesCause)
	}
	kept, distance, err := m.choose(ctx, c)
	if err != nil {
		return err
	}
	m.summarise(all, kept)
	if distance != "" {
		m.say("distance", "%s", distance)
	}
	if err := m.write(ctx, kept); err != nil {
		return err
	}
	_, err = io.WriteString(out, m.report.String())
	return err
}

func (m *minimizer) checkFolders() error {
	if m.CrashDir != "" {
		if filepath.Clean(m.CrashDir) == filepath.Clean(m.Output) {
			return errors.New("--crash-dir and --output are the same folder; the crashes need one of their own")
		}
		if err := checkOutput("--crash-dir", m.CrashDir); err != nil {
			return err
		}
	}
	if m.Output == "" {
		return CheckInPlace(m.source.Inputs[0])
	}
	err := checkOutput("--output", m.Output)
	if err != nil && resolve(m.Output) == resolve(m.source.Inputs[0]) {
		return fmt.Errorf("%w, or replace --output by --in-place", err)
	}
	return err
}

func (m *minimizer) load(ctx context.Context) (c *Corpus, err error) {
	s := &m.source
	if m.listed, err = s.list(); err != nil {
		return nil, err
	}
	m.entries = slices.Clone(m.listed)
	how := toLeaveOut
	if m.Output == "" {
		how = toRemove
		isSpared := sparing(s.Inputs[0], namedFiles(s.Build))
		m.entries = slices.DeleteFunc(m.entries, func(e entry) bool {
			spared := e.origin == 0 && isSpared(e.Path)
			if spared {
				s.notef("%s is taken for no input; left in place", show(e.name))
			}
			return spared
		})
	}
	if len(m.entries) == 0 {
		return nil, fmt.Errorf("--inputs %s holds no input files", s.inputNames())
	}
	if err := s.trace(ctx, m.entries, how, m.Slow); err != nil {
		return nil, err
	}
	return s.gather(m.entries, m.isKeptUntraced)
}

// isKeptUntraced holds for a file that is too long to run, but not too long to copy.
func (m *minimizer) isKeptUntraced(e *entry) bool {
	return m.Keep == 0 && e.Err != nil && e.Length > forkserver.MaxInput
}

// choose returns the files to keep and, if their number is given, how far the others are from them.
func (m *minimizer) choose(ctx context.Context, c *Corpus) (kept []File, distance string, err error) {
	if m.Keep == 0 {
		return m.cover(c), "", nil
	}
	distances, err := c.Compare(ctx, m.Bits)
	if err != nil {
		return nil, "", err
	}
	problem := coverProblem(m.Bits, c.files())
	chosen, farthest, radius := problem.Spread(distances, problem.Budget(m.Keep), m.Keep)
	slices.Sort(chosen)
	distance = "0: no seed is dropped"
	if farthest >= 0 {
		distance = fmt.Sprintf("%d at most from a dropped seed to the nearest kept one (%s)", radius,
			show(c.Seeds[farthest].Name))
	}
	return distinct(pick(c.files(), chosen)), distance, nil
}

// cover returns a few sound files with the coverage of all those, and then every doubtful one.
func (m *minimizer) cover(c *Corpus) []File {
	var sound, doubtful []File
	for _, seed := range c.Seeds {
		switch {
		case seed.isSlower(m.Slow) && seed.Outcome == forkserver.Finished:
			m.source.notef("%s takes %.1f s; kept whatever it covers, unless you pass --timeout", show(seed.Name),
				seed.Time.Seconds())
			doubtful = append(doubtful, seed.File)
		case seed.erratic:
			doubtful = append(doubtful, seed.File)
		default:
			sound = append(sound, seed.File)
		}
	}
	for _, e := range filter(m.entries, m.isKeptUntraced) {
		m.source.notef("%s %s; kept untraced", show(e.name), e.fault)
		doubtful = append(doubtful, e.File)
	}
	return distinct(append(pick(sound, minimal(coverProblem(m.Bits, sound))), doubtful...))
}

func (m *minimizer) summarise(all, kept []File) {
	size := func(files []File) string {
		var total uint64
		for i := range files {
			total += uint64(files[i].Length)
		}
		return humanize.IBytes(total)
	}
	seeds := filter(kept, func(f *File) bool { return f.Err == nil })
	m.say("kept", "%s of %s, %s of %s, in %s", humanize.Comma(int64(len(seeds))), Counted(len(all), "seed"),
		size(seeds), size(all), show(cmp.Or(m.Output, m.source.Inputs[0])))

	unit := "(edge, class) pair"
	if m.Bits == policy.Edges {
		unit = "edge"
	}
	keeps := digestsOf(kept)
	covered, total := m.count(filter(all, func(f *File) bool { return keeps[f.Digest] })), m.count(all)
	coverage := fmt.Sprintf("%s of %s", humanize.Comma(int64(covered)), Counted(total, unit))
	leftOut := filter(m.entries, func(e *entry) bool { return e.fault != "" && !m.isKeptUntraced(e) })
	unknown := slices.ContainsFunc(leftOut, func(e entry) bool { return e.fault != doesNotCrash })
	unstable := unstableEdges(all)
	// There is no share of a whole that is not known.
	if !unknown && len(unstable) == 0 {
		coverage += fmt.Sprintf(" (%.1f%%)", math.Floor(1000*float64(covered)/float64(total))/10) // 100.0 means all
	}
	m.say("coverage", "%s", coverage)
	if len(unstable) > 0 {
		m.say("unstable", "%s; above, an input counts only for what all its runs did", Counted(len(unstable), "edge"))
	}
	if untraced := len(kept) - len(seeds); untraced > 0 {
		m.say("also kept", "%s, too long to run", Counted(untraced, "file"))
	}
	if len(leftOut) > 0 {
		m.say("left out", "%s, whose coverage is not counted above", Counted(len(leftOut), "file"))
	}
}

// count returns the number of edges, or of pairs, that some input reaches in all its runs.
func (m *minimizer) count(files []File) int {
	var seen set
	for i := range files {
		steady := files[i].Run
		steady.Sometimes = nil
		seen.add(steady.services(m.Bits, &set{}))
	}
	return seen.size
}

// write puts the kept files and the crashes where they belong.
func (m *minimizer) write(ctx context.Context, kept []File) error {
	if m.Output != "" {
		if err := checkOutput("--output", m.Output); err != nil {
			return err
		}
		if err := copyFiles(ctx, kept, m.Output, m.Naming, m.source.Note); err != nil {
			return err
		}
	} else {
		added, removed, err := m.changeInPlace(kept).apply(ctx)
		if err != nil {
			return err
		}
		m.say("in place", "%s removed, %s written", Counted(removed, "file"), humanize.Comma(int64(added)))
	}
	if m.CrashDir == "" {
		return nil
	}
	var crashes []File
	for _, e := range filter(m.entries, func(e *entry) bool { return e.Outcome == forkserver.Crashed }) {
		crashes = append(crashes, e.File)
	}
	crashes = distinct(crashes)
	m.say("crashes", "%s, in %s", Counted(len(crashes), "distinct file"), show(m.CrashDir))
	return copyFiles(ctx, crashes, m.CrashDir, m.Naming, m.source.Note)
}

// changeInPlace leaves one file of each kept content in the first folder. A file that is
// no seed, such as a crash, always stays, since nothing is known to stand in for it.
func (m *minimizer) changeInPlace(kept []File) *change {
	c := &change{folder: m.source.Inputs[0], naming: m.Naming, note: m.source.Note}
	for _, e := range filter(m.listed, func(e *entry) bool { return e.origin == 0 }) {
		c.listed = append(c.listed, e.Path)
	}
	wanted := digestsOf(kept)
	for _, e := range filter(m.entries, func(e *entry) bool { return e.origin == 0 }) {
		switch {
		case wanted[e.Digest] && (e.fault != "" || m.isWellNamed(&e.File)):
			c.rely = append(c.rely, e.File)
			delete(wanted, e.Digest)
		case e.fault == "":
			c.remove = append(c.remove, e.File)
		}
	}
	c.add = filter(kept, func(f *File) bool { return wanted[f.Digest] })
	return c
}

func (m *minimizer) isWellNamed(f *File) bool {
	if m.Naming == OwnNames {
		return true
	}
	input, err := f.Read()
	return err == nil && m.Naming.name(0, f.Path, input) == filepath.Base(f.Path)
}

// say adds a line to the summary.
func (m *minimizer) say(label, format string, args ...any) {
	fmt.Fprintf(&m.report, "%-10s%s\n", label, fmt.Sprintf(format, args...))
}

package corpus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/clients/internal/setcover"
	"github.com/dsssched/dsssched/daemon/policy"
)

// A Minimization says which seeds to keep of a source, and where.
type Minimization struct {
	Bits policy.Bits
	Keep int // the number of seeds, or 0 for as few as keep all the coverage
	// Force goes on when all traces are equal, which nearly always means a wrong command line.
	Force bool

	Output   string // "" to change the first input folder in place
	Naming   Naming
	CrashDir string // where to copy the inputs that crash, if anywhere
}

// Minimize keeps a few of the source's inputs, and writes a summary to out.
func Minimize(ctx context.Context, source Source, m Minimization, out io.Writer) error {
	if err := m.checkFolders(source); err != nil { // before the wait for the traces
		return err
	}
	source.quietIfEqual = !m.Force
	c, err := Load(ctx, source)
	if err != nil {
		return err
	}
	problem := c.problem(c.all(), func(seed *Seed) []uint32 { return m.Bits.Positions(seed.Trace) })
	switch {
	case problem.Bits() == 0:
		return errors.New("every trace is empty, so there is no coverage to keep; check that the target is instrumented")
	case c.AllEqual() && !m.Force:
		return fmt.Errorf("all %d traces are equal, so only one input would be kept: %s; "+
			"if it goes by the file's name, pass -f or --extension; if the inputs are really alike, pass --force", len(c.Seeds), equalTracesCause)
	}
	kept, distance, err := m.choose(ctx, c, problem)
	if err != nil {
		return err
	}
	slices.Sort(kept)
	report := m.summarise(c, problem, kept)
	if distance != "" {
		report.add("distance", "%s", distance)
	}
	if err := m.write(ctx, c, kept, source.Note, report); err != nil {
		return err
	}
	_, err = io.WriteString(out, report.String())
	return err
}

func (m *Minimization) checkFolders(source Source) error {
	if m.CrashDir != "" {
		if filepath.Clean(m.CrashDir) == filepath.Clean(m.Output) {
			return errors.New("--crash-dir and --output are the same folder; the crashes need one of their own")
		}
		if err := checkOutput("--crash-dir", m.CrashDir); err != nil {
			return err
		}
	}
	if m.Output == "" {
		return CheckInPlace(source.Inputs[0])
	}
	err := checkOutput("--output", m.Output)
	if err != nil && resolve(m.Output) == resolve(source.Inputs[0]) {
		return fmt.Errorf("%w, or replace --output by --in-place", err)
	}
	return err
}

// choose returns the seeds to keep and, if their number is given, how far the others are from them.
func (m *Minimization) choose(ctx context.Context, c *Corpus, problem *setcover.Problem) (kept []int, distance string, err error) {
	if m.Keep == 0 {
		return problem.Minimal(), "", nil
	}
	distances, err := c.Compare(ctx, m.Bits)
	if err != nil {
		return nil, "", err
	}
	kept, farthest, radius := problem.Spread(distances, problem.Budget(m.Keep), m.Keep)
	if farthest < 0 {
		return kept, "0: no seed is dropped", nil
	}
	return kept, fmt.Sprintf("%d at most from a dropped seed to the nearest kept one (%s)", radius, show(c.Seeds[farthest].Name)), nil
}

// write puts the kept seeds and the crashes where they belong, and adds what it did to the report.
func (m *Minimization) write(ctx context.Context, c *Corpus, kept []int, note func(string), report *summary) error {
	if m.Output != "" {
		if err := c.copyTo(ctx, kept, m.Output, m.Naming, note); err != nil {
			return err
		}
	} else {
		done, err := c.update(ctx, change{keep: kept, naming: m.Naming, rename: m.Naming != OwnNames, prune: true}, note)
		if err != nil {
			return err
		}
		report.add("in place", "%s removed, %s written", Counted(done.removed, "file"), humanize.Comma(int64(done.added)))
	}
	if m.CrashDir == "" {
		return nil
	}
	copied, err := c.copyCrashes(ctx, m.CrashDir, m.Naming, note)
	report.add("crashes", "%s, in %s", Counted(copied, "distinct file"), show(m.CrashDir))
	return err
}

func (m *Minimization) summarise(c *Corpus, problem *setcover.Problem, kept []int) *summary {
	unit := "(edge, class) pair"
	if m.Bits == policy.Edges {
		unit = "edge"
	}
	folder := m.Output
	if folder == "" {
		folder = c.home
	}
	covered := problem.Covered(kept)
	percent := math.Floor(1000*float64(covered)/float64(problem.Bits())) / 10 // 100.0 means all

	report := &summary{}
	report.add("kept", "%s of %s, %s of %s, in %s", humanize.Comma(int64(len(kept))), Counted(len(c.Seeds), "seed"),
		humanize.IBytes(problem.Bytes(kept)), humanize.IBytes(problem.Bytes(c.all())), show(folder))
	report.add("coverage", "%s of %s (%.1f%%)", humanize.Comma(int64(covered)), Counted(problem.Bits(), unit), percent)
	if c.Unstable != (Instability{}) {
		report.add("unstable", "%v", c.Unstable)
	}
	if c.LeftOut > 0 {
		report.add("left out", "%s, whose coverage is not counted above", Counted(c.LeftOut, "file"))
	}
	return report
}

// A summary is lines that each begin with a label.
type summary struct{ strings.Builder }

func (s *summary) add(label, format string, args ...any) {
	fmt.Fprintf(s, "%-10s%s\n", label, fmt.Sprintf(format, args...))
}

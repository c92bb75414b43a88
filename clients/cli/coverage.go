package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/clients/internal/ossfuzz"
	"github.com/dsssched/dsssched/clients/internal/term"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

type coverageCommand struct {
	inputs, moved    []string
	lcov, html, diff string
	line             sourceLine
	asJSON           bool
	top              int
	options          coverage.Options
	settings         target.Settings
	cache            string // of a campaign's traces

	bar *term.Progress
}

func newCoverageCommand() *cobra.Command {
	c := &coverageCommand{options: coverage.Options{Timeout: corpus.DefaultTimeout}}
	cmd := &cobra.Command{
		Use:   "coverage --inputs DIR [flags] [-- TARGET [ARG...]]",
		Short: "Show which lines the inputs reach, and which branches block the rest",
		Long: `Show which lines the inputs reach, and which branches block the rest.

The target is any build with -g, such as the one that is being fuzzed. The output
folder of "dsssched fuzz" needs no target: its queues are run on the build that
was fuzzed.`,
		Example: `  dsssched coverage --inputs out
  dsssched coverage --inputs corpus --html coverage -- ./target @@
  dsssched coverage --inputs out --line parser.c:212`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := c.check(cmd, args); err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			return c.run(ctx, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&c.inputs, "inputs", "i", nil,
		"`DIR` of inputs, a fuzzer's output folder, or one file; may be repeated")
	flags.Var(&c.line, "line", "tell only the shortest input that reaches this line, or the branch that blocks it")
	flags.StringVar(&c.diff, "diff", "",
		"also tell which lines ran of those changed since git's `REVISION`, or in a patch file")
	flags.IntVar(&c.top, "top", 10, "list `N` functions and blockers; --json has all")
	flags.BoolVar(&c.asJSON, "json", false, "print JSON")
	flags.StringVar(&c.lcov, "lcov", "", "also write an LCOV tracefile to `FILE`")
	flags.StringVar(&c.html, "html", "", "also write the source with coloured lines to index.html in `DIR`")
	flags.StringArrayVar(&c.moved, "source-map", nil,
		"`OLD=NEW`: the source that was compiled in OLD is now in NEW; may be repeated")
	flags.BoolVar(&c.options.SystemHeaders, "system-headers", false,
		"count the libraries whose headers are in /usr/include")
	flags.VarP((*afl.Timeout)(&c.options.Timeout), "timeout", "t",
		"`MS` after which a run that reaches nothing new is ended, or none")
	flags.VarP((*Jobs)(&c.options.Jobs), "jobs", "j", "run `N` inputs at once (default: all, one for each core)")
	flags.StringVarP(&c.settings.InputFile, "file", "f", "",
		"write each input to `PATH`, for a target that wants it there; runs one job")
	flags.StringVar(&c.options.Extension, "extension", "", "end the name of the file that @@ stands for in `.EXT`")
	cmd.MarkFlagsMutuallyExclusive("line", "diff")
	cmd.MarkFlagsMutuallyExclusive("file", "extension")
	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("inputs"), cmd.MarkFlagDirname("html")))
	return cmd
}

// check reads the arguments, and refuses what would only fail after the runs.
func (c *coverageCommand) check(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return fmt.Errorf("unexpected argument %s; the target follows \"--\", and each folder needs its own --inputs",
			safetext.Terminal(args[0]))
	case len(c.inputs) == 0:
		return fmt.Errorf("--inputs is missing; usage: %s", cmd.UseLine())
	case c.top < 1:
		return errors.New("--top must be at least 1")
	}
	c.settings.Command, c.settings.Note = args, c.note
	c.bar = term.NewProgress("running")
	c.options.Progress = c.bar.Step
	c.options.Untraced = c.html == ""
	c.options.Extension = withDot(c.options.Extension)
	if cmd.Flags().Changed("top") && (c.asJSON || c.line.file != "") {
		c.note("--top is ignored with --json and with --line")
	}
	c.options.Moved = map[string]string{}
	for _, pair := range c.moved {
		old, now, _ := strings.Cut(pair, "=")
		if info, err := os.Stat(now); err != nil || !info.IsDir() {
			return fmt.Errorf("--source-map %s does not end in a folder; give OLD=NEW", safetext.Terminal(pair))
		}
		c.options.Moved[path.Clean(old)] = now
	}
	if _, err := os.Stat(filepath.Dir(c.lcov)); err != nil {
		return fmt.Errorf("--lcov cannot be written: %w", err)
	}
	return nil
}

func (c *coverageCommand) note(text string) {
	c.bar.Erase()
	fmt.Fprintln(os.Stderr, "dsssched:", safetext.Message(text))
}

func (c *coverageCommand) run(ctx context.Context, out io.Writer) error {
	project, err := findProject(c.inputs, c.settings.Command)
	if err != nil {
		return err
	}
	var change *diff.Change
	if c.diff != "" {
		if change, err = diff.Load(ctx, c.diff); err != nil {
			return err
		}
	}
	conclude := func(meter *coverage.Meter) error { return errors.Join(c.print(out, meter, change), c.export(meter)) }
	if project != nil {
		return c.measureProject(ctx, project, change, conclude)
	}
	return c.withMeter(ctx, change, conclude)
}

// withMeter measures the inputs, and lends the meter to use.
func (c *coverageCommand) withMeter(ctx context.Context, change *diff.Change, use func(*coverage.Meter) error) error {
	paths, err := c.listInputs()
	if err != nil {
		return err
	}
	if len(c.settings.Command) == 0 {
		if err := c.takeCampaignsBuild(paths); err != nil {
			return err
		}
	}
	build, err := target.Open(c.settings)
	if err != nil {
		return err
	}
	defer build.Close()
	c.options.Untraced = c.options.Untraced || !build.Instrumented()
	meter, err := coverage.Open(ctx, build, c.options)
	if err != nil {
		return err
	}
	defer meter.Close()
	if err := meter.Check(change); err != nil {
		return err
	}
	if err := c.measure(ctx, build, meter, paths); err != nil {
		return err
	}
	return use(meter)
}

func (c *coverageCommand) listInputs() (paths []string, err error) {
	skip := func(input afl.Input, reason string) { c.note(safetext.Terminal(input.Path) + " " + reason) }
	for _, name := range corpus.ExpandPatterns(c.inputs) {
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() {
			paths = append(paths, name)
			continue
		}
		inputs, err := afl.ListInputs(name, skip)
		if err != nil {
			return nil, err
		}
		for _, input := range inputs {
			paths = append(paths, input.Path)
		}
	}
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s holds no input", safetext.Terminal(c.inputs[0]))
	}
	return paths, nil
}

// takeCampaignsBuild finds the plain build of the first output folder among the inputs.
func (c *coverageCommand) takeCampaignsBuild(paths []string) error {
	for _, folder := range c.inputs {
		summary, err := status.ReadSummary(folder)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
			continue
		} else if err != nil {
			return err
		}
		plain := summary.Builds[0]
		if folder, err = filepath.Abs(folder); err != nil {
			return err
		}
		c.settings.Command, c.cache = plain.Command, corpus.CacheOf(folder)
		c.enter(summary.WorkingFolder(folder), paths)
		if c.settings.Env, err = ossfuzz.EnvironmentOf(folder, summary); err != nil || plain.Pinned == "" {
			return err
		}
		if id, err := binary.Digest(plain.Command[0]); err == nil && id != plain.ID {
			c.note("this is the build that was fuzzed; to measure the one that has replaced it, " +
				"end the command with -- " + safetext.Command(plain.Command...))
		}
		c.settings.Command[0] = filepath.Join(folder, plain.Pinned)
		return nil
	}
	return errors.New("the target is missing, and the inputs are no output folder of `dsssched fuzz`; " +
		"end the command with -- ./target @@")
}

// enter changes to the folder in which a campaign's relative paths start, if that is still there.
func (c *coverageCommand) enter(folder string, paths []string) {
	here, _ := os.Getwd()
	if here == folder || os.Chdir(folder) != nil {
		return
	}
	c.note("the campaign's build runs in " + safetext.Terminal(folder))
	absolute := func(path string) string {
		if path == "" || filepath.IsAbs(path) {
			return path
		}
		return filepath.Join(here, path)
	}
	for i := range paths {
		paths[i] = absolute(paths[i])
	}
	for old, now := range c.options.Moved {
		c.options.Moved[old] = absolute(now)
	}
	c.lcov = absolute(c.lcov)
	c.html = absolute(c.html)
	c.settings.InputFile = absolute(c.settings.InputFile)
}

// measure runs the inputs. Only --html needs their traces too, to list several inputs for each line.
func (c *coverageCommand) measure(ctx context.Context, b *target.Build, m *coverage.Meter, paths []string) error {
	defer c.bar.Erase()
	files := make([]corpus.File, len(paths))
	for i, path := range paths {
		files[i].Path = path
	}
	if !c.options.Untraced {
		var err error
		files, err = corpus.NewTracer(b, corpus.Options{
			Timeout: c.options.Timeout, Jobs: c.options.Jobs, Extension: c.options.Extension, Cache: c.cache,
			Progress: func(_, total int) { c.bar.Step(total) },
		}).Trace(ctx, paths)
		if err != nil {
			return err
		}
	}
	return cmp.Or(m.Add(ctx, files), context.Cause(ctx))
}

func (c *coverageCommand) print(out io.Writer, meter *coverage.Meter, change *diff.Change) error {
	var result any
	var text string
	var notes []string
	if c.line.file == "" {
		report := meter.Report(change)
		result, text, notes = report, report.Text(c.top), report.Notes
	} else {
		answer, err := meter.Line(c.line.file, c.line.number)
		if err != nil {
			return err
		}
		result, text, notes = answer, answer.Text(), answer.Notes
	}
	for _, note := range notes {
		defer c.note(note)
	}
	if c.asJSON {
		return safetext.WriteJSON(out, result)
	}
	_, err := io.WriteString(out, text)
	return err
}

func (c *coverageCommand) export(meter *coverage.Meter) error {
	if c.lcov != "" {
		var text bytes.Buffer
		if err := errors.Join(meter.WriteLCOV(&text), os.WriteFile(c.lcov, text.Bytes(), 0o666)); err != nil {
			return err
		}
	}
	if c.html == "" {
		return nil
	}
	var page bytes.Buffer
	if err := errors.Join(meter.View().WriteHTML(&page), os.MkdirAll(c.html, 0o777)); err != nil {
		return err
	}
	return renameio.WriteFile(filepath.Join(c.html, "index.html"), page.Bytes(), 0o666, renameio.WithTempDir(c.html))
}

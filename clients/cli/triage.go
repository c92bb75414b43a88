package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/ossfuzz"
	"github.com/dsssched/dsssched/clients/internal/term"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

type triageFlags struct {
	triage.Options
	env                      []string // from the options of the harness whose builds are opened
	inputs                   []string
	output, known, cmpLog    string
	queue, asJSON, failOnNew bool
	budget                   triage.Budget
	command                  []string
	memory                   afl.Megabytes
	skipFrames               []string
	timeoutGiven             bool
}

func newTriageCommand() *cobra.Command {
	var f triageFlags
	cmd := &cobra.Command{
		Use:   "triage --inputs DIR [flags] [-- TARGET [ARG...]]",
		Short: "Sort crashing inputs into bugs, each with a reproducer and its likely cause",
		Long: `Sort crashing inputs into bugs, each with a reproducer and its likely cause.

Each input is run on the target, which may be any build: one with a sanitizer
tells the most. Crashes, leaks and hangs at one place in your code are one bug.
The inputs are never changed. The exit status is 0 whatever is found, unless
--fail-on-new is given.

The output folder of "dsssched fuzz" needs no target. Its builds are run as they
are now, so after a rebuild this shows which of its bugs are fixed.`,
		Example: `  dsssched triage --inputs out
  dsssched triage --inputs out --queue --output report -- ./target.asan @@
  dsssched triage --inputs out --known known.json --fail-on-new -- ./target.asan @@`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd, args); err != nil {
				return err
			}
			ctx, stop := untilSignal(cmd)
			defer stop()
			return f.run(ctx, cmd.OutOrStdout())
		},
	}
	f.declare(cmd)
	return cmd
}

func (f *triageFlags) declare(cmd *cobra.Command) {
	f.Timeout = triage.DefaultTimeout
	f.memory = triage.DefaultMemoryLimit
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.inputs, "inputs", "i", nil,
		"a fuzzer's output folder, any `DIR` of inputs, or one file; may be repeated")
	flags.BoolVar(&f.queue, "queue", false, "also replay the fuzzers' queues, for what only a sanitizer notices")
	flags.StringVarP(&f.output, "output", "o", "", "write Markdown, JSON, SARIF and the reproducers into `DIR`")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object")
	flags.StringVar(&f.known, "known", "", "tell new bugs from those in `FILE`, the JSON of an earlier run")
	flags.BoolVar(&f.failOnNew, "fail-on-new", false,
		"exit with status 3 if there is a new bug, or a crash that cannot be explained")
	flags.StringVar(&f.cmpLog, "cmplog", "", "take compared values for the likely causes from this CmpLog `BUILD`")
	flags.StringArrayVar(&f.skipFrames, "skip-frame", nil,
		"blame the caller of a function or file that matches `REGEXP`; may be repeated")
	flags.DurationVar(&f.budget.Shrink, "shrink-time", 20*time.Second,
		"`TIME` for shrinking all the reproducers; 0 leaves them as they are")
	flags.DurationVar(&f.budget.Causes, "cause-time", 20*time.Second,
		"`TIME` for finding the likely causes of all bugs; 0 uses only their stacks")
	flags.IntVar(&f.Tries, "tries", triage.DefaultTries,
		"run a crash up to `N` times before it counts as not reproduced")
	flags.VarP((*afl.Timeout)(&f.Timeout), "timeout", "t",
		"`MS` after which a run is slow, or none; at ten times that it is a hang")
	flags.VarP(&f.memory, "memory", "m", "`MB` of resident memory at which a run is ended, or none")
	flags.VarP((*Jobs)(&f.Jobs), "jobs", "j", "run `N` inputs at once (default: all, one for each core)")
	flags.Lookup("memory").DefValue = fmt.Sprint(triage.DefaultMemoryLimit >> 20)
	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("inputs"), cmd.MarkFlagDirname("output"),
		cmd.MarkFlagFilename("known", "json")))
}

func (f *triageFlags) check(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return fmt.Errorf("unexpected argument %s; the target comes after --, and each folder needs its own --inputs",
			safetext.Terminal(args[0]))
	case len(f.inputs) == 0:
		return fmt.Errorf("--inputs is missing; usage: %s", cmd.UseLine())
	case f.Tries < 1:
		return fmt.Errorf("--tries is %d, but must be at least 1", f.Tries)
	case f.budget.Shrink < 0:
		return fmt.Errorf("--shrink-time is %v; use 0 for no shrinking", f.budget.Shrink)
	case f.budget.Causes < 0:
		return fmt.Errorf("--cause-time is %v; use 0 for no search", f.budget.Causes)
	}
	for _, name := range []string{"output", "known", "cmplog"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is an empty string; give a path, or leave the flag out", name)
		}
	}
	var err error
	if f.SkipFrames, err = compileSkipFrames(f.skipFrames); err != nil {
		return err
	}
	f.command = args
	f.timeoutGiven = cmd.Flags().Changed("timeout")
	f.inputs = corpus.ExpandPatterns(f.inputs)
	if f.output != "" {
		return report.CheckFolder(f.output, f.inputs)
	}
	return nil
}

func (f *triageFlags) run(ctx context.Context, out io.Writer) error {
	r, err := f.triage(ctx)
	if err != nil {
		return err
	}
	if f.output != "" {
		err = report.Save(f.output, r)
	} else {
		err = report.Cache(r)
	}
	if err != nil {
		return err
	}
	switch {
	case f.asJSON:
		err = report.JSON(out, r)
	case f.output == "":
		err = errors.Join(report.Details(out, r), report.Terminal(out, r))
	default:
		err = report.Terminal(out, r)
		fmt.Fprintf(out, "The report is in %s\n", safetext.Terminal(f.output))
	}
	if err != nil || !f.failOnNew {
		return err
	}
	return r.Verdict()
}

func (f *triageFlags) triage(ctx context.Context) (r *triage.Report, err error) {
	var bars stepBars
	defer bars.erase()
	f.Progress = bars.step
	f.Notes = &triage.Notes{Print: func(text string) {
		bars.erase()
		fmt.Fprintln(os.Stderr, "dsssched:", text)
	}}
	corpus.NoteIgnoredVariables(f.Notes.Add, term.NoUI)
	if f.known != "" {
		if f.Known, err = triage.ReadKnown(f.known); err != nil {
			return nil, fmt.Errorf("--known %w", err)
		}
	}
	if project, err := findProject(f.inputs, f.command); err != nil {
		return nil, err
	} else if project != nil {
		return f.triageProject(ctx, project)
	}
	commands, err := f.recallCampaign()
	if err != nil {
		return nil, err
	}
	inputs, err := triage.Find(f.inputs, f.Notes.Add)
	if err != nil {
		return nil, err
	}
	if f.output != "" { // it may lie in a folder of inputs
		inputs = slices.DeleteFunc(inputs, report.PartOf(f.output))
	}
	for _, command := range commands {
		build, err := f.open(command)
		if err != nil {
			return nil, err
		}
		defer build.Close()
		f.Builds = append(f.Builds, build)
	}
	if f.cmpLog != "" {
		if f.CmpLog, err = f.open(append([]string{f.cmpLog}, commands[0][1:]...)); err != nil {
			return nil, fmt.Errorf("--cmplog: %w", err)
		}
		defer f.CmpLog.Close()
	}
	session, err := triage.Open(f.Options)
	if err != nil {
		return nil, err
	}
	if err := session.AddFound(ctx, inputs, f.queue); err != nil {
		return nil, err
	}
	r, err = session.Report(ctx, f.budget)
	return r, cmp.Or(err, context.Cause(ctx))
}

func (f *triageFlags) open(command []string) (*target.Build, error) {
	return target.Open(target.Settings{Command: command, Env: f.env, MemoryLimit: int64(f.memory), Note: f.Notes.Add})
}

// recallCampaign returns the builds to run. If an output folder of fuzz is among the inputs, it
// takes up that campaign's report, and its builds unless the command line names one.
func (f *triageFlags) recallCampaign() (commands [][]string, err error) {
	var folder string
	if i := slices.IndexFunc(f.inputs, func(path string) bool { return afl.Instances(path) != nil }); i >= 0 {
		folder = f.inputs[i]
		f.recallReport(folder)
	}
	if len(f.command) > 0 {
		return [][]string{f.command}, nil
	}
	summary, err := status.ReadSummary(folder)
	switch {
	case folder == "" || errors.Is(err, fs.ErrNotExist):
		return nil, errors.New("the target is missing; end the command with -- ./target @@")
	case err != nil:
		return nil, err
	}
	f.Timeout = f.timeoutFor(summary)
	for _, build := range summary.WithRole(status.Sanitizer, status.Plain, status.Variant) {
		commands = append(commands, build.Command)
	}
	if folder, err = filepath.Abs(folder); err != nil {
		return nil, err
	}
	if err := f.enter(summary.WorkingFolder(folder)); err != nil {
		return nil, err
	}
	if f.env, err = ossfuzz.EnvironmentOf(folder, summary); err != nil {
		return nil, err
	}
	for _, build := range summary.WithRole(status.CmpLog) {
		if _, err := os.Stat(build.Command[0]); err == nil { // no verdict depends on it
			f.cmpLog = cmp.Or(f.cmpLog, build.Command[0])
		}
	}
	return commands, nil
}

// timeoutFor returns --timeout if that was given. Otherwise a run gets at least as long as its campaign gave it.
func (f *triageFlags) timeoutFor(campaign *status.Summary) time.Duration {
	if f.timeoutGiven {
		return f.Timeout
	}
	return max(f.Timeout, campaign.Limits.Timeout())
}

// recallReport takes up the report in a campaign's output folder, and its frames to skip.
func (f *triageFlags) recallReport(folder string) {
	var err error
	f.Previous, err = triage.ReadKnown(filepath.Join(folder, "report", report.JSONName))
	switch {
	case err == nil && f.SkipFrames == nil:
		f.SkipFrames = f.Previous.SkipFrames
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		f.Notes.Add("the campaign's report is left out: " + err.Error())
	}
}

// enter changes the working folder to a campaign's, where the relative paths of its commands start.
func (f *triageFlags) enter(folder string) error {
	if here, _ := os.Getwd(); here == folder {
		return nil
	}
	paths := []*string{&f.output, &f.cmpLog}
	for i := range f.inputs {
		paths = append(paths, &f.inputs[i])
	}
	for _, path := range paths {
		if *path != "" {
			*path, _ = filepath.Abs(*path) // Getwd has just worked
		}
	}
	if err := os.Chdir(folder); err != nil {
		return fmt.Errorf("the campaign's builds cannot be found: %w; end the command with -- ./target @@", err)
	}
	f.Notes.Add("the campaign's builds run in " + safetext.Terminal(folder))
	return nil
}

// stepBars shows a bar for the step that is under way.
type stepBars struct {
	mu   sync.Mutex
	name string
	bar  *term.Progress
}

func (b *stepBars) step(name string, _, total int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if name != b.name {
		b.name = name
		b.bar = term.NewProgress(name)
	}
	b.bar.Step(total)
}

func (b *stepBars) erase() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.bar != nil {
		b.bar.Erase()
	}
}

func compileSkipFrames(texts []string) (patterns []*regexp.Regexp, err error) {
	for _, text := range texts {
		pattern, err := regexp.Compile(text)
		if err != nil || text == "" {
			return nil, fmt.Errorf("--skip-frame %q is not a regular expression for a function or a file, "+
				"such as '^(die|xmalloc)$'", text)
		}
		patterns = append(patterns, pattern)
	}
	return patterns, nil
}

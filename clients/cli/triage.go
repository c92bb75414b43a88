package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/term"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

type triageFlags struct {
	triage.Options
	inputs                   []string
	output, known            string
	queue, asJSON, failOnNew bool
	shrinkTime               time.Duration
}

func newTriageCommand() *cobra.Command {
	f := triageFlags{Options: triage.Options{Timeout: triage.DefaultTimeout, MemoryLimit: triage.DefaultMemoryLimit}}
	cmd := &cobra.Command{
		Use:   "triage --inputs DIR [flags] -- TARGET [ARG...]",
		Short: "Sort crashing inputs into bugs, each with a small reproducer",
		Long: `Sort crashing inputs into bugs, each with a small reproducer.

Each input is run on the target, which may be any build: one with a sanitizer
tells the most. Crashes at the same place in your code are one bug. The inputs
are never changed. The exit status is 0 whatever is found, unless --fail-on-new
is given.`,
		Example: `  dsssched triage --inputs out -- ./target.asan @@
  dsssched triage --inputs out --queue --output report -- ./target.asan @@
  dsssched triage --inputs out --known report/report.json --fail-on-new -- ./target.asan @@`,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd, args); err != nil {
				return err
			}
			f.Builds = [][]string{args}
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
			defer stop()
			context.AfterFunc(ctx, stop) // a second signal ends the process at once
			return f.run(ctx, cmd.OutOrStdout())
		},
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.inputs, "inputs", "i", nil, "a fuzzer's output folder, any `DIR` of inputs, or one file; may be repeated")
	flags.BoolVar(&f.queue, "queue", false, "also replay the fuzzers' queues, for what only a sanitizer notices")
	flags.StringVarP(&f.output, "output", "o", "", "write Markdown, JSON, SARIF and the reproducers into `DIR`")
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object")
	flags.StringVar(&f.known, "known", "", "tell new bugs from those in `FILE`, the JSON of an earlier run")
	flags.BoolVar(&f.failOnNew, "fail-on-new", false, "exit with status 3 if there is a new bug")
	flags.DurationVar(&f.shrinkTime, "shrink-time", 20*time.Second, "`TIME` for shrinking all the reproducers; 0 leaves them as they are")
	flags.IntVar(&f.Tries, "tries", triage.DefaultTries, "run a crash up to `N` times before it counts as not reproduced")
	flags.VarP((*Timeout)(&f.Timeout), "timeout", "t", "`MS` after which a run of the target is a hang, or none")
	flags.VarP((*Megabytes)(&f.MemoryLimit), "memory", "m", "`MB` of resident memory at which a run is ended, or none")
	flags.VarP((*Jobs)(&f.Jobs), "jobs", "j", "run `N` inputs at once (default: all, one for each core)")
	flags.Lookup("memory").DefValue = fmt.Sprint(triage.DefaultMemoryLimit >> 20)
	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("inputs"), cmd.MarkFlagDirname("output"), cmd.MarkFlagFilename("known", "json")))
	return cmd
}

func (f *triageFlags) check(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 0 && cmd.ArgsLenAtDash() != 0:
		return fmt.Errorf("unexpected argument %s; the target comes after --, and each folder needs its own --inputs", safetext.Terminal(args[0]))
	case len(f.inputs) == 0:
		return fmt.Errorf("--inputs is missing; usage: %s", cmd.UseLine())
	case len(args) == 0:
		return errors.New("the target is missing; end the command with -- ./target @@")
	case f.Tries < 1:
		return fmt.Errorf("--tries is %d, but must be at least 1", f.Tries)
	case f.shrinkTime < 0:
		return fmt.Errorf("--shrink-time is %v; use 0 for no shrinking", f.shrinkTime)
	}
	for _, name := range []string{"output", "known"} {
		if flag := cmd.Flags().Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is an empty string; give a path, or leave the flag out", name)
		}
	}
	if f.MemoryLimit == 0 {
		f.MemoryLimit = -1
	}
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
	f.Note = func(text string) {
		bars.erase()
		fmt.Fprintln(os.Stderr, "dsssched:", text)
	}
	corpus.NoteIgnoredVariables(f.Note, term.NoUI)
	if f.known != "" {
		if f.Known, err = triage.ReadKnown(f.known); err != nil {
			return nil, err
		}
	}
	inputs, err := triage.Find(f.inputs, f.Note)
	if err != nil {
		return nil, err
	}
	if f.output != "" { // it may lie in a folder of inputs
		inputs = slices.DeleteFunc(inputs, report.PartOf(f.output))
	}
	session, err := triage.Open(f.Options)
	if err != nil {
		return nil, err
	}
	defer session.Close()
	if err := session.AddFound(ctx, inputs, f.queue); err != nil {
		return nil, err
	}
	return session.Report(ctx, f.shrinkTime)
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

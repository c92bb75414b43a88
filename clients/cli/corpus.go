package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/term"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

const corpusUsage = "--inputs DIR (--maps DIR | -- TARGET [ARG...])"

// corpusFlags tell a corpus command where the inputs and their traces are.
type corpusFlags struct {
	corpus.Source
	settings target.Settings
	tasks    Jobs
	// obeys, if set, applies the command's own AFL_* variables and returns their names.
	obeys func() []string
}

// attach declares the flags, and makes run the command's action. It gets the
// arguments before "--", and a context that ends at a signal.
func (f *corpusFlags) attach(cmd *cobra.Command, operands int, run func(ctx context.Context, operands []string) error) {
	f.declare(cmd)
	cmd.DisableFlagsInUseLine = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			f.settings.Command = args[dash:]
			args = args[:dash]
		}
		if len(args) > operands {
			return fmt.Errorf("unexpected argument %s; usage: %s; each folder needs its own --inputs",
				safetext.Terminal(args[operands]), cmd.UseLine())
		}
		if len(args) < operands {
			return fmt.Errorf("FILE is missing; usage: %s", cmd.UseLine())
		}
		f.Inputs = corpus.ExpandPatterns(f.Inputs)
		if err := f.check(cmd); err != nil {
			return err
		}
		bar := term.NewProgress("tracing")
		defer bar.Erase()
		f.Progress = func(_, total int) { bar.Step(total) }
		f.Note = func(text string) {
			bar.Erase()
			fmt.Fprintln(os.Stderr, "dsssched:", text)
		}
		f.complete(cmd.Flags())

		ctx, stop := untilSignal(cmd)
		defer stop()
		if len(f.settings.Command) > 0 {
			build, err := target.Open(f.settings)
			if err != nil {
				return err
			}
			defer build.Close()
			f.Build = build
		}
		return run(ctx, args)
	}
}

func (f *corpusFlags) declare(cmd *cobra.Command) {
	f.Timeout, f.settings.MemoryLimit = corpus.DefaultTimeout, triage.DefaultMemoryLimit
	flags := cmd.Flags()
	flags.StringArrayVarP(&f.Inputs, "inputs", "i", nil,
		"`DIR` of inputs, or a fuzzer's output folder; repeat it to merge several")
	flags.StringArrayVar(&f.Maps, "maps", nil,
		"`DIR` of afl-showmap's trace files, named as the inputs are; one, or one for each --inputs")
	flags.Var(&f.Values, "values",
		"what the numbers in the trace files are: hit counts, from afl-showmap -r (the default), or classes")
	flags.VarP((*afl.Timeout)(&f.Timeout), "timeout", "t", "`MS` after which a run of the target is a hang, or none")
	flags.Var((*afl.Megabytes)(&f.settings.MemoryLimit), "memory",
		"`MB` of resident memory at which a run is ended, or none")
	flags.VarP((*afl.Megabytes)(&f.settings.AddressSpace), "address-space", "m",
		"`MB` of address space for each run, or none")
	flags.StringVarP(&f.settings.InputFile, "file", "f", "",
		"write each input to `PATH`, for a target that wants it there; runs one job")
	flags.StringVar(&f.Extension, "extension", "", "end the name of the file that @@ stands for in `.EXT`")
	flags.VarP((*Jobs)(&f.Jobs), "jobs", "j", "read or run `N` inputs at once (default: all, one for each core)")
	flags.VarP(&f.tasks, "tasks", "T", "afl-cmin's name for --jobs")
	flags.Lookup("memory").DefValue = fmt.Sprint(triage.DefaultMemoryLimit >> 20)
	Suggest(cmd, "values", string(corpus.Raw), string(corpus.Classes))
	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("inputs"), cmd.MarkFlagDirname("maps")))
}

// check holds the flags against each other.
func (f *corpusFlags) check(cmd *cobra.Command) error {
	flags := cmd.Flags()
	switch {
	case len(f.Inputs) == 0:
		return fmt.Errorf("--inputs is missing; usage: %s", cmd.UseLine())
	case len(f.Maps) == 0 && len(f.settings.Command) == 0:
		return errors.New("the inputs need traces: add --maps DIR, or end the command with -- ./target @@")
	case len(f.Maps) > 0 && len(f.settings.Command) > 0:
		return errors.New("both --maps and a target are given; the traces come from one or the other")
	case len(f.Maps) > 1 && len(f.Maps) != len(f.Inputs):
		return fmt.Errorf("there are %d --maps for %d --inputs; give one for all, or one for each in the same order",
			len(f.Maps), len(f.Inputs))
	case flags.Changed("jobs") && flags.Changed("tasks") && f.Jobs != int(f.tasks):
		return errors.New("-T is another name for --jobs, and the two differ; give one of them")
	}
	return nil
}

// complete fills in the rest of the source, and names each setting that will have no effect.
func (f *corpusFlags) complete(flags *pflag.FlagSet) {
	ignore := func(reason string, names ...string) {
		for _, name := range names {
			if flags.Changed(name) {
				f.Note("--" + name + " is ignored: " + reason)
			}
		}
	}
	f.Jobs = max(f.Jobs, int(f.tasks))
	f.settings.Note = f.Note
	f.Extension = withDot(f.Extension)
	switch {
	case len(f.Maps) > 0:
		ignore("with --maps, no target is run", "timeout", "memory", "address-space", "file", "extension", "isolate")
		f.settings.InputFile = ""
	case f.settings.InputFile != "":
		ignore("--file gives the whole name", "extension")
		if f.Jobs != 1 {
			ignore("only one run at a time can use --file; --extension allows more", "jobs", "tasks")
		}
	}
	if f.Jobs == 0 {
		f.Jobs = runtime.GOMAXPROCS(0)
	}
	obeyed := []string{term.NoUI}
	if f.obeys != nil {
		obeyed = append(obeyed, f.obeys()...)
	}
	if len(f.settings.Command) > 0 {
		ignore("it describes trace files, and a target is run", "values")
		corpus.NoteIgnoredVariables(f.Note, obeyed...)
	}
}

// withDot gives the value of --extension its dot, which the user may leave out.
func withDot(extension string) string {
	if extension == "" {
		return ""
	}
	return "." + strings.TrimPrefix(extension, ".")
}

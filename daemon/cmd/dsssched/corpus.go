package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dsssched/dsssched/daemon/internal/cli"
	"github.com/dsssched/dsssched/daemon/internal/corpus"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

// corpusCommands returns the commands that work on a folder and need no daemon.
func corpusCommands() []*cobra.Command {
	return []*cobra.Command{newRankCommand(), newCminCommand(), newExplainCommand()}
}

const corpusUsage = "--inputs DIR (--maps DIR | -- TARGET [ARG...])"

// corpusFlags tell a corpus command where the inputs and their traces are.
type corpusFlags struct {
	corpus.Source
	timeoutMillis uint32
}

// attach declares the flags, and makes run the command's action. It gets the
// arguments before "--", and a context that ends on SIGINT or SIGTERM.
func (f *corpusFlags) attach(cmd *cobra.Command, operands int, run func(ctx context.Context, operands []string) error) {
	f.Values = corpus.Guess
	flags := cmd.Flags()
	flags.StringVarP(&f.Inputs, "inputs", "i", "", "`DIR` of inputs, or a fuzzer's output folder")
	flags.StringVar(&f.Maps, "maps", "", "`DIR` of afl-showmap's trace files, named as the inputs are")
	flags.Var(&f.Values, "values", "what the numbers in the trace files are: hit counts (afl-showmap -r) or classes")
	flags.Uint32VarP(&f.timeoutMillis, "timeout", "t", 1000, "`MS` after which a run of the target is a hang")
	flags.IntVarP(&f.Jobs, "jobs", "j", 0, "read or run `N` inputs at once (default: one for each core)")
	cli.Suggest(cmd, "values", string(corpus.Guess), string(corpus.Raw), string(corpus.Classes))
	cobra.CheckErr(errors.Join(cmd.MarkFlagDirname("inputs"), cmd.MarkFlagDirname("maps")))

	cmd.DisableFlagsInUseLine = true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if dash := cmd.ArgsLenAtDash(); dash >= 0 {
			args, f.Target = args[:dash], args[dash:]
		}
		if len(args) > operands {
			return fmt.Errorf("unexpected argument %s; usage: %s", safetext.Terminal(args[operands]), cmd.UseLine())
		}
		if len(args) < operands {
			return fmt.Errorf("FILE is missing; usage: %s", cmd.UseLine())
		}
		if err := f.complete(cmd); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		context.AfterFunc(ctx, stop) // a second signal ends the process at once
		return run(ctx, args)
	}
}

// complete checks the flags against each other and fills in the rest of the source.
func (f *corpusFlags) complete(cmd *cobra.Command) error {
	switch {
	case f.Inputs == "":
		return fmt.Errorf("--inputs is missing; usage: %s", cmd.UseLine())
	case f.Maps == "" && len(f.Target) == 0:
		return errors.New("the inputs need traces: add --maps DIR, or end the command with -- ./target @@")
	case f.Maps != "" && len(f.Target) > 0:
		return errors.New("both --maps and a target are given; the traces come from one or the other")
	case f.timeoutMillis == 0:
		return errors.New("--timeout must be at least 1 ms")
	case f.Jobs < 0 || f.Jobs > 1024:
		return fmt.Errorf("--jobs is %d; use 1 to 1024", f.Jobs)
	case f.Jobs == 0:
		f.Jobs = runtime.GOMAXPROCS(0)
	}
	f.Timeout = time.Duration(f.timeoutMillis) * time.Millisecond
	f.Note = func(text string) { fmt.Fprintln(os.Stderr, "dsssched:", text) }
	return nil
}

// load reads the corpus, with a progress bar if a person is watching.
func (f *corpusFlags) load(ctx context.Context) (*corpus.Corpus, error) {
	if !term.IsTerminal(int(os.Stderr.Fd())) {
		return corpus.Load(ctx, f.Source)
	}
	var (
		mu  sync.Mutex
		bar *progressbar.ProgressBar // of the pass that is under way
	)
	erase := func() {
		if bar != nil {
			_ = bar.Clear()
			bar = nil
		}
	}
	defer erase()
	source := f.Source
	source.Progress = func(total int) {
		mu.Lock()
		defer mu.Unlock()
		if bar == nil {
			bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(os.Stderr), progressbar.OptionSetDescription("tracing"),
				progressbar.OptionShowCount(), progressbar.OptionSetWidth(30), progressbar.OptionThrottle(100*time.Millisecond),
				progressbar.OptionClearOnFinish())
		}
		if _ = bar.Add(1); bar.IsFinished() {
			erase()
		}
	}
	return corpus.Load(ctx, source)
}

// addCorpusScoring declares the daemon's scoring flags, so that one set of them serves both.
func addCorpusScoring(cmd *cobra.Command, scoring *cli.Scoring) {
	scoring.AddFlags(cmd, policy.Paper())
	cmd.Flags().Lookup("matrix-memory").Usage = "upper bound on stored distances, as for serve; this command stores none"
}

func writeIndentedJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(value)
}

// counted writes "1 seed" and "1,024 seeds".
func counted[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/daemon/policy"
)

type cminFlags struct {
	corpus.Minimization
	source corpusFlags

	inPlace               bool
	crashesOnly, allowAny bool
	edgesOnly             bool
	hashNames, asQueue    bool
}

// foreignCminFlags are afl-cmin's flags that have no counterpart here. One that
// changes how the target runs is refused, and the others are named as ignored.
var foreignCminFlags = []struct {
	name, shorthand, answer string
	refused                 bool
}{
	{"frida", "O", "is not supported; set AFL_PRELOAD to afl-frida-trace.so, " +
		"or write traces with afl-showmap -r -O and pass --maps", true},
	{"qemu", "Q", "is not supported; put afl-qemu-trace before the target, " +
		"or write traces with afl-showmap -r -Q and pass --maps", true},
	{"unicorn", "U", "is not supported; write traces with afl-showmap -r -U and pass --maps", true},
	{"nyx", "X", "is not supported; write traces with afl-showmap -r -X and pass --maps", true},
	{"no-dedup", "", "is ignored: of files with equal bytes, only one is ever kept", false},
	{"debug", "", "is ignored; AFL_DEBUG_CHILD=1 shows what the target prints", false},
}

func newCminCommand() *cobra.Command {
	var f cminFlags
	cmd := &cobra.Command{
		Use:   "cmin (--output DIR | --in-place) [--keep K] " + corpusUsage,
		Short: "Copy a few small inputs that keep all of a folder's coverage",
		Long: `Copy a few small inputs that keep all of a folder's coverage.

Every (edge, hit-count class) pair is kept, in no more files than a plain greedy
cover needs. With --keep, K seeds are chosen: first for coverage, and
once that is complete, each as far as possible from those before it.

Several --inputs are merged. The short flags mean what they mean to afl-cmin.`,
		Example: `  dsssched cmin --inputs out --output small -- ./target @@
  dsssched cmin --in-place --hash-names --inputs corpus --inputs out -- ./target @@
  dsssched cmin --inputs corpus --maps maps --output ci-seeds --keep 50`,
	}
	f.declare(cmd)
	f.source.obeys = f.readVariables
	f.source.attach(cmd, 0, func(ctx context.Context, _ []string) error {
		if err := f.complete(cmd.Flags()); err != nil {
			return err
		}
		return corpus.Minimize(ctx, f.source.Source, f.Minimization, cmd.OutOrStdout())
	})
	return cmd
}

func (f *cminFlags) declare(cmd *cobra.Command) {
	f.Bits = policy.Classes
	flags := cmd.Flags()
	flags.StringVarP(&f.Output, "output", "o", "", "new or empty `DIR` for the inputs that are kept")
	flags.BoolVar(&f.inPlace, "in-place", false, "keep the result in the first --inputs, and remove its other seeds")
	flags.BoolVar(&f.hashNames, "hash-names", false, "name each file by the SHA-1 of its bytes, as libFuzzer does")
	flags.BoolVar(&f.asQueue, "as_queue", false, "name the files as a fuzzer's queue, id:000000,orig:NAME")
	flags.StringVar(&f.CrashDir, "crash-dir", "", "new or empty `DIR` for the inputs that crash the target")
	flags.IntVar(&f.Keep, "keep", 0, "keep `K` seeds, even if that loses coverage")
	flags.BoolVar(&f.Force, "force", false, "go on even if all traces are equal")
	flags.Bool("isolate", true, "give every input a fresh process, as is always done")
	flags.Var(&f.Bits, "bits", "keep every edge in each of its hit-count classes, or only every edge")
	flags.BoolVarP(&f.edgesOnly, "edges-only", "e", false, "the same as --bits edges")
	flags.BoolVarP(&f.crashesOnly, "crashes-only", "C", false,
		"minimize the inputs that crash the target, and leave out the rest")
	flags.BoolVarP(&f.allowAny, "allow-any", "A", false, "count inputs that crash or hang like any other")
	for _, foreign := range foreignCminFlags {
		flags.BoolP(foreign.name, foreign.shorthand, false, foreign.answer)
		cobra.CheckErr(flags.MarkHidden(foreign.name))
	}
	Suggest(cmd, "bits", policy.Classes.String(), policy.Edges.String())
	cobra.CheckErr(errors.Join(flags.MarkHidden("isolate"), cmd.MarkFlagDirname("output"),
		cmd.MarkFlagDirname("crash-dir")))
}

// readVariables applies afl-cmin's variables where no flag says otherwise, and returns those that it applied.
func (f *cminFlags) readVariables() (obeyed []string) {
	for _, v := range []struct {
		name        string
		flag, rival *bool
		needsTarget bool
	}{
		{"AFL_CMIN_CRASHES_ONLY", &f.crashesOnly, &f.allowAny, true},
		{"AFL_CMIN_ALLOW_ANY", &f.allowAny, &f.crashesOnly, true},
		{"AFL_SHA1_FILENAMES", &f.hashNames, &f.asQueue, false},
	} {
		if afl.IsOn(v.name) && !*v.rival && (!v.needsTarget || len(f.source.settings.Command) > 0) {
			*v.flag = true
			obeyed = append(obeyed, v.name)
		}
	}
	return obeyed
}

// complete checks the flags against each other and fills in what follows from them.
func (f *cminFlags) complete(flags *pflag.FlagSet) error {
	for _, foreign := range foreignCminFlags {
		switch {
		case !flags.Changed(foreign.name):
		case foreign.refused:
			return fmt.Errorf("afl-cmin's -%s %s", foreign.shorthand, foreign.answer)
		default:
			f.source.Note("--" + foreign.name + " " + foreign.answer)
		}
	}
	if err := f.checkConflicts(flags); err != nil {
		return err
	}
	if !flags.Changed("timeout") {
		f.Slow = time.Second // a fuzzer's usual limit
	}
	if f.edgesOnly {
		f.Bits = policy.Edges
	}
	switch {
	case f.crashesOnly:
		f.source.Wanted = corpus.Crashing
	case f.allowAny:
		f.source.Wanted = corpus.All
	}
	switch {
	case f.hashNames:
		f.Naming = corpus.HashNames
	case f.asQueue:
		f.Naming = corpus.QueueNames
	}
	return nil
}

func (f *cminFlags) checkConflicts(flags *pflag.FlagSet) error {
	switch {
	case f.Output == "" && !f.inPlace:
		return errors.New("--output is missing; name a new or an empty folder, or pass --in-place")
	case f.Output != "" && f.inPlace:
		return errors.New("both --output and --in-place are given; the result goes to one place")
	case flags.Changed("keep") && f.Keep < 1:
		return fmt.Errorf("--keep is %d, but must be at least 1", f.Keep)
	case f.edgesOnly && flags.Changed("bits") && f.Bits != policy.Edges:
		return fmt.Errorf("-e means --bits edges, but --bits is %s; give one of them", f.Bits)
	case f.crashesOnly && f.allowAny:
		return errors.New("-C keeps only crashes and -A keeps any input; give one of them")
	case (f.crashesOnly || f.allowAny) && f.CrashDir != "":
		return errors.New("--crash-dir sets crashes apart, but -C and -A minimize them; give one of them")
	case (f.crashesOnly || f.allowAny || f.CrashDir != "") && len(f.source.Maps) > 0:
		return errors.New("-C, -A and --crash-dir need a target, as trace files do not record crashes")
	case f.asQueue && (f.hashNames || f.inPlace):
		return errors.New("--as_queue numbers the files of a new folder, " +
			"so it goes with neither --hash-names nor --in-place")
	}
	return nil
}

package launch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/diff"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/internal/triage/report"
	"github.com/dsssched/dsssched/shmproto/places"
)

// Options describe a campaign. Paths are as the user gave them.
type Options struct {
	Corpus, Output string
	// Target is the plain build and its arguments. The other builds take the same arguments.
	Target []string
	// Targets is a folder of harnesses, in the place of Target. The other builds are then folders too.
	Targets              string
	Sanitizers, Variants []string
	CmpLog               string
	Dictionaries         []string

	Fuzzer      string   // afl-fuzz, dssfuzz, or the path of either
	FuzzerFlags []string // words for every fuzzer
	Jobs        int      // 0 for one on each core
	// Time is how long the fuzzers run, or 0 until a signal.
	Time time.Duration
	// Deadline is how long the whole command may take, or 0.
	Deadline time.Duration
	started  time.Time // from when it counts
	// Timeout limits one execution. With 0 each fuzzer derives its own from the seeds.
	Timeout time.Duration

	Known      string // the report.json of an earlier campaign
	FailOnNew  bool
	SkipFrames []*regexp.Regexp
	// Diff is a git revision or a patch file.
	Diff            string
	FailOnUnreached bool
	Prune           bool

	// DryRun prints the fuzzers' commands, for a shell or as JSON, and starts nothing.
	DryRun, JSON bool

	Daemon sidecar.Daemon
	// Environ is the environment of the fuzzers.
	Environ afl.Environment

	// targetEnv holds the NAME=value settings from a harness's options.
	targetEnv []string
}

// shortestDeadline leaves a few seconds of fuzzing between the start-up and the report.
const shortestDeadline = 5 * time.Second

// Example is a whole command, for a user who left a part out.
const Example = "dsssched fuzz --corpus corpus --output out -- ./target @@"

func (o *Options) check() error {
	switch {
	case len(o.Target) == 0 && o.Targets == "":
		return errors.New("name the target after the flags, as in `" + Example + "`")
	case o.Corpus == "":
		return errors.New("name a folder of inputs with --corpus; one that is empty or missing will do")
	case o.Output == "":
		return errors.New("name a folder for the fuzzers' work and the report with --output")
	case o.Timeout == afl.NoTimeout:
		return errors.New("--timeout cannot be none, since one hang would stop a fuzzer for good; give milliseconds")
	case o.Time < 0:
		return fmt.Errorf("--time is %v, but must be positive, such as 10m or 8h", o.Time)
	case o.Deadline != 0 && o.Deadline < shortestDeadline:
		return fmt.Errorf("--deadline is %v, but must be at least %v", o.Deadline, shortestDeadline)
	case o.FailOnUnreached && o.Diff == "":
		return errors.New("--fail-on-unreached judges a change; name one with --diff, such as --diff origin/main")
	case o.JSON && !o.DryRun:
		return errors.New("--json goes with --dry-run; a campaign writes summary.json and report/report.json")
	}
	for flag, folder := range map[string]string{"--corpus": o.Corpus, "--output": o.Output} {
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			return fmt.Errorf("%s %s is a file, but must be a folder", flag, folder)
		}
	}
	inputs := places.Real(o.Corpus) + "/"
	output := places.Real(o.Output) + "/"
	if strings.HasPrefix(inputs, output) || strings.HasPrefix(output, inputs) {
		return fmt.Errorf("one of --corpus %s and --output %s lies within the other; give them folders side by side",
			o.Corpus, o.Output)
	}
	if o.Targets != "" {
		return o.checkTargets()
	}
	return corpus.CheckInPlace(o.Corpus)
}

// readReferences reads what the campaign is compared with, and checks that it can write its report.
func (o *Options) readReferences(ctx context.Context) (known *triage.Known, change *diff.Change, err error) {
	if o.Known != "" {
		if known, err = triage.ReadKnown(o.Known); err != nil {
			return nil, nil, fmt.Errorf("--known %w", err)
		}
	}
	if o.Diff != "" {
		if change, err = diff.Load(ctx, o.Diff); err != nil {
			return nil, nil, fmt.Errorf("--diff: %w", err)
		}
	}
	return known, change, report.CheckFolder(outputFolder(o.Output).report(), []string{o.Corpus})
}

// until says when the fuzzing ends.
func (o *Options) until() string {
	switch {
	case o.Time > 0 && (o.Deadline == 0 || o.Time < o.Deadline):
		return fmt.Sprint("for ", o.Time)
	case o.Deadline > 0:
		return fmt.Sprint("to be done within ", o.Deadline)
	}
	return "until Ctrl-C"
}

package launch

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/sidecar"
)

// Options describe a campaign. Paths are as the user gave them.
type Options struct {
	Corpus, Output string
	// Target is the plain build and its arguments. The other builds take the same arguments.
	Target               []string
	Sanitizers, Variants []string
	CmpLog               string
	Dictionaries         []string

	Fuzzer      string   // afl-fuzz, dssfuzz, or the path of either
	FuzzerFlags []string // words for every fuzzer
	Jobs        int      // 0 for one on each core
	// Time is how long the fuzzers run, or 0 until a signal.
	Time time.Duration
	// Timeout limits one execution. With 0 each fuzzer derives its own from the seeds.
	Timeout time.Duration

	Known     string // the report.json of an earlier campaign
	FailOnNew bool
	Prune     bool
	DryRun    bool

	Daemon sidecar.Daemon
	// Environ is the environment of the fuzzers.
	Environ []string
}

// What a campaign keeps in its output folder, beside the folders of its fuzzers.
const (
	reportFolder = "report"
	logFolder    = "logs"
	seedFolder   = ".seeds" // AFL's sync and its tools pass over a name with a dot
)

// Example is a whole command, for a user who left a part out.
const Example = "dsssched fuzz --corpus corpus --output out -- ./target @@"

func (o *Options) check() error {
	switch {
	case len(o.Target) == 0:
		return errors.New("name the target after the flags, as in `" + Example + "`")
	case o.Corpus == "":
		return errors.New("name a folder of inputs with --corpus; one that is empty or missing will do")
	case o.Output == "":
		return errors.New("name a folder for the fuzzers' work and the report with --output")
	case o.Timeout == forkserver.NoTimeout:
		return errors.New("--timeout cannot be none, since one hang would stop a fuzzer for good; give a number of milliseconds")
	case o.Time < 0:
		return fmt.Errorf("--time is %v, but must be positive, such as 10m or 8h", o.Time)
	}
	for flag, folder := range map[string]string{"--corpus": o.Corpus, "--output": o.Output} {
		if info, err := os.Stat(folder); err == nil && !info.IsDir() {
			return fmt.Errorf("%s %s is a file, but must be a folder", flag, folder)
		}
	}
	inputs := resolve(o.Corpus) + "/"
	output := resolve(o.Output) + "/"
	if strings.HasPrefix(inputs, output) || strings.HasPrefix(output, inputs) {
		return fmt.Errorf("one of --corpus %s and --output %s lies within the other; give them folders side by side", o.Corpus, o.Output)
	}
	return corpus.CheckInPlace(o.Corpus)
}

// resolve returns an absolute path without symbolic links. Its last parts need not exist.
func resolve(path string) string {
	path, _ = filepath.Abs(path) // without a working folder, the first use of the path fails
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if path == "" {
		return ""
	}
	return filepath.Join(resolve(filepath.Dir(path)), filepath.Base(path))
}

// isSet reports whether the fuzzers' environment has a variable with a value.
func (o *Options) isSet(variable string) bool { return o.getenv(variable) != "" }

func (o *Options) getenv(variable string) (value string) {
	for _, setting := range o.Environ {
		if rest, found := strings.CutPrefix(setting, variable+"="); found {
			value = rest
		}
	}
	return value
}

// hangTime is how long an input may take before it counts as a hang. AFL's default is a second.
func (o *Options) hangTime() time.Duration {
	if o.Timeout > 0 {
		return o.Timeout
	}
	return time.Second
}

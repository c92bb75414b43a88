package launch

import (
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/daemon/internal/afl"
	"github.com/dsssched/dsssched/daemon/internal/aflout"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
)

// A plan is all that is decided before anything starts.
type plan struct {
	*Options
	builds  builds
	engine  *engine
	fuzzers []role
	// settings are the variables that every fuzzer gets from us.
	settings []string
	// cpus has the CPU of each fuzzer, or is nil if we bind none.
	cpus []int
}

// newPlan reads the machine's settings under root, and says what a user should know of them.
func newPlan(o *Options, root fs.FS, allowedCPUs []int, say func(string)) (p *plan, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	p = &plan{Options: o, settings: []string{"AFL_NO_UI=1"}}
	if p.builds, err = inspectBuilds(o, say); err != nil {
		return nil, err
	}
	if p.engine, err = findEngine(o); err != nil {
		return nil, err
	}
	if err := p.checkDictionaries(); err != nil {
		return nil, err
	}

	cores := readCores(root, allowedCPUs)
	jobs := cmp.Or(o.Jobs, cores.usable)
	if jobs > cores.usable {
		say(fmt.Sprintf("warning: %d fuzzers take turns on %s", jobs, english.Plural(cores.usable, "core", "")))
	} else if o.Jobs == 0 && jobs < len(cores.allowed) {
		say(fmt.Sprintf("this container or service may use %d of %d cores", jobs, len(cores.allowed)))
	}
	var unused []*build
	p.fuzzers, unused = mix(&p.builds, jobs, p.engine)
	for _, b := range unused {
		say(fmt.Sprintf("warning: --variant %s gets no fuzzer; that takes --jobs %d", b.program(), 1+len(o.Variants)))
	}
	p.placeFuzzers(cores)
	p.waiveKernelChecks(root, say)
	if p.engine.version >= hasStrategies && !o.isSet("AFL_EXIT_ON_SEED_ISSUES") {
		// After a rebuild, an entry of a resumed queue may crash or hang.
		p.settings = append(p.settings, "AFL_IGNORE_SEED_PROBLEMS=1")
	}
	return p, nil
}

func (p *plan) checkDictionaries() error {
	const mostForAFL = 4
	if p.engine.isAFL() && len(p.Dictionaries) > mostForAFL {
		return fmt.Errorf("afl-fuzz takes at most %d dictionaries; join some of them with cat", mostForAFL)
	}
	for _, dictionary := range p.Dictionaries {
		withoutLevel, _, _ := strings.Cut(dictionary, "@")
		_, err := os.Stat(dictionary)
		if _, errWithoutLevel := os.Stat(withoutLevel); err != nil && errWithoutLevel != nil {
			return fmt.Errorf("--dict: %w", err)
		}
	}
	return nil
}

func (p *plan) folderOf(r *role) string { return filepath.Join(p.Output, r.name) }

func (p *plan) seedsOf(b *build) string { return filepath.Join(p.Output, seedFolder, b.name) }

// fuzzedBuilds returns the builds that have a fuzzer, the plain one first.
func (p *plan) fuzzedBuilds() (fuzzed []*build) {
	for _, r := range p.fuzzers {
		if !slices.Contains(fuzzed, r.build) {
			fuzzed = append(fuzzed, r.build)
		}
	}
	return fuzzed
}

// resumes reports whether a fuzzer has run before. If so it must not start afresh, because
// afl-fuzz would then delete its queue and its crashes.
func (p *plan) resumes(r *role) bool { return len(aflout.Instances(p.folderOf(r))) > 0 }

// command returns what would start the nth fuzzer at this moment, and the variables to add for it.
func (p *plan) command(n int) (settings, words []string) {
	r := &p.fuzzers[n]
	settings = slices.Concat(p.settings, r.settings)
	seeds := p.seedsOf(r.build)
	switch {
	case !p.engine.isAFL():
		settings = append(settings, "AFL_AUTORESUME=1") // under which dssfuzz takes in new seeds by itself
	case p.resumes(r):
		seeds = "-"
	}
	// A main fuzzer gives up trimming in order to serve the others, so a lone one is not made main.
	rank := "-S"
	if n == 0 && len(p.fuzzers) > 1 {
		rank = "-M"
	}
	words = []string{p.engine.word, rank, r.name, "-i", seeds, "-o", p.Output}
	if r.cmpLog != nil {
		words = append(words, "-c", r.cmpLog.program())
	}
	for _, option := range r.options {
		if p.engine.isAFL() && !p.engine.flags.Has(option.letter) {
			words = append(words, strings.Fields(fmt.Sprintf("-%c %s", option.letter, option.value))...)
		}
	}
	for _, dictionary := range p.Dictionaries {
		words = append(words, "-x", dictionary)
	}
	if p.Timeout > 0 {
		words = append(words, "-t", strconv.FormatInt(p.Timeout.Milliseconds(), 10))
	}
	if p.cpus != nil {
		words = append(words, "-b", strconv.Itoa(p.cpus[n]))
	}
	return settings, slices.Concat(words, p.FuzzerFlags, []string{"--"}, r.build.command)
}

// environment returns what all fuzzers have in common, with the plug-in if they need it.
func (p *plan) environment(say func(string)) ([]string, error) {
	_, words := p.command(0)
	command := afl.ParseCommand(words)
	return command.Environment(p.Environ, say)
}

// print is --dry-run. A shell can read its lines.
func (p *plan) print(w io.Writer) {
	fmt.Fprintf(w, "# %s of %s on one daemon, which each finds through DSSSCHED_SOCKET.\n",
		english.Plural(len(p.fuzzers), "fuzzer", ""), safetext.Terminal(p.engine.String()))
	if p.engine.flags.Fuzzer.Kind() == afl.PlusPlus {
		fmt.Fprintln(w, "# Each also gets the plug-in, as under `dsssched run`.")
	}
	fmt.Fprintf(w, "# %s is filled with the files of %s that each build survives.\n",
		safetext.Command(filepath.Join(p.Output, seedFolder)), safetext.Command(p.Corpus))
	for _, b := range p.builds.sanitizers {
		fmt.Fprintf(w, "# Every find is also run on %s.\n", safetext.Command(b.program()))
	}
	for n := range p.fuzzers {
		settings, words := p.command(n)
		fmt.Fprintln(w, safetext.Command(slices.Concat(settings, words)...))
	}
}

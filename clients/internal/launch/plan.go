package launch

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
	"github.com/dsssched/dsssched/clients/internal/deadline"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// A plan is all that is decided before anything starts. Making one writes nothing and runs nothing.
type plan struct {
	options  *Options
	output   outputFolder
	deadline deadline.Deadline
	engine   *engine
	builds   *builds
	fuzzers  []instance
	// variables are those that every fuzzer gets from us.
	variables  []string
	dictionary *dictionary
}

// newPlan says what a user should know of the machine, and notes what a report's reader should
// know of the target. The caller must close the plan.
func newPlan(o *Options, m machine, say, note func(string)) (p *plan, err error) {
	if err := o.check(); err != nil {
		return nil, err
	}
	p = &plan{options: o, output: outputFolder(o.Output), deadline: deadline.New(o.started, o.Deadline)}
	if p.engine, err = findEngine(o); err != nil {
		return nil, err
	}
	if p.dictionary, err = joinDictionaries(p.dictionaries(), note); err != nil {
		return nil, err
	}
	if p.builds, err = openBuilds(o, p.engine.memoryLimit, note); err != nil {
		return nil, err
	}
	p.chooseFuzzers(m, say)
	p.chooseVariables(m, say)
	return p, nil
}

func (p *plan) close() {
	p.builds.close()
	_ = p.dictionary.file.Close() // if there is one
}

func (p *plan) dictionaries() []string {
	return slices.Concat(p.options.Dictionaries, p.engine.dictionaries)
}

func (m machine) jobsFor(o *Options, say func(string)) int {
	cores := m.usableCores()
	jobs := cmp.Or(o.Jobs, cores)
	if jobs > cores {
		say(fmt.Sprintf("warning: %d fuzzers take turns on %s", jobs, english.Plural(cores, "core", "")))
	} else if o.Jobs == 0 && jobs < len(m.allowed) {
		say(fmt.Sprintf("this container or service may use %d of %d cores", jobs, len(m.allowed)))
	}
	return jobs
}

func (p *plan) chooseFuzzers(m machine, say func(string)) {
	var unused []*build
	p.fuzzers, unused = mix(p.builds, m.jobsFor(p.options, say), p.engine)
	for _, b := range unused {
		say(fmt.Sprintf("warning: --variant %s gets no fuzzer; that takes --jobs %d",
			b.program(), 1+len(p.builds.variants)))
	}
	for i, seat := range m.seats(len(p.fuzzers), p.options.Environ) {
		p.fuzzers[i].seat = seat
	}
}

func (p *plan) chooseVariables(m machine, say func(string)) {
	p.variables = []string{"AFL_NO_UI=1"}
	for _, check := range kernelChecks {
		if p.options.Environ.IsOn(check.waiver) || !check.fails(m) {
			continue
		}
		say("warning: " + check.explanation + "\nFuzzing goes on as it is; " + check.waiver + "=1 hides this warning.")
		if p.engine.isAFL() {
			p.variables = append(p.variables, check.waiver+"=1")
		}
	}
	switch {
	case !p.engine.isAFL():
		p.variables = append(p.variables, "AFL_AUTORESUME=1") // under which dssfuzz takes in new seeds by itself
	case p.engine.version >= hasStrategies && !p.options.Environ.IsOn("AFL_EXIT_ON_SEED_ISSUES"):
		// After a rebuild, an entry of a resumed queue may crash or hang.
		p.variables = append(p.variables, "AFL_IGNORE_SEED_PROBLEMS=1")
	}
}

// tracedBuilds returns those whose coverage counts: the plain build, the variants, and any other that has a fuzzer.
func (p *plan) tracedBuilds() []*build {
	return slices.DeleteFunc(slices.Clone(p.builds.all), func(b *build) bool {
		isFuzzed := slices.ContainsFunc(p.fuzzers, func(f instance) bool { return f.build == b })
		return !isFuzzed && b.role != status.Plain && b.role != status.Variant
	})
}

// triageBuilds lists the sanitizer builds first, because their reports say the most. The others
// follow, for the crashes that only they have.
func (p *plan) triageBuilds() []*build {
	others := slices.DeleteFunc(p.tracedBuilds(), func(b *build) bool { return b.role == status.Sanitizer })
	return slices.Concat(p.builds.sanitizers, others)
}

// hangTime is how long an input may take before a fuzzer saves it as a hang. AFL's default is a second.
func (p *plan) hangTime() time.Duration { return cmp.Or(p.options.Timeout, time.Second) }

// timeoutOf returns 0 where the fuzzer can choose. One that resumes keeps its old limit, under
// which a slower build or a slower new seed would count as a hang.
func (p *plan) timeoutOf(f *instance) time.Duration {
	stats, _ := p.output.fuzzer(f.name).Stats() // a new fuzzer has none
	old := time.Duration(stats.Int("exec_timeout")) * time.Millisecond
	if needed := 2 * f.build.slowest; p.options.Timeout == 0 && old > 0 && old < needed {
		return min(needed, p.hangTime())
	}
	return p.options.Timeout
}

// scratchOf returns the fuzzer's own part of AFL_TMPDIR, or "". Given the same folder, all
// would write their inputs to the same file.
func (p *plan) scratchOf(f *instance) string {
	shared := p.options.Environ.Get("AFL_TMPDIR")
	if shared == "" {
		return ""
	}
	campaign := sha256.Sum256([]byte(places.Real(p.options.Output)))
	return filepath.Join(shared, fmt.Sprintf("dsssched-%x-%s", campaign[:4], f.name))
}

// fuzzerFiles names what a fuzzer reads.
type fuzzerFiles struct {
	seeds        string
	dictionaries []string
	target       []string
	cmpLog       string
	environment  []string // that the target needs
}

// copiesFor returns the campaign's own copies.
func (p *plan) copiesFor(f *instance) fuzzerFiles {
	files := fuzzerFiles{
		seeds:       p.output.seedsOf(f.build),
		target:      f.build.target.FuzzerCommand(),
		environment: f.build.target.FuzzerEnvironment(),
	}
	if p.dictionary.path != "" {
		files.dictionaries = []string{p.dictionary.path}
	}
	if f.cmpLog != nil {
		files.cmpLog = f.cmpLog.target.Path()
	}
	return files
}

// originalsFor returns the user's files, on which a command can be run by hand.
func (p *plan) originalsFor(f *instance) fuzzerFiles {
	files := fuzzerFiles{seeds: p.options.Corpus, dictionaries: p.dictionaries(), target: f.build.target.Command}
	if f.cmpLog != nil {
		files.cmpLog = f.cmpLog.program()
	}
	if len(p.options.targetEnv) > 0 {
		files.environment = (&exec.Cmd{Env: f.build.target.FuzzerEnvironment()}).Environ() // the last of each
	}
	return files
}

// A commandLine starts a fuzzer.
type commandLine struct {
	Name        string   `json:"name"`
	Environment []string `json:"environment"` // to add to the user's
	Command     []string `json:"command"`
}

// commandOf returns what would start a fuzzer at this moment.
func (p *plan) commandOf(f *instance, files fuzzerFiles) commandLine {
	environment, flags := slices.Concat(p.variables, f.variables), f.flags
	if f.seat.isBound() {
		flags = append(slices.Clip(flags), "-b", strconv.Itoa(f.seat.cpu))
	} else {
		environment = append(environment, f.seat.variable)
	}
	environment = append(environment, files.environment...)
	if scratch := p.scratchOf(f); scratch != "" {
		environment = append(environment, "AFL_TMPDIR="+scratch)
	}
	if p.engine.isAFL() && resumes(p.output.fuzzer(f.name)) {
		files.seeds = "-"
	}
	// A main fuzzer gives up trimming in order to serve the others, so a lone one is not made main.
	rank := "-S"
	if f.name == mainFuzzer && len(p.fuzzers) > 1 {
		rank = "-M"
	}
	words := []string{p.engine.word, rank, f.name, "-i", files.seeds, "-o", p.options.Output}
	if files.cmpLog != "" {
		words = append(words, "-c", files.cmpLog)
	}
	words = append(words, flags...)
	for _, dictionary := range files.dictionaries {
		words = append(words, "-x", dictionary)
	}
	if timeout := p.timeoutOf(f); timeout > 0 {
		words = append(words, "-t", strconv.FormatInt(timeout.Milliseconds(), 10))
	}
	return commandLine{f.name, environment, slices.Concat(words, p.engine.userFlags, []string{"--"}, files.target)}
}

// environment returns what all fuzzers have in common, with the plug-in if they need it.
func (p *plan) environment(say func(string)) ([]string, error) {
	main := &p.fuzzers[0]
	command := aflfuzz.ParseCommand(p.commandOf(main, p.originalsFor(main)).Command)
	return command.Environment(p.options.Environ, say)
}

func (p *plan) commands() (lines []commandLine) {
	for i := range p.fuzzers {
		lines = append(lines, p.commandOf(&p.fuzzers[i], p.originalsFor(&p.fuzzers[i])))
	}
	return lines
}

// print is --dry-run. Its commands run as they are, with no daemon.
func (p *plan) print(w io.Writer) error {
	lines := p.commands()
	if p.options.JSON {
		return safetext.WriteJSON(w, map[string]any{"fuzzers": lines})
	}
	fmt.Fprintf(w, "# %s of %s, each steered by one daemon as under `dsssched run`.\n",
		english.Plural(len(lines), "fuzzer", ""), safetext.Terminal(p.engine.String()))
	fmt.Fprintf(w, "# They get copies, in %s, of the builds, the dictionaries and the usable seeds.\n",
		safetext.Command(p.options.Output))
	for _, b := range p.builds.sanitizers {
		fmt.Fprintf(w, "# Every find is also run on %s.\n", safetext.Command(b.program()))
	}
	for _, line := range lines {
		fmt.Fprintln(w, safetext.Command(slices.Concat(line.Environment, line.Command)...))
	}
	return nil
}

// describe returns the summary of a run that has just begun.
func (p *plan) describe() (*status.Summary, error) {
	builds, err := p.builds.describe(p.output)
	s := &status.Summary{
		State: status.Running, PID: os.Getpid(), Folder: places.Real("."), Corpus: p.options.Corpus, Builds: builds,
		Fuzzer: p.engine.String(), Started: time.Now(),
	}
	s.Limits = status.Limits{TimeoutMillis: p.options.Timeout.Milliseconds(), AddressSpaceBytes: p.engine.memoryLimit}
	for _, f := range p.fuzzers {
		s.Fuzzers = append(s.Fuzzers, f.name)
	}
	return s, err
}

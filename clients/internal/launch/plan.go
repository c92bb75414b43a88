package launch

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"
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

// fuzzedBuilds returns the builds that have a fuzzer.
func (p *plan) fuzzedBuilds() (fuzzed []*build) {
	for _, r := range p.fuzzers {
		if !slices.Contains(fuzzed, r.build) {
			fuzzed = append(fuzzed, r.build)
		}
	}
	return fuzzed
}

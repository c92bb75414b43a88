package launch

import (
	"crypto/sha256"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// resumes reports whether a fuzzer has run before. If so it must not start afresh, because
// afl-fuzz would then delete its queue and its crashes.
func (p *plan) resumes(r *role) bool { return len(afl.Instances(p.folderOf(r))) > 0 }

// timeoutOf returns 0 where the fuzzer can choose. One that resumes keeps its old limit, under
// which a slower build or a slower new seed would count as a hang.
func (p *plan) timeoutOf(r *role) time.Duration {
	stats, _ := afl.Instance{Folder: p.folderOf(r)}.Stats() // a new fuzzer has none
	old := time.Duration(stats.Int("exec_timeout")) * time.Millisecond
	if needed := 2 * r.build.slowest; p.Timeout == 0 && old > 0 && old < needed {
		return min(needed, p.hangTime())
	}
	return p.Timeout
}

// scratchOf returns the fuzzer's own part of AFL_TMPDIR, or "". Given the same folder, all
// would write their inputs to the same file.
func (p *plan) scratchOf(r *role) string {
	if !p.isSet("AFL_TMPDIR") {
		return ""
	}
	campaign := sha256.Sum256([]byte(resolve(p.Output)))
	return filepath.Join(p.getenv("AFL_TMPDIR"), fmt.Sprintf("dsssched-%x-%s", campaign[:4], r.name))
}

// command returns what would start the nth fuzzer at this moment, and the variables to add for it.
func (p *plan) command(n int) (settings, words []string) {
	r := &p.fuzzers[n]
	settings = slices.Concat(p.settings, r.settings)
	if scratch := p.scratchOf(r); scratch != "" {
		settings = append(settings, "AFL_TMPDIR="+scratch)
	}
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
	if timeout := p.timeoutOf(r); timeout > 0 {
		words = append(words, "-t", strconv.FormatInt(timeout.Milliseconds(), 10))
	}
	if p.cpus != nil {
		words = append(words, "-b", strconv.Itoa(p.cpus[n]))
	}
	return settings, slices.Concat(words, p.FuzzerFlags, []string{"--"}, r.build.command)
}

// environment returns what all fuzzers have in common, with the plug-in if they need it.
func (p *plan) environment(say func(string)) ([]string, error) {
	_, words := p.command(0)
	command := aflfuzz.ParseCommand(words)
	return command.Environment(p.Environ, say)
}

// print is --dry-run. A shell can read its lines.
func (p *plan) print(w io.Writer) {
	fmt.Fprintf(w, "# %s of %s on one daemon, which each finds through DSSSCHED_SOCKET.\n",
		english.Plural(len(p.fuzzers), "fuzzer", ""), safetext.Terminal(p.engine.String()))
	if p.engine.flags.Fuzzer.Kind() == aflfuzz.PlusPlus {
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

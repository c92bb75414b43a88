package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/triage"
)

// standInSeeds are tried in turn for a build that no file of the corpus suits.
var standInSeeds = []string{"0000000000000000\n", "\n"}

// A seeding gives each build a folder of the corpus's files that it survives, as copies named
// by their hash. Given the corpus itself, afl-fuzz would refuse to start over one file that
// hangs, pass over symbolic links, and under -N trim the user's files through its hard links.
type seeding struct {
	*plan
	say   func(string)
	files []string

	mu    sync.Mutex
	roles map[string]triage.Role // of the files that some build does not survive
}

// prepareSeeds returns the corpus as inputs for triage. It does so with an error too, since
// a build that crashes on everything has a bug to report.
func (p *plan) prepareSeeds(ctx context.Context, say func(string)) (inputs []triage.Input, err error) {
	s := &seeding{plan: p, say: say, roles: map[string]triage.Role{}}
	// Made now, so that a folder that cannot be made is not found out after hours.
	if err := os.MkdirAll(p.Corpus, 0o777); err != nil {
		return nil, fmt.Errorf("--corpus: %w", err)
	}
	if p.corpusIsReadOnly() {
		say(fmt.Sprintf("warning: %s is read-only, so it is neither added to nor pruned; the finds stay in %s", p.Corpus, p.Output))
	}
	if s.files, err = corpus.Files(p.Corpus, say); err != nil {
		return nil, fmt.Errorf("--corpus: %w", err)
	}
	if err := os.RemoveAll(filepath.Join(p.Output, seedFolder)); err != nil {
		return nil, err
	}
	var group errgroup.Group
	for _, b := range p.fuzzedBuilds() {
		group.Go(func() error { return s.seed(ctx, b) })
	}
	err = group.Wait()
	for _, file := range s.files {
		role, failed := s.roles[file]
		if !failed {
			role = triage.Queue
		}
		inputs = append(inputs, triage.Input{Path: file, Role: role})
	}
	return inputs, err
}

func (o *Options) corpusIsReadOnly() bool {
	err := unix.Access(o.Corpus, unix.W_OK)
	return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EROFS)
}

func (s *seeding) seed(ctx context.Context, b *build) error {
	sieve := &sieve{build: b, folder: s.seedsOf(b), timeout: s.hangTime()}
	defer sieve.close()
	if err := os.MkdirAll(sieve.folder, 0o700); err != nil {
		return err
	}
	outcomes := map[forkserver.Outcome]int{}
	for _, file := range s.files {
		input, err := s.read(file)
		if err != nil {
			s.say(fmt.Sprintf("warning: %v; that file is not fuzzed", err))
			continue
		}
		outcome, err := sieve.try(ctx, input)
		if err != nil {
			return err
		}
		outcomes[outcome]++
		s.record(file, outcome)
	}
	s.tell(b, outcomes)
	if sieve.kept == 0 {
		if err := s.standIn(ctx, sieve); err != nil {
			return err
		}
	}
	if sieve.seemsDeaf(ctx) {
		s.say("warning: every input so far has given the same coverage, so the target may not be reading its input; " +
			"it needs @@ among its arguments if it reads a file, and none if it reads standard input")
	}
	return nil
}

func (s *seeding) standIn(ctx context.Context, sieve *sieve) (err error) {
	program := sieve.build.program()
	var outcome forkserver.Outcome
	for _, input := range standInSeeds {
		if outcome, err = sieve.try(ctx, []byte(input)); err != nil {
			return err
		}
		if outcome == forkserver.Finished {
			lack := s.Corpus + " has no inputs yet, so fuzzing"
			if len(s.files) > 0 {
				lack = fmt.Sprintf("no file of %s suits %s, so it", s.Corpus, program)
			}
			s.say(lack + " starts from a line of text; one small valid input would take it much further")
			return nil
		}
	}
	return fmt.Errorf("%s %v even on a line of text, so there is nothing to start from; check its arguments, "+
		"put an input that it survives in %s, or raise --timeout", program, outcome, s.Corpus)
}

// read returns as much of a file as a fuzzer would use.
func (s *seeding) read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	input, err := io.ReadAll(io.LimitReader(file, forkserver.MaxInput+1))
	if len(input) > forkserver.MaxInput {
		s.say(fmt.Sprintf("%s is over 1 MiB, so only its start is fuzzed", path))
		input = input[:forkserver.MaxInput]
	}
	return input, err
}

func (s *seeding) record(file string, outcome forkserver.Outcome) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, failedElsewhere := s.roles[file]
	switch {
	case outcome == forkserver.Crashed:
		s.roles[file] = triage.Crash
	case outcome == forkserver.TimedOut && !failedElsewhere:
		s.roles[file] = triage.Hang
	}
}

func (s *seeding) tell(b *build, outcomes map[forkserver.Outcome]int) {
	const fate = "such files stay in the corpus and go into the report, but are not fuzzed on that build"
	if n := outcomes[forkserver.Crashed]; n > 0 {
		s.say(fmt.Sprintf("%s crashes on %s of %s; %s", b.program(), english.Plural(n, "file", ""), s.Corpus, fate))
	}
	if n := outcomes[forkserver.TimedOut]; n > 0 {
		s.say(fmt.Sprintf("%s needs over %v (see --timeout) for %s of %s; %s", b.program(), s.hangTime(), english.Plural(n, "file", ""), s.Corpus, fate))
	}
}

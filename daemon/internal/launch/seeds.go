package launch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/dustin/go-humanize/english"
	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/internal/aflout"
	"github.com/dsssched/dsssched/daemon/internal/corpus"
	"github.com/dsssched/dsssched/daemon/internal/triage"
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
	if _, err := os.Stat(p.Corpus); errors.Is(err, fs.ErrNotExist) {
		say(fmt.Sprintf("there is no %s yet; it will be made", p.Corpus))
	} else if s.files, err = corpus.Files(p.Corpus, say); err != nil {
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

func (s *seeding) seed(ctx context.Context, b *build) error {
	folder := s.seedsOf(b)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	server, err := forkserver.Start(ctx, forkserver.Options{Command: b.command})
	if err != nil {
		return err
	}
	defer server.Close()
	try := func(input []byte) (forkserver.Outcome, error) {
		result, err := server.Run(input, s.hangTime())
		if err != nil || result.Outcome != forkserver.Finished || len(input) == 0 { // afl-fuzz takes no empty seed
			return result.Outcome, err
		}
		return result.Outcome, os.WriteFile(filepath.Join(folder, aflout.HashName(input)), input, 0o600)
	}

	outcomes := map[forkserver.Outcome]int{}
	for _, file := range s.files {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		input, err := s.read(file)
		if err != nil {
			return err
		}
		outcome, err := try(input)
		if err != nil {
			return fmt.Errorf("running %s on %s: %w", b.program(), file, err)
		}
		outcomes[outcome]++
		s.record(file, outcome)
	}
	s.tell(b, outcomes)
	if seeds, err := os.ReadDir(folder); len(seeds) > 0 || err != nil {
		return err
	}

	var outcome forkserver.Outcome
	for _, input := range standInSeeds {
		if outcome, err = try([]byte(input)); err != nil {
			return err
		}
		if outcome == forkserver.Finished {
			s.say(fmt.Sprintf("%s has no input for %s to start from, so it starts from a line of text; "+
				"one small valid input would take it much further", s.Corpus, b.program()))
			return nil
		}
	}
	return fmt.Errorf("%s %v even on a line of text, so there is nothing to start from; check its arguments, "+
		"put an input that it survives in %s, or raise --timeout", b.program(), outcome, s.Corpus)
}

// read returns as much of a file as a fuzzer would use.
func (s *seeding) read(file string) ([]byte, error) {
	input, err := os.ReadFile(file)
	if len(input) > forkserver.MaxInput {
		s.say(fmt.Sprintf("%s is over 1 MiB, so only its start is fuzzed", file))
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

package fuzzer

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/mutate"
)

// open does everything that can go wrong before fuzzing, cheap checks first.
// Until the last steps it stores nothing that would count as an earlier run.
func (f *fuzzer) open() error {
	if f.AFLVariables {
		if err := f.readVariables(); err != nil {
			return err
		}
	}
	if err := f.check(); err != nil {
		return err
	}
	f.adoptFlags()
	tokens, err := f.loadDictionaries()
	if err != nil {
		return err
	}
	seeds, err := f.openFolders()
	if err != nil {
		return err
	}
	if f.target, err = f.startProgram(f.Target); err != nil {
		return err
	}
	f.adoptHarness()
	f.equip(tokens)
	if err := f.startCmpLog(); err != nil {
		return err
	}
	f.daemon, err = dss.Attach(dss.Options{
		Socket:   f.Socket,
		Target:   f.target.Path(),
		Name:     "dssfuzz " + f.Name,
		Output:   f.Output,
		Explores: f.canExplore(),
	})
	if err != nil {
		return err
	}
	f.report()
	if f.crashingSeeds, err = f.takeSeeds(seeds); err != nil {
		return err
	}
	if err := cmp.Or(f.recall(&f.crashes), f.recall(&f.hangs)); err != nil {
		return err
	}
	return f.dir.SetMain(f.Main)
}

func (o Options) check() error {
	switch {
	case o.Output == "":
		return errors.New("no output folder is named")
	case len(o.seedFolders()) == 0 && !o.Resume:
		return errors.New("no seed folder is named")
	case o.Timeout < 0:
		return fmt.Errorf("the timeout is %v but must be positive", o.Timeout)
	case o.MaxLength < 0 || o.MaxLength > forkserver.MaxInput:
		return fmt.Errorf("the longest input is to have %d bytes, but 1 to %d are possible",
			o.MaxLength, forkserver.MaxInput)
	case o.MinLength < 0 || o.MinLength > o.longest():
		return fmt.Errorf("the shortest input is to have %d bytes, but 1 to %d are possible", o.MinLength, o.longest())
	}
	return asm.OverrideError()
}

func (o *Options) longest() int { return cmp.Or(o.MaxLength, forkserver.MaxInput) }

func (f *fuzzer) loadDictionaries() (tokens [][]byte, err error) {
	for _, path := range f.Dictionaries {
		more, err := afl.ReadDictionary(path, func(message string) { f.notice("warning: %s", message) })
		if err != nil {
			return nil, err
		}
		f.notice("tokens in dictionary %s: %d", path, len(more))
		tokens = append(tokens, more...)
	}
	return tokens, nil
}

// openFolders takes the output folder, and returns the inputs for the dry run.
func (f *fuzzer) openFolders() ([]seed, error) {
	f.Resume = f.Resume && (len(f.seedFolders()) == 0 || afl.HoldsRun(f.Output, f.Name))
	seeds, err := f.readSeeds()
	if err != nil && (!f.Resume || f.ctx.Err() != nil) {
		return nil, err
	} else if err != nil {
		f.notice("warning: %v; resuming without it", err)
	}
	for _, folder := range f.Foreign {
		if _, err := os.ReadDir(folder); err != nil {
			f.notice("warning: foreign queue %s: %v; it is read as soon as it can be", folder, errors.Unwrap(err))
		}
	}
	if f.dir, err = afl.OpenOutput(f.Output, f.Name, f.Resume); err != nil || !f.Resume {
		return seeds, err
	}
	f.earlier = f.dir.History()
	f.history = f.earlier
	queue, err := f.readQueue()
	if err != nil {
		return nil, err
	}
	f.notice("resuming the run in %s: queue %d, after %v and %d executions",
		f.dir.Path(), len(queue), f.earlier.RunTime.Round(time.Second), f.earlier.Execs)
	return withNewSeeds(queue, seeds), nil
}

// equip makes the parts that depend on the target.
func (f *fuzzer) equip(tokens [][]byte) {
	source := rand.NewPCG(rand.Uint64(), rand.Uint64())
	if f.RandomSeed != nil {
		source.Seed(*f.RandomSeed, 0)
	}
	options := mutate.Options{Shortest: f.MinLength, Longest: f.longest(), Tokens: tokens}
	if !f.noAutoDictionary {
		options.Tokens = append(tokens, f.target.Dictionary()...)
		options.Constants = mutate.ConstantsOf(f.target.Path())
	}
	f.random = rand.New(source)
	f.mutator = mutate.New(source.Uint64(), options)
	f.mutator.Resume(readNotes(f.dir.Path(notesFile)))
	f.queue = newQueue(f.random, f.target.mapSize)
	f.coverage = coverage.NewMap(f.target.mapSize)
	f.crashes.kind = afl.Crashes
	f.hangs.kind = afl.Hangs
}

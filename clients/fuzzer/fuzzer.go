// Package fuzzer is a coverage-guided fuzzer for programs built with AFL's
// compilers. It is the whole of the dssfuzz command but its flags and its
// status line.
//
// It takes the order of its seeds from a dsssched daemon if there is one, and
// keeps its results in a folder with AFL++'s layout.
package fuzzer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/mutate"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/outdir"
)

// Options describes a run. Target, Output, and Seeds or Resume are required.
type Options struct {
	// Target is the program, its arguments and how it is run.
	Target forkserver.Options
	// Seeds is a folder of starting inputs, which is searched recursively.
	Seeds string
	// Resume continues the run in the output folder. If there is none, the run
	// starts from Seeds. Without Resume an earlier run is an error.
	Resume bool
	// Output is the folder that fuzzers working together share. This one writes
	// to Output/Name and takes over what is new in its neighbours' queues.
	Output string
	// Name defaults to "default".
	Name string
	// Main marks this fuzzer as the one that secondary afl-fuzz instances read.
	Main bool
	// Dictionaries are files or folders of tokens, as for afl-fuzz -x.
	Dictionaries []string
	// Timeout limits one execution. The default follows from the seeds' times,
	// or is that of the run being resumed.
	Timeout time.Duration
	// MaxLength bounds the inputs that mutation makes; a longer seed is cut to it
	// as it is mutated. The default is forkserver.MaxInput.
	MaxLength int
	// RandomSeed, if not nil, makes the run repeatable: it seeds the mutations,
	// and no choice depends on measured time. Set Timeout too.
	RandomSeed *uint64
	// Socket is the daemon's path. It defaults to DSSSCHED_SOCKET.
	Socket string

	// MaxExecs, if positive, ends the run after this many executions.
	MaxExecs int64
	// StopAtCrash ends the run when it has saved a crash.
	StopAtCrash bool

	// Notice receives warnings and news, a sentence at a time, and Progress the
	// statistics, about once a second. Fuzzing waits while they run.
	Notice   func(message string)
	Progress func(Stats)
}

// Stats describes a campaign so far, with the runs that it resumed.
type Stats struct {
	Elapsed        time.Duration
	Execs          int64
	ExecsPerSecond float64 // lately
	Queue          int     // inputs that are being fuzzed
	Edges          int     // that the queue reaches
	UnstableEdges  int     // that vary between runs of one input, and are ignored
	Crashes, Hangs int     // saved
	Daemon         dss.Stats
}

// errFinished unwinds a run that has reached one of its limits.
var errFinished = errors.New("finished")

// A fuzzer is the state of one Run.
type fuzzer struct {
	Options
	ctx    context.Context
	dir    *outdir.Dir
	server *forkserver.Server
	daemon *dss.Client

	mutator        *mutate.Mutator
	queue          *queue
	coverage       *coverage.Map
	crashes, hangs faults
	current        *entry    // being fuzzed
	trace          dss.Trace // memory for the trace of the last run

	mapSize        int
	timeout        time.Duration
	nextHangCheck  time.Duration
	busy           time.Duration // in the target
	execs          int64         // of this run alone
	serverFailures int           // in a row
	progress
}

// Run fuzzes until ctx ends or a limit in options is reached; neither is an
// error. It binds nothing to a CPU, though that is worth doing: a fuzzer and its
// target are fastest on one core.
func Run(ctx context.Context, options Options) (Stats, error) {
	f := newFuzzer(ctx, options)
	defer f.close()
	err := f.open()
	if err == nil {
		err = f.fuzz()
		err = cmp.Or(f.failure(err), f.writeStats())
	}
	return f.stats(), f.failure(err)
}

func newFuzzer(ctx context.Context, options Options) *fuzzer {
	options.Name = cmp.Or(options.Name, "default")
	return &fuzzer{Options: options, ctx: ctx, progress: progress{started: time.Now()}}
}

// failure returns err unless it stands for an ordinary end.
func (f *fuzzer) failure(err error) error {
	if errors.Is(err, errFinished) || f.ctx.Err() != nil && errors.Is(err, f.ctx.Err()) {
		return nil
	}
	return err
}

func (o Options) check() error {
	switch {
	case o.Output == "":
		return errors.New("no output folder is named")
	case o.Seeds == "" && !o.Resume:
		return errors.New("no seed folder is named")
	case o.Timeout < 0:
		return fmt.Errorf("the timeout is %v but must be positive", o.Timeout)
	case o.MaxLength < 0 || o.MaxLength > forkserver.MaxInput:
		return fmt.Errorf("the longest input is to have %d bytes, but 1 to %d are possible", o.MaxLength, forkserver.MaxInput)
	}
	return asm.OverrideError()
}

// open does everything that can go wrong before fuzzing, cheap checks first.
// Until the last steps it stores nothing that would count as an earlier run.
func (f *fuzzer) open() (err error) {
	if err := f.check(); err != nil {
		return err
	}
	tokens, err := f.loadDictionaries()
	if err != nil {
		return err
	}
	f.Resume = f.Resume && (f.Seeds == "" || outdir.HoldsRun(f.Output, f.Name))
	var seeds []seed
	if !f.Resume {
		if seeds, err = f.readSeeds(); err != nil {
			return err
		}
	}
	if f.dir, err = outdir.Open(f.Output, f.Name, f.Resume); err != nil {
		return err
	}
	if f.Resume {
		f.earlier = f.dir.History()
		f.history = f.earlier
		if seeds, err = f.readQueue(); err != nil {
			return err
		}
	}
	if err := f.startServer(); err != nil {
		return err
	}
	if f.daemon, err = dss.Attach(dss.Options{Socket: f.Socket, Target: f.server.Path(), Name: "dssfuzz " + f.Name}); err != nil {
		return err
	}

	random := rand.NewPCG(rand.Uint64(), rand.Uint64())
	if f.RandomSeed != nil {
		random.Seed(*f.RandomSeed, 0)
	}
	f.mutator = mutate.New(random, append(tokens, f.server.Dictionary()...), cmp.Or(f.MaxLength, forkserver.MaxInput))
	f.queue = newQueue(rand.New(random))
	f.mapSize = len(f.server.Map())
	f.coverage = coverage.NewMap(f.mapSize)
	f.crashes.kind, f.hangs.kind = outdir.Crashes, outdir.Hangs
	if err := f.takeSeeds(seeds); err != nil {
		return err
	}
	if err := cmp.Or(f.recall(&f.crashes), f.recall(&f.hangs)); err != nil {
		return err
	}
	return f.dir.SetMain(f.Main)
}

func (f *fuzzer) loadDictionaries() (tokens [][]byte, err error) {
	for _, path := range f.Dictionaries {
		more, err := mutate.LoadDictionary(path)
		if err != nil {
			return nil, err
		}
		tokens = append(tokens, more...)
	}
	return tokens, nil
}

func (f *fuzzer) startServer() error {
	target := f.Target
	if target.InputFile == "" && takesFile(target.Command) {
		// Unlike a temporary file, this one is reused after a SIGKILL.
		target.InputFile = f.dir.Path(".cur_input")
		_ = os.Remove(target.InputFile) // whatever is in the way shows when it is created
	}
	server, err := forkserver.Start(f.ctx, target)
	if err == nil {
		f.server = server
	}
	return err
}

// close only releases; all results are on disk by now.
func (f *fuzzer) close() {
	if f.server != nil {
		f.server.Close()
	}
	if f.daemon != nil {
		f.daemon.Close()
	}
	if f.dir != nil {
		f.dir.Close()
	}
}

func (f *fuzzer) notice(format string, args ...any) {
	if f.Notice != nil {
		f.Notice(fmt.Sprintf(format, args...))
	}
}

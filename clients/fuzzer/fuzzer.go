// Package fuzzer is a coverage-guided fuzzer for programs built with AFL's compilers
// or with libFuzzer. It is the whole of the dssfuzz command but its flags and its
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
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/mutate"
)

// Options describes a run. Target, Output, and Seeds or Resume are required.
type Options struct {
	// Target is the program, its arguments and how it is run.
	Target forkserver.Options
	// Seeds is a folder of starting inputs, which is searched recursively.
	Seeds string
	// MoreSeeds are further such folders.
	MoreSeeds []string
	// Resume continues the run in the output folder, and takes in the seeds that it
	// lacks. If there is none, the run starts from Seeds. Without Resume an earlier run is an error.
	Resume bool
	// Output is the folder that fuzzers working together share. This one writes
	// to Output/Name and takes over what is new in its neighbours' queues.
	Output string
	// Name defaults to "default".
	Name string
	// Main marks this fuzzer as the one that secondary afl-fuzz instances read.
	Main bool
	// Foreign are folders in which other programs keep inputs, as for afl-fuzz -F.
	Foreign []string
	// CmpLog is a build of the target that logs its comparisons (AFL_LLVM_CMPLOG=1). It
	// gets the same arguments, and may be the target itself. A libFuzzer binary needs none.
	CmpLog string
	// Dictionaries are files or folders of tokens, as for afl-fuzz -x.
	Dictionaries []string
	// Timeout limits one execution. The default follows from the seeds' times,
	// or is that of the run being resumed.
	Timeout time.Duration
	// MaxLength bounds the inputs that mutation makes; a longer seed is cut to it
	// as it is mutated. The default is forkserver.MaxInput.
	MaxLength int
	// MinLength is the least length of the inputs that mutation and trimming make.
	MinLength int
	// ExploreCrashes takes crashing seeds and keeps only inputs that crash, as afl-fuzz -C does.
	ExploreCrashes bool
	// SaveCrashingSeeds saves a seed that crashes like any other crash. Otherwise it is only skipped.
	SaveCrashingSeeds bool
	// AFLVariables has the run obey afl-fuzz's variables for a campaign, such as
	// AFL_EXIT_ON_TIME. Those for running a target are always obeyed.
	AFLVariables bool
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
	// Crashed says that the target has crashed in this run: on a new input, on a
	// seed, or on a crash that an earlier run saved.
	Crashed bool
}

// errFinished unwinds a run that has reached one of its limits.
var errFinished = errors.New("finished")

// A fuzzer is the state of one Run.
type fuzzer struct {
	Options
	settings
	ctx    context.Context
	dir    *afl.Output
	target *program
	daemon *dss.Client

	isLibFuzzer bool
	custom      custom

	random   *rand.Rand
	mutator  *mutate.Mutator
	shared   time.Time // when the mutator last read its peers' notes
	cmpLog   *cmpLog   // nil without comparison feedback
	queue    *queue
	coverage *coverage.Map
	crashes  findings
	hangs    findings
	turn     turn
	variants variants
	offers   [][]byte  // fetched from the daemon, and not yet run
	trace    dss.Trace // memory for the trace of the last run
	scratch  []byte    // memory for an input that trimming or a patch makes

	explorer  *mutate.Explorer // nil until the daemon asks for one
	explorers int              // so far

	timeout       time.Duration
	timeouts      timeouts
	busy          time.Duration // in the target
	trimmingTime  time.Duration // of busy
	execs         int64         // of this run alone
	crashed       bool
	crashingSeeds []seed // until fuzzing starts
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
		if f.failure(err) == nil && f.finalSync {
			err = f.syncAtEnd()
		}
		err = cmp.Or(f.failure(err), f.writeStats())
	}
	return f.stats(), f.failure(err)
}

func newFuzzer(ctx context.Context, options Options) *fuzzer {
	options.Name = cmp.Or(options.Name, "default")
	return &fuzzer{Options: options, settings: defaultSettings, ctx: ctx, progress: progress{started: time.Now()}}
}

// failure returns err unless it stands for an ordinary end.
func (f *fuzzer) failure(err error) error {
	if errors.Is(err, errFinished) || f.ctx.Err() != nil && errors.Is(err, f.ctx.Err()) {
		return nil
	}
	return err
}

// close only releases; all results are on disk by now.
func (f *fuzzer) close() {
	if f.target != nil {
		f.target.Close()
	}
	if f.cmpLog != nil {
		f.cmpLog.Close()
	}
	if f.daemon != nil {
		f.report()
		f.daemon.Close()
	}
	if f.dir != nil {
		f.saveNotes()
		f.dir.Close()
	}
}

func (f *fuzzer) notice(format string, args ...any) {
	if f.Notice != nil {
		f.Notice(fmt.Sprintf(format, args...))
	}
}

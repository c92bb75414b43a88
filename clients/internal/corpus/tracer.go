package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// DefaultTimeout is the time after which a run is a hang, unless the user says otherwise.
const DefaultTimeout = 10 * time.Second

// noAffinity is the variable by which a user keeps AFL's tools from choosing CPUs.
const noAffinity = "AFL_NO_AFFINITY"

// Options says how a [Tracer] runs inputs. The zero value will do.
type Options struct {
	Timeout   time.Duration         // DefaultTimeout if it is 0
	Jobs      int                   // one for each core if it is 0
	Extension string                // of the input file's name, for a target that goes by it
	Cache     string                // a folder in which traces outlast the process; see [CacheOf]
	Index     *Index                // spares the reading of files that have not changed; may be nil
	Progress  func(done, total int) // called after each run of a pass, by one goroutine at a time
}

// A Tracer runs inputs on one build, and remembers what each content did. Every run has a fresh
// process, even with a persistent target, so no trace depends on the inputs before it.
//
// Its methods may be called concurrently. It holds no process between calls.
type Tracer struct {
	build   *target.Build
	options Options
	id      string // of the build; empty if nothing is cached

	mu      sync.Mutex // held for a whole call
	runs    map[Digest]Run
	cached  map[Digest]Run // read from the cache, and not yet trusted
	unsaved bool           // the cache is out of date
}

// NewTracer starts nothing. The build stays the caller's to close.
func NewTracer(build *target.Build, options Options) *Tracer {
	options.Timeout = cmp.Or(options.Timeout, DefaultTimeout)
	options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
	if build.InputFile != "" { // there is only one such file
		options.Jobs = 1
	}
	t := &Tracer{build: build, options: options, runs: map[Digest]Run{}}
	if options.Cache != "" {
		t.id, _ = build.ID() // a build that cannot be read is not cached
	}
	t.cached = t.readCache()
	return t
}

// Build returns the build that is traced.
func (t *Tracer) Build() *target.Build { return t.build }

// Trace returns a File for each path. It runs each content that it does not know yet, once. If ctx
// ends or the target fails, it returns the error, and all the same the files that were done.
func (t *Tracer) Trace(ctx context.Context, paths []string) ([]File, error) {
	files := readFiles(ctx, paths, t.options.Index)
	return files, t.fill(ctx, files)
}

// fill gives each file that was read a Run or an Err.
func (t *Tracer) fill(ctx context.Context, files []File) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for i := range files {
		if f := &files[i]; f.Length > forkserver.MaxInput {
			f.Err = &afl.SizeError{Size: int64(f.Length), Limit: forkserver.MaxInput}
		}
	}
	unknown := t.unknown(files)
	err := t.adoptCached(ctx, unknown)
	if err == nil {
		err = t.run(ctx, t.unknown(unknown))
	}
	for i := range files {
		f := &files[i]
		if run, known := t.runs[f.Digest]; known {
			f.Run = run
		} else if f.Err == nil {
			f.Err = cmp.Or(err, fmt.Errorf("it %w", errChanged))
		}
	}
	return err
}

// edges counts the edges that are known to be reached by those of the files that finish.
func (t *Tracer) edges(files []File) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	files = slices.Clone(files)
	t.refresh(files)
	return edgesOf(filter(files, finishes)).size
}

// unknown returns a file for each content that has yet to be run.
func (t *Tracer) unknown(files []File) []File {
	return distinct(filter(files, func(f *File) bool {
		_, known := t.runs[f.Digest]
		return f.Err == nil && !known
	}))
}

// run runs each of the files, and adds the result to what is known of its content.
func (t *Tracer) run(ctx context.Context, files []File) error {
	if len(files) == 0 {
		return nil
	}
	todo := make(chan *File, len(files))
	for i := range files {
		todo <- &files[i]
	}
	close(todo)

	var (
		mu   sync.Mutex
		done int
	)
	record := func(f *File, run Run) {
		mu.Lock()
		defer mu.Unlock()
		if earlier, known := t.runs[f.Digest]; known {
			run = earlier.with(run)
		}
		_, isCached := t.cached[f.Digest]
		t.unsaved = t.unsaved || isCached != run.isCacheable()
		t.runs[f.Digest] = run
		if done++; t.options.Progress != nil {
			t.options.Progress(done, len(files))
		}
	}

	jobs, allowed := min(t.options.Jobs, len(files)), cpus.Allowed()
	group, running := errgroup.WithContext(ctx)
	for job := range jobs {
		cpu := anyCPU
		// With fewer jobs than CPUs, the kernel knows better which are free.
		if jobs == len(allowed) && !afl.IsOn(noAffinity) {
			cpu = allowed[job]
		}
		group.Go(func() error { return t.work(running, cpu, todo, record) })
	}
	err := group.Wait()
	return cmp.Or(context.Cause(ctx), err)
}

const anyCPU = -1

// work runs files on a fork server of its own. It passes over one that has changed.
func (t *Tracer) work(ctx context.Context, cpu int, todo <-chan *File, record func(*File, Run)) error {
	server, err := t.build.Serve(ctx, target.ServerOptions{Extension: t.options.Extension})
	if err != nil {
		return err
	}
	defer server.Close()
	if cpu != anyCPU {
		runtime.LockOSThread() // never unlocked, so the bound thread ends with the goroutine
		for _, thread := range []int{0, server.PID()} {
			_ = errors.Join(cpus.Bind(thread, cpu), cpus.TakeTurns(thread)) // only speed is at stake
		}
	}
	for f := range todo {
		input, err := f.Read()
		if err != nil {
			continue
		}
		result, err := server.Run(input, t.options.Timeout)
		if err = cmp.Or(ctx.Err(), err); err != nil { // a run that was cut short shows nothing
			return fmt.Errorf("running %s: %w", show(f.Path), err)
		}
		words := slices.Clone(trace.FromCounts(server.Map())) // without the room to grow
		if len(words) > shmproto.MaxTrace {
			return fmt.Errorf("running %s: %w", show(f.Path), errLongTrace)
		}
		record(f, Run{Outcome: result.Outcome, Signal: result.Signal, Time: result.Time, Trace: words, runs: 1})
	}
	return nil
}

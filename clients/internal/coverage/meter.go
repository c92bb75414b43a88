// Package coverage measures which lines of a target the inputs reach, and which branches block the
// rest. It needs no build of its own: any with -g will do, the one that is being fuzzed included.
//
// A Meter cuts the target's code into blocks, and runs the inputs with a breakpoint on each, the
// shortest input first. Debug information turns blocks into lines. AFL's edges are not needed for
// that. Where they are at hand they spare most runs, and tie the lines to the fuzzer's seeds.
package coverage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/corpus"
	"github.com/dsssched/dsssched/clients/internal/coverage/breakpoint"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// Options say how a Meter works. The zero value will do.
type Options struct {
	Timeout   time.Duration // for one run; corpus.DefaultTimeout if it is 0
	Jobs      int           // one for each core if it is 0
	Extension string        // of the input file's name, with its dot
	// Moved maps a folder that the debug information names to where its files are now.
	Moved map[string]string
	// SystemHeaders counts the headers in /usr/include too, but for the standard libraries.
	SystemHeaders bool
	// Untraced promises that no input has a trace, which spares the search for the edges.
	Untraced bool
	// Progress is called after each run, by several goroutines.
	Progress func(total int)
}

// A Meter keeps the coverage of one build. Its methods may be called concurrently. It holds no
// process between calls.
type Meter struct {
	build   *target.Build
	options Options
	edges   *source.Edges // nil if they cannot be placed
	adding  sync.Mutex

	mu sync.Mutex
	program
	inputs   map[inputKey]*input
	pending  []*input
	measured int
	// byEdge has the shortest few of the measured inputs that hit each edge and finish.
	byEdge [][]*input
	places map[uint32]Place
	notes  []string

	unreadable      int
	firstUnreadable string
}

// inputsPerEdge is how many inputs the source view lists for a line.
const inputsPerEdge = 3

type input struct {
	path     string
	length   int
	trace    trace.Trace // nil once it is measured
	finishes bool
	done     bool
}

type inputKey struct {
	digest corpus.Digest
	path   string // if there is no digest
}

func byLength(a, b *input) int { return cmp.Or(a.length-b.length, cmp.Compare(a.path, b.path)) }

// Open reads a build and the libraries that it loads. The caller must Close the Meter, and the build after it.
func Open(ctx context.Context, build *target.Build, options Options) (*Meter, error) {
	options.Timeout = cmp.Or(options.Timeout, corpus.DefaultTimeout)
	options.Jobs = cmp.Or(options.Jobs, runtime.GOMAXPROCS(0))
	if build.InputFile != "" { // there is only one such file
		options.Jobs = 1
	}
	m := &Meter{build: build, options: options, inputs: map[inputKey]*input{}, program: newProgram()}
	m.places = map[uint32]Place{}
	// Only a run tells which libraries there are, and what a script starts.
	err := m.withRunner(anyCPU, func(*block) bool { return false }, func(r *breakpoint.Runner) error {
		r.Timeout = min(r.Timeout, time.Second)
		_, err := r.Run(ctx, nil)
		return err
	})
	if err == nil && len(m.files) == 0 {
		err = fmt.Errorf("%s has no debug information for its own code; build it with -g "+
			"(in Cargo.toml: debug = true), and do not strip it", build.Name())
	}
	if err != nil {
		m.Close()
		return nil, err
	}
	if !options.Untraced {
		if m.edges, err = build.Edges(ctx); err != nil {
			m.note(fmt.Sprintf("%s: %v", build.Name(), err))
		}
	}
	return m, nil
}

// Close releases the files.
func (m *Meter) Close() {
	for _, module := range m.modules {
		if module.Source != nil {
			module.Source.Close()
		}
	}
}

func (m *Meter) note(text string) {
	if !slices.Contains(m.notes, text) {
		m.notes = append(m.notes, text)
	}
}

// Add measures the files that are new to it. One with a trace is run only if no input as short has hit
// all its edges. If ctx ends, that is no error: the rest stay unchecked until the next Add.
func (m *Meter) Add(ctx context.Context, files []corpus.File) error {
	m.adding.Lock()
	defer m.adding.Unlock()
	m.enqueue(files)
	for {
		chosen := m.choose()
		if len(chosen) == 0 || ctx.Err() != nil {
			return nil
		}
		if err := m.run(ctx, chosen); err != nil && ctx.Err() == nil {
			return err
		}
	}
}

func (m *Meter) enqueue(files []corpus.File) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, f := range files {
		key := inputKey{digest: f.Digest}
		if f.Digest == (corpus.Digest{}) {
			key.path = f.Path
		}
		if m.inputs[key] != nil {
			continue
		}
		in := &input{path: f.Path, length: f.Length, trace: f.Trace, finishes: f.Outcome == forkserver.Finished}
		if key.path != "" {
			if info, err := os.Stat(f.Path); err == nil { // else the run says why
				in.length = int(info.Size())
			}
		}
		m.inputs[key] = in
		m.pending = append(m.pending, in)
	}
	slices.SortFunc(m.pending, byLength)
}

// choose settles the pending inputs that can add nothing, and returns those that are worth a run now.
func (m *Meter) choose() (chosen []*input) {
	m.mu.Lock()
	defer m.mu.Unlock()
	traced := slices.ContainsFunc(m.pending, func(in *input) bool { return in.trace != nil })
	edgesTell := traced && m.isInstrumented()
	promised := map[uint32]bool{} // the edges of the chosen inputs
	for _, in := range m.pending {
		if in.done {
			continue
		}
		adds, waits := !edgesTell || len(in.trace) == 0, false
		for _, word := range in.trace {
			if edge := trace.Edge(word); !m.isHitBy(edge, in.length) {
				adds, waits = adds || !promised[edge], true
				promised[edge] = promised[edge] || in.finishes
			}
		}
		if adds {
			chosen = append(chosen, in)
		} else if !waits {
			m.settle(in)
		}
	}
	m.pending = slices.DeleteFunc(m.pending, func(in *input) bool { return in.done })
	return chosen
}

// isHitBy reports whether a measured input of at most some length hits an edge.
func (m *Meter) isHitBy(edge uint32, length int) bool {
	inputs := m.inputsOf(edge)
	return len(inputs) > 0 && inputs[0].length <= length
}

func (m *Meter) inputsOf(edge uint32) []*input {
	if int(edge) >= len(m.byEdge) {
		return nil
	}
	return m.byEdge[edge]
}

// settle counts an input as measured.
func (m *Meter) settle(in *input) {
	m.measured++
	for _, word := range in.trace {
		edge := int(trace.Edge(word))
		if edge >= len(m.byEdge) {
			m.byEdge = append(m.byEdge, make([][]*input, edge+1-len(m.byEdge))...)
		}
		if few := m.byEdge[edge]; in.finishes && (len(few) < inputsPerEdge || in.length < few[len(few)-1].length) {
			m.byEdge[edge] = shortestOf(append(few, in))
		}
	}
	in.done, in.trace = true, nil
}

func shortestOf(inputs []*input) []*input {
	slices.SortFunc(inputs, byLength)
	inputs = slices.Compact(inputs)
	return inputs[:min(len(inputs), inputsPerEdge)]
}

// run measures inputs, which ascend in length. So each runner can forget a block at its first hit.
func (m *Meter) run(ctx context.Context, inputs []*input) error {
	const inputsPerJob = 50 // each job has to stop at every block for itself
	jobs, allowed := min(m.options.Jobs, 1+len(inputs)/inputsPerJob), cpus.Allowed()
	wanted := func(b *block) bool { return b.input == nil || byLength(b.input, inputs[0]) > 0 }
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for job := range jobs {
		cpu := anyCPU
		if jobs == len(allowed) && !afl.IsOn("AFL_NO_AFFINITY") { // else the kernel knows better which are free
			cpu = allowed[job]
		}
		group.Go(func() error {
			return m.withRunner(cpu, wanted, func(r *breakpoint.Runner) error {
				for i := taken.Add(1) - 1; i < int64(len(inputs)); i = taken.Add(1) - 1 {
					if err := m.runOne(ctx, r, inputs[i]); err != nil {
						return err
					}
					if m.options.Progress != nil {
						m.options.Progress(len(inputs))
					}
				}
				return nil
			})
		})
	}
	return group.Wait()
}

func (m *Meter) runOne(ctx context.Context, runner *breakpoint.Runner, in *input) error {
	data, unreadable := afl.ReadInput(in.path, target.MaxInput)
	var hits []breakpoint.Hit
	if unreadable == nil {
		var err error
		if hits, err = runner.Run(ctx, data); err != nil {
			return fmt.Errorf("running %s: %w", m.build.Name(), err)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if unreadable != nil {
		if m.unreadable++; m.unreadable == 1 {
			m.firstUnreadable = fmt.Sprintf("%s: %v", in.path, unreadable)
		}
		in.done = true
		return nil
	}
	for _, hit := range hits {
		m.blocksOf[hit.Module][hit.Block].record(in, hit.Fault)
	}
	m.settle(in)
	return nil
}

const anyCPU = -1

// withRunner calls use on a thread of its own, whose end kills whatever is left of the target.
func (m *Meter) withRunner(cpu int, wanted func(*block) bool, use func(*breakpoint.Runner) error) error {
	folder, err := os.MkdirTemp(os.Getenv("AFL_TMPDIR"), "dsssched-coverage-")
	if err != nil {
		return fmt.Errorf("no folder for the target's input: %w; set TMPDIR to one that you can write to", err)
	}
	defer os.RemoveAll(folder)
	path, err := filepath.Abs(cmp.Or(m.build.InputFile, filepath.Join(folder, "input"+m.options.Extension)))
	if err != nil {
		return err
	}
	runner := breakpoint.NewRunner(breakpoint.Options{
		Command: m.build.Cmd, Input: path, Timeout: m.options.Timeout, Load: m.load,
		Wanted: func(module *breakpoint.Module, i int) bool {
			m.mu.Lock()
			defer m.mu.Unlock()
			return wanted(&m.blocksOf[module][i])
		},
	})
	var thread errgroup.Group
	thread.Go(func() error {
		runtime.LockOSThread()
		if cpu != anyCPU { // a stop costs much less if both sides share a CPU
			_ = errors.Join(cpus.Bind(0, cpu), cpus.TakeTurns(0)) // only speed is at stake
		}
		defer runner.Close()
		return use(runner)
	})
	return thread.Wait()
}

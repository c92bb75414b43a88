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
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"time"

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

	union *union // nil unless it is from NewUnion
}

// inputsPerEdge is how many inputs the source view lists for a line.
const inputsPerEdge = 3

type input struct {
	path     string
	length   int
	trace    trace.Trace // nil once it is measured
	finishes bool
	done     bool // it is not to be run
	counted  bool // among the measured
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
			m.note(err.Error())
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
		} else {
			m.withdraw(inputKey{path: f.Path})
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

// withdraw keeps a file from counting twice that came first without its trace, for lack of time.
func (m *Meter) withdraw(key inputKey) {
	in := m.inputs[key]
	if in == nil {
		return
	}
	if in.counted {
		m.measured--
	}
	in.done = true
	delete(m.inputs, key)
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
	in.done, in.counted, in.trace = true, true, nil
}

func shortestOf(inputs []*input) []*input {
	slices.SortFunc(inputs, byLength)
	inputs = slices.Compact(inputs)
	return inputs[:min(len(inputs), inputsPerEdge)]
}

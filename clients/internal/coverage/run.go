package coverage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/cpus"
	"github.com/dsssched/dsssched/clients/internal/coverage/breakpoint"
	"github.com/dsssched/dsssched/clients/target"
)

// A pass runs inputs that ascend in length. So once a block has been hit, no input that has yet to
// begin can be the shortest for it, and all jobs can forget it. The Meter's lock guards a pass.
type pass struct {
	*Meter
	inputs []*input
	begun  int
	hits   []breakpoint.Hit
}

func (m *Meter) run(ctx context.Context, inputs []*input) error {
	const inputsPerJob = 20 // each job starts the target
	p := &pass{Meter: m, inputs: inputs}
	jobs, allowed := min(m.options.Jobs, 1+len(inputs)/inputsPerJob), cpus.Allowed()
	group, ctx := errgroup.WithContext(ctx)
	for job := range jobs {
		cpu := anyCPU
		if jobs == len(allowed) && !afl.IsOn("AFL_NO_AFFINITY") { // else the kernel knows better which are free
			cpu = allowed[job]
		}
		group.Go(func() error { return p.work(ctx, cpu) })
	}
	return group.Wait()
}

func (p *pass) work(ctx context.Context, cpu int) error {
	var in *input
	wanted := func(b *block) bool { return b.input == nil || byLength(in, b.input) < 0 }
	return p.withRunner(cpu, wanted, func(runner *breakpoint.Runner) error {
		for forgotten := 0; ; {
			var hits []breakpoint.Hit
			if in, hits = p.next(); in == nil {
				return nil
			}
			runner.Forget(hits[forgotten:])
			forgotten = len(hits)
			data, err := afl.ReadInput(in.path, target.MaxInput)
			if err != nil {
				p.skip(in, err)
			} else if hits, err = runner.Run(ctx, data); err != nil {
				return fmt.Errorf("running %s: %w", p.build.Name(), err)
			} else {
				p.record(in, hits)
			}
			if p.options.Progress != nil {
				p.options.Progress(len(p.inputs))
			}
		}
	})
}

// next returns an input or nil, and the hits of earlier ones.
func (p *pass) next() (*input, []breakpoint.Hit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.begun == len(p.inputs) {
		return nil, nil
	}
	p.begun++
	return p.inputs[p.begun-1], p.hits
}

func (p *pass) skip(in *input, reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.unreadable++; p.unreadable == 1 {
		p.firstUnreadable = fmt.Sprintf("%s: %v", in.path, reason)
	}
	in.done = true
}

func (p *pass) record(in *input, hits []breakpoint.Hit) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, hit := range hits {
		p.blocksOf[hit.Module][hit.Block].record(in, hit.Fault)
	}
	p.hits = append(p.hits, hits...)
	p.settle(in)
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

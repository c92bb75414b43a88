package cause

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/internal/coverage/breakpoint"
	"github.com/dsssched/dsssched/clients/source"
)

// parting returns the condition at which two runs are first seen to go different ways, or nil if
// they go the same way up to the fault or cannot be followed.
func (s *search) parting(ctx context.Context, crashing, passing *run) *Place {
	orders, err := s.orderEdges(ctx, crashing, passing)
	if err != nil {
		return nil
	}
	ours, theirs := orders[0], orders[1]
	for len(ours) > 0 && len(theirs) > 0 && ours[0] == theirs[0] {
		ours, theirs = ours[1:], theirs[1:]
	}
	if len(ours) == 0 || len(theirs) == 0 {
		return nil
	}
	// The next new edges differ. If the passing run reaches the crashing one's edge later, it is the one
	// that has branched off, so the conditions before its own edge come first.
	first, second := s.edges.Branches(ours[0]), s.edges.Branches(theirs[0])
	if slices.Contains(theirs, ours[0]) {
		first, second = second, first
	}
	shared := slices.DeleteFunc(slices.Clone(first), func(f source.Frame) bool { return !slices.Contains(second, f) })
	for _, branch := range slices.Concat(shared, first, second) {
		if !source.IsRuntimeFile(branch.File) {
			return new(placeOf(branch))
		}
	}
	return nil
}

// orderEdges returns each run's edges in the order of their first hits. A trace has no order, so
// it repeats the runs with a breakpoint on each edge.
func (s *search) orderEdges(ctx context.Context, runs ...*run) (orders [][]uint32, err error) {
	folder, err := os.MkdirTemp(os.Getenv("AFL_TMPDIR"), "dsssched-cause-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	build := s.executor.traced
	path, err := filepath.Abs(cmp.Or(build.InputFile, filepath.Join(folder, "input"+s.executor.Reproducer.Extension)))
	if err != nil {
		return nil, err
	}
	sites := slices.DeleteFunc(s.edges.Sites(), func(site source.Site) bool {
		return !slices.ContainsFunc(runs, func(r *run) bool { return r.has(site.Edge) })
	})
	points := newBreakpoints(sites)
	defer points.close()
	var thread errgroup.Group
	thread.Go(func() error {
		runtime.LockOSThread() // for good: the thread's end kills what is left of the target
		runner := breakpoint.NewRunner(breakpoint.Options{
			Command: build.Cmd, Input: path, Timeout: s.Timeout, Load: points.load,
			Wanted: func(*breakpoint.Module, int) bool { return true },
		})
		defer runner.Close()
		for _, r := range runs {
			hits, err := runner.Run(ctx, r.data)
			if err != nil {
				return err
			}
			orders = append(orders, points.edgesOf(hits, r))
		}
		return nil
	})
	err = thread.Wait()
	return orders, err
}

// breakpoints gives a breakpoint.Runner one block for each site, and turns its hits back into edges.
type breakpoints struct {
	edges   map[source.Site][]uint32 // by module and address; a select gives two edges one address
	modules map[string]*breakpoint.Module
}

func newBreakpoints(sites []source.Site) *breakpoints {
	b := &breakpoints{edges: map[source.Site][]uint32{}, modules: map[string]*breakpoint.Module{}}
	for _, site := range sites {
		at := source.Site{Module: site.Module, Address: site.Address}
		b.edges[at] = append(b.edges[at], site.Edge)
	}
	return b
}

func (b *breakpoints) load(path string) (m *breakpoint.Module, err error) {
	if m = b.modules[path]; m != nil {
		return m, nil
	}
	m = &breakpoint.Module{}
	for at := range b.edges {
		if at.Module == path {
			m.Blocks = append(m.Blocks, source.Block{Low: at.Address, High: at.Address + 1})
		}
	}
	slices.SortFunc(m.Blocks, func(a, b source.Block) int { return cmp.Compare(a.Low, b.Low) })
	// The dynamic linker tells when it has loaded a library.
	if len(m.Blocks) > 0 || strings.HasPrefix(filepath.Base(path), "ld-") {
		m.Source, err = source.Open(path)
	}
	b.modules[path] = m
	return m, err
}

func (b *breakpoints) edgesOf(hits []breakpoint.Hit, r *run) (order []uint32) {
	seen := map[uint32]bool{}
	for _, hit := range hits {
		at := source.Site{Module: hit.Module.Source.Path(), Address: hit.Module.Blocks[hit.Block].Low}
		for _, edge := range b.edges[at] {
			if r.has(edge) && !seen[edge] {
				seen[edge] = true
				order = append(order, edge)
			}
		}
	}
	return order
}

func (b *breakpoints) close() {
	for _, m := range b.modules {
		if m.Source != nil {
			m.Source.Close()
		}
	}
}

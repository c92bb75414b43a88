package corpus

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/internal/setcover"
)

// Growth describes a corpus folder, and the finds that may add to it.
type Growth struct {
	Folder string   // created if it is missing
	Finds  []string // fuzzers' output folders, or plain ones
	// Prune also removes the folder's files whose coverage others have.
	Prune bool
	// Keep lists paths in Folder that stay even so, as do inputs that crash or hang.
	Keep []string

	Target    []string
	InputFile string // as in Source
	Extension string
	Timeout   time.Duration // DefaultTimeout if it is 0
	Jobs      int           // one for each core if it is 0
	Note      func(text string)
}

// Grown is the result of Grow. Before counts the folder's distinct usable inputs.
type Grown struct {
	Before, Added, Removed int
	EdgesBefore, Edges     int
}

// Grow adds to a folder as few and as short finds as give it all their coverage. It
// names them by their SHA-1, renames nothing, and loses nothing if it is killed.
func Grow(ctx context.Context, g Growth) (Grown, error) {
	if err := CheckInPlace(g.Folder); err != nil {
		return Grown{}, err
	}
	if err := os.MkdirAll(g.Folder, 0o777); err != nil {
		return Grown{}, err
	}
	// A fuzzer that is still running may trim a find between its trace and its copy.
	const tries = 3
	for try := 1; ; try++ {
		grown, err := g.attempt(ctx)
		if _, stale := errors.AsType[staleError](err); !stale || try == tries {
			return grown, err
		}
	}
}

func (g *Growth) attempt(ctx context.Context) (Grown, error) {
	source := Source{
		Inputs:    append([]string{g.Folder}, g.Finds...),
		Target:    g.Target,
		InputFile: g.InputFile,
		Extension: g.Extension,
		Timeout:   cmp.Or(g.Timeout, DefaultTimeout),
		Shortcut:  true,
		Jobs:      cmp.Or(g.Jobs, runtime.GOMAXPROCS(0)),
		Note:      g.Note,
		terse:     true,
	}
	c, err := Load(ctx, source)
	if errors.Is(err, errNoFiles) {
		return Grown{}, nil
	} else if err != nil {
		return Grown{}, err
	}
	old, news := c.newsworthy()
	wanted := change{keep: slices.Concat(old, news), naming: HashNames, prune: g.Prune, spare: g.Keep}
	if g.Prune && c.AllEqual() {
		source.notef("%s is not pruned, since no trace tells its inputs apart", show(g.Folder))
		wanted.prune = false
	}
	if wanted.prune {
		wanted.keep = c.minimal(wanted.keep, func(seed *Seed) []uint32 { return seed.Trace })
	}
	done, err := c.update(ctx, wanted, g.Note)
	return Grown{
		Before:      len(old),
		Added:       done.added,
		Removed:     done.removed,
		EdgesBefore: c.edges(old),
		Edges:       c.edges(wanted.keep),
	}, err
}

// newsworthy returns the seeds of the home folder, and a small set of the others
// that has every pair that those lack.
func (c *Corpus) newsworthy() (old, news []int) {
	known := newPairSet()
	var finds []int
	for i := range c.Seeds {
		if len(c.Seeds[i].atHome()) == 0 {
			finds = append(finds, i)
			continue
		}
		old = append(old, i)
		known.add(c.Seeds[i].Trace)
	}
	return old, c.minimal(finds, func(seed *Seed) []uint32 { return slices.DeleteFunc(slices.Clone(seed.Trace), known.has) })
}

// minimal returns a few of the candidates that have all the bits of their rows.
func (c *Corpus) minimal(candidates []int, row func(*Seed) []uint32) []int {
	problem := c.problem(candidates, row)
	if problem.Bits() == 0 {
		return nil
	}
	chosen := problem.Minimal()
	for k := range chosen {
		chosen[k] = candidates[chosen[k]]
	}
	slices.Sort(chosen)
	return chosen
}

func (c *Corpus) problem(candidates []int, row func(*Seed) []uint32) *setcover.Problem {
	rows := make([][]uint32, len(candidates))
	lengths := make([]uint32, len(candidates))
	for k, i := range candidates {
		rows[k] = row(&c.Seeds[i])
		lengths[k] = c.Seeds[i].Length
	}
	return setcover.New(rows, lengths)
}

func (c *Corpus) all() []int {
	all := make([]int, len(c.Seeds))
	for i := range all {
		all[i] = i
	}
	return all
}

package corpus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/policy"
)

// Growth describes a corpus folder, and the finds that may add to it.
type Growth struct {
	Folder string    // created if it is missing
	Finds  []string  // fuzzers' output folders, or plain ones
	Builds []*Tracer // every build whose coverage counts; the first is the one that Grown describes

	// Prune also removes each file of the folder that adds nothing on any build.
	Prune bool
	// Keep lists files and folders that stay even so.
	Keep []string

	// Deadline, unless it is zero, is when the last run must end. Grow then removes nothing, and
	// adds unchecked each find for which its fuzzer claimed a new edge.
	Deadline time.Time
	Note     func(text string)
}

// Grown is the result of Grow.
type Grown struct {
	Before, Added, Removed int // Before counts the folder's distinct files
	EdgesBefore, Edges     int
	CutShort               bool // by the deadline, so the edges may be more than is said
}

// Grow adds to a folder as few and as short finds as give it every edge that they reach on any build.
// It names them by their SHA-1, renames nothing, and loses nothing if it is killed.
//
// A new hit count alone does not earn a find a place: a minute of fuzzing yields hundreds of those.
func Grow(ctx context.Context, g Growth) (Grown, error) {
	if err := CheckInPlace(g.Folder); err != nil {
		return Grown{}, err
	}
	if err := os.MkdirAll(g.Folder, 0o777); err != nil {
		return Grown{}, err
	}
	old, finds, err := g.read(ctx)
	if err != nil {
		return Grown{}, err
	}
	running := ctx
	if !g.Deadline.IsZero() {
		var cancel context.CancelFunc
		running, cancel = context.WithDeadline(ctx, g.Deadline)
		defer cancel()
	}

	change := change{folder: g.Folder, listed: pathsOf(old), naming: HashNames, note: g.Note}
	added, err := g.choose(running, old, finds)
	stays := slices.Concat(old, added)
	if g.Prune && err == nil {
		stays, err = g.prune(running, old, added, &change)
	}
	grown := Grown{CutShort: errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil}
	if err != nil && !grown.CutShort {
		return Grown{}, err
	}
	inFolder := digestsOf(old)
	change.add = filter(stays, func(f *File) bool { return !inFolder[f.Digest] })
	grown.Added, grown.Removed, err = change.apply(ctx)

	grown.Before = len(distinct(filter(old, (*File).wasRead)))
	grown.EdgesBefore, grown.Edges = g.Builds[0].edges(old), g.Builds[0].edges(stays)
	return grown, err
}

// read returns the folder's files, and a find for each content that it lacks.
func (g *Growth) read(ctx context.Context) (old, finds []File, err error) {
	index := g.Builds[0].options.Index
	own, err := Files(g.Folder, func(string) {})
	if err != nil {
		return nil, nil, err
	}
	old = readFiles(ctx, own, index)
	copies := Copies{}
	for i := range old {
		copies.Add(&old[i])
	}
	var paths []string
	for _, folder := range g.Finds {
		inputs, err := afl.ListInputs(folder, func(afl.Input, string) {})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, nil, err
		}
		for _, input := range inputs {
			if !copies.Has(input.Path) {
				paths = append(paths, input.Path)
			}
		}
	}
	inFolder := digestsOf(old)
	isNew := func(f *File) bool { return f.Err == nil && !inFolder[f.Digest] }
	return old, distinct(filter(readFiles(ctx, paths, index), isNew)), context.Cause(ctx)
}

// Copies tells which entries of a queue are seeds that the fuzzer has left as they were, without reading
// them. It holds the length of each seed by its HashName, under which the fuzzer must have been given it.
type Copies map[string]int

// Add takes a seed.
func (c Copies) Add(f *File) {
	if f.HashName != "" {
		c[f.HashName] = f.Length
	}
}

// Has goes by the length too, since a fuzzer may trim an entry.
func (c Copies) Has(path string) bool {
	length, isSeed := c[afl.ParseName(filepath.Base(path)).Original]
	if !isSeed {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.Size() == int64(length)
}

// mayHaveNewEdge goes by the name that the fuzzer gave a find, which may say nothing.
func mayHaveNewEdge(f *File) bool {
	name := afl.ParseName(filepath.Base(f.Path))
	return name.NewEdge || name.ID < 0
}

func finishes(f *File) bool { return f.Err == nil && f.Outcome == forkserver.Finished }

// trace returns a copy of the files for each build. After an error the copies have what is known.
func (g *Growth) trace(ctx context.Context, files []File) (builds [][]File, err error) {
	for _, tracer := range g.Builds {
		traced := slices.Clone(files)
		if failure := tracer.fill(ctx, traced); err == nil {
			err = failure
		}
		builds = append(builds, traced)
	}
	return builds, err
}

// settled is trace, with the inputs that finish run again.
func (g *Growth) settled(ctx context.Context, files []File, e effort) (builds [][]File, err error) {
	builds, err = g.trace(ctx, files)
	for build := 0; build < len(builds) && err == nil; build++ {
		err = g.Builds[build].settle(ctx, builds[build], e, finishes)
	}
	return builds, err
}

// choose returns the finds to add. It does so after an error too.
func (g *Growth) choose(ctx context.Context, old, finds []File) ([]File, error) {
	before, oldErr := g.trace(ctx, old)
	_, likelyErr := g.trace(ctx, filter(finds, mayHaveNewEdge)) // these first, in case time runs out
	builds, err := g.trace(ctx, finds)
	chosen := coverOfNewEdges(before, builds)
	for build, tracer := range g.Builds {
		// Only if some of these have edges by chance is it worth running all the finds again.
		if err == nil && !tracer.keepTheirEdges(ctx, filter(pick(builds[build], chosen), finishes)) {
			builds, err = g.settled(ctx, finds, toDescribe)
			chosen = coverOfNewEdges(before, builds)
			break
		}
	}
	for i := range finds {
		// A find that the fuzzer ran in time is over the limit only because the machine is busy.
		unchecked := slices.ContainsFunc(builds, func(files []File) bool {
			return errors.Is(files[i].Err, context.DeadlineExceeded)
		})
		if (unchecked || builds[0][i].Outcome == forkserver.TimedOut) && mayHaveNewEdge(&finds[i]) {
			chosen = append(chosen, i)
		}
	}
	return distinct(pick(finds, chosen)), cmp.Or(oldErr, likelyErr, err)
}

// coverOfNewEdges returns the indexes of a few finds that have every edge which the old files lack.
// Both lists hold the files of each build.
func coverOfNewEdges(old, finds [][]File) []int {
	return minimal(problemOf(finds, func(build int) func(*Run) []uint32 {
		known := edgesOf(filter(old[build], finishes))
		return func(r *Run) []uint32 {
			if r.Outcome != forkserver.Finished {
				return nil
			}
			return slices.DeleteFunc(r.Edges(), func(edge uint32) bool {
				return known.has(edge) || has(r.Sometimes, edge) && !r.takesOften(edge)
			})
		}
	}))
}

// prune returns the files that stay, of the old and the added ones, and puts the rest into the change.
// After an error all stay.
func (g *Growth) prune(ctx context.Context, old, added []File, change *change) (stays []File, err error) {
	keep := slices.Concat(g.Keep, g.Finds)
	for _, tracer := range g.Builds {
		keep = append(keep, namedFiles(tracer.build)...)
	}
	isSpared := sparing(g.Folder, keep)
	stays = filter(old, func(f *File) bool { return isSpared(f.Path) })
	judged := slices.Concat(filter(old, func(f *File) bool { return !isSpared(f.Path) }), added)
	builds, err := g.settled(ctx, judged, toRemove)
	if err != nil {
		return slices.Concat(old, added), err
	}

	// A file that is slow, crashes or is in doubt on any build stays, and stands in for no other.
	var sound []int
	for i := range judged {
		if slices.ContainsFunc(builds, func(files []File) bool { return !finishes(&files[i]) || files[i].erratic }) {
			stays = append(stays, judged[i])
		} else {
			sound = append(sound, i)
		}
	}
	for build := range builds {
		builds[build] = pick(builds[build], sound)
	}
	judged = pick(judged, sound)
	tellsApart := func(files []File) bool { return edgesOf(files).size > 0 && !equalTraces(distinct(files)) }
	if len(judged) > 0 && !slices.ContainsFunc(builds, tellsApart) {
		g.Note(fmt.Sprintf("%s is not pruned, since no trace tells its inputs apart", show(g.Folder)))
		return slices.Concat(old, added), nil
	}

	kept := pick(judged, minimal(coverProblem(policy.Classes, builds...)))
	inFolder, isKept := digestsOf(old), map[string]bool{}
	for _, f := range kept {
		isKept[f.Path] = true
	}
	change.rely = filter(kept, func(f *File) bool { return inFolder[f.Digest] })
	change.remove = filter(judged, func(f *File) bool { return inFolder[f.Digest] && !isKept[f.Path] })
	return append(stays, kept...), nil
}

func digestsOf(files []File) map[Digest]bool {
	digests := make(map[Digest]bool, len(files))
	for i := range files {
		digests[files[i].Digest] = true
	}
	return digests
}

func pathsOf(files []File) []string {
	paths := make([]string, len(files))
	for i := range files {
		paths[i] = files[i].Path
	}
	return paths
}

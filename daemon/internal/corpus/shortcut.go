package corpus

import (
	"context"
	"slices"

	"github.com/dsssched/dsssched/shmproto"
)

// probeFiles is the size of a sample that shows most stateful targets for what they are.
const probeFiles = 128

// tryShortcut lets the inputs share a persistent target's process, which is many
// times quicker than a fork for each, and then checks that this made no
// difference. If it did, it returns false and the traces are worthless.
//
// State that one input leaves for the next shows as a branch taken differently.
// So it runs again, each in a fresh process, witnesses that between them have
// every (edge, class) pair that was seen.
func (s *Source) tryShortcut(ctx context.Context, files []file) (done bool, err error) {
	if stride := len(files) / probeFiles; stride > 8 {
		sample := make([]file, probeFiles)
		for k := range sample {
			sample[k] = files[k*stride]
		}
		if done, err := s.tryShortcut(ctx, sample); !done || err != nil {
			return false, err
		}
	}
	if persistent, err := s.run(ctx, files, false); !persistent || err != nil {
		return true, err
	}
	chosen := witnesses(files)
	fresh := make([]file, len(chosen))
	for k, i := range chosen {
		fresh[k] = files[i]
	}
	if _, err := s.run(ctx, fresh, true); err != nil {
		return false, err
	}
	var loop loopEdges
	for k, i := range chosen {
		if shared, alone := &files[i], &fresh[k]; loop.isEmpty() && alone.fault == "" {
			loop = loopEdges{onlyShared: without(shared.Trace, alone.Trace), onlyAlone: without(alone.Trace, shared.Trace)}
		}
	}
	for i := range files {
		files[i].Trace = loop.correct(files[i].Trace)
	}
	for k, i := range chosen {
		if shared, alone := &files[i], &fresh[k]; shared.fault != alone.fault || alone.fault == "" && !slices.Equal(shared.Trace, alone.Trace) {
			s.notef("%s ran differently in a process of its own, so the target keeps state or is unstable; running every input alone", show(shared.Name))
			return false, nil
		}
	}
	return true, nil
}

// witnesses returns the files that failed, and others that have all the pairs.
// Looking at long traces first keeps them few.
func witnesses(files []file) (chosen []int) {
	order := make([]int, len(files))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(files[b].Trace) - len(files[a].Trace) })
	seen := make([]uint8, shmproto.MaxMapSize) // costs only the pages that are touched
	for _, i := range order {
		needed := files[i].read && files[i].fault != ""
		if !needed {
			for _, word := range files[i].Trace {
				needed = needed || seen[word>>3]&(1<<(word&7)) == 0
				seen[word>>3] |= 1 << (word & 7)
			}
		}
		if needed {
			chosen = append(chosen, i)
		}
	}
	return chosen
}

// loopEdges is the one difference that is allowed, because it is the same for all
// inputs: the way into the persistent loop, against the way round it.
type loopEdges struct{ onlyShared, onlyAlone shmproto.Trace }

func (l *loopEdges) isEmpty() bool { return len(l.onlyShared)+len(l.onlyAlone) == 0 }

// correct turns a trace from a shared process into that from a fresh one.
func (l *loopEdges) correct(trace shmproto.Trace) shmproto.Trace {
	for _, word := range l.onlyShared {
		if at, found := slices.BinarySearch(trace, word); found {
			trace = slices.Delete(trace, at, at+1)
		}
	}
	for _, word := range l.onlyAlone {
		if at, _ := slices.BinarySearch(trace, word&^7); at == len(trace) || trace[at]>>3 != word>>3 {
			trace = slices.Insert(trace, at, word)
		}
	}
	return trace
}

// without returns the words of a that b lacks.
func without(a, b shmproto.Trace) shmproto.Trace {
	return slices.DeleteFunc(slices.Clone(a), func(word uint32) bool {
		_, found := slices.BinarySearch(b, word)
		return found
	})
}

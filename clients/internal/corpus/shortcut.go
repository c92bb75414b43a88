package corpus

import (
	"context"
	"slices"

	"github.com/dsssched/dsssched/clients/forkserver"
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
// every (edge, class) pair that was seen, and the inputs that failed.
func (s *Source) tryShortcut(ctx context.Context, files []file) (done bool, err error) {
	target, err := forkserver.Inspect(s.serverOptions(false))
	if err != nil || !target.Persistent() {
		return false, err
	}
	if stride := len(files) / probeFiles; stride > 8 {
		sample := make([]file, probeFiles)
		for k := range sample {
			sample[k] = files[k*stride]
		}
		if done, err := s.shareAndCheck(ctx, sample); !done || err != nil {
			return false, err
		}
	}
	return s.shareAndCheck(ctx, files)
}

func (s *Source) shareAndCheck(ctx context.Context, files []file) (harmless bool, err error) {
	if err := s.run(ctx, files, pass{skipCopies: true}); err != nil {
		return false, err
	}
	chosen := witnesses(files, func(f *file) bool { return f.fault == "" })
	for i := range files {
		if files[i].read && files[i].fault != "" {
			chosen = append(chosen, i)
		}
	}
	fresh, err := s.runAlone(ctx, files, chosen)
	if err != nil {
		return false, err
	}
	var loop loopEdges
	for k, i := range chosen {
		if shared, alone := &files[i], &fresh[k]; loop.isEmpty() && alone.fault == "" {
			loop = loopEdges{onlyShared: without(shared.Trace, alone.Trace), onlyAlone: without(alone.Trace, shared.Trace)}
		}
	}
	for i := range files {
		if !files[i].skipped {
			files[i].Trace = loop.correct(files[i].Trace)
		}
	}
	for k, i := range chosen {
		shared, alone := &files[i], &fresh[k]
		if shared.fault != alone.fault || alone.fault == "" && !slices.Equal(shared.Trace, alone.Trace) {
			s.notef("%s ran differently in a process of its own, so the target keeps state or is unstable; running every input alone", show(shared.Name))
			return false, nil
		}
	}
	return true, nil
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

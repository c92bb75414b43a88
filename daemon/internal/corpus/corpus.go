// Package corpus loads a folder of inputs together with their traces, which come
// from afl-showmap's files or from running a target. Whatever it leaves out or
// has to guess, it says.
package corpus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/shmproto"
)

// Source says where inputs and traces are. It has either Maps or Target.
type Source struct {
	Inputs string

	Maps   string
	Values Values

	Target  []string
	Timeout time.Duration
	// Shortcut lets inputs share a persistent target's process, if a check finds no harm in it.
	Shortcut bool

	// Subject is the path of one more input, or the name of one in the folder. It is
	// loaded even if it crashes or hangs. SubjectMap overrides the search for its trace file.
	Subject, SubjectMap string

	Jobs     int               // files handled at once; at least 1
	Note     func(text string) // receives each remark, as one line that is safe to print
	Progress func(total int)   // optional; called concurrently, after each file of a pass over total files
}

// A Seed is one distinct input.
type Seed struct {
	Name       string   // below the folder that was read; the first in byte order of its names
	Duplicates []string // its other names
	Length     uint32
	Trace      shmproto.Trace
	Result     forkserver.Result // zero unless the target was run

	path   string
	digest [sha256.Size]byte
}

// A Corpus holds at least one seed.
type Corpus struct {
	Seeds []Seed // by name, except that a subject from outside the folder is last
	// Subject is the index of Source.Subject, or -1.
	Subject int
	// Guest is set if the subject is among the seeds only because it is the subject.
	Guest bool
}

// A file is a seed in the making.
type file struct {
	Seed
	subject bool
	read    bool   // Length and digest are known
	fault   string // why it has no usable trace, as a predicate: "is too long"
}

// Load reads the corpus.
func Load(ctx context.Context, source Source) (*Corpus, error) {
	files, err := source.list()
	if err != nil {
		return nil, err
	}
	if source.Subject != "" {
		subject, err := source.findSubject(files)
		if err != nil {
			return nil, err
		}
		files = append(files, subject)
	}
	if source.Maps != "" {
		err = source.readMaps(ctx, files)
	} else {
		err = source.runTarget(ctx, files)
	}
	if err != nil {
		return nil, err
	}
	return source.assemble(files)
}

func (s *Source) notef(format string, args ...any) { s.Note(fmt.Sprintf(format, args...)) }

// show is for every name and path in a note or an error.
var show = safetext.Terminal

// eachInput reads every file, s.Jobs at a time, and passes those that could be
// read to visit. Each job is a goroutine that first calls begin. Of several errors
// it returns that of the first file, so that a second run says the same.
func (s *Source) eachInput(ctx context.Context, files []file, limit int, begin func(job int), visit func(job, i int, input []byte) error) error {
	var next atomic.Int64
	errs := make([]error, len(files))
	group, running := errgroup.WithContext(ctx)
	for job := range min(s.Jobs, len(files)) {
		group.Go(func() error {
			begin(job)
			var buffer readBuffer
			for running.Err() == nil {
				i := int(next.Add(1)) - 1
				if i >= len(files) {
					break
				}
				f := &files[i]
				f.read = false
				if input, err := buffer.read(f.path, limit); err != nil {
					f.fault = "cannot be read: " + err.Error()
				} else {
					f.read, f.Length, f.digest = true, uint32(len(input)), sha256.Sum256(input)
					if errs[i] = visit(job, i, input); errs[i] != nil {
						return errs[i]
					}
				}
				if s.Progress != nil {
					s.Progress(len(files))
				}
			}
			return nil
		})
	}
	if group.Wait() != nil {
		return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
	}
	return context.Cause(ctx)
}

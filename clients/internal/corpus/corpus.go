// Package corpus loads folders of inputs together with their traces, which come
// from afl-showmap's files or from running a target, and writes the inputs worth
// keeping. Whatever it leaves out or has to guess, it says.
package corpus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// DefaultTimeout is the time after which a run is a hang, unless the user says otherwise.
const DefaultTimeout = time.Second

// Source says where inputs and traces are. It has either Maps or Target.
type Source struct {
	// Inputs holds at least one folder. With several, each name begins with its folder.
	Inputs []string

	Maps   []string // one folder, or one for each of Inputs
	Values Values

	Target      []string
	InputFile   string // a fixed path at which the target wants its input; it allows only one job
	Extension   string // of the input file's name, if that is not fixed
	Timeout     time.Duration
	MemoryLimit int64 // in bytes; 0 for none
	Wanted      Wanted
	// Shortcut lets inputs share a persistent target's process, if a check finds no harm in it.
	Shortcut bool

	// Subject is the path of one more input, or the name of one in the folder. It is
	// loaded even if it crashes or hangs. SubjectMap overrides the search for its trace file.
	Subject, SubjectMap string

	Jobs     int               // files handled at once; at least 1
	Note     func(text string) // receives each remark, as one line that is safe to print
	Progress func(total int)   // optional; called concurrently, after each file of a pass over total files

	terse        bool // the user did not name the folders, so remarks on what they hold are noise
	quietIfEqual bool // the caller deals with a corpus whose traces are all equal
}

// A Seed is one distinct input.
type Seed struct {
	Name       string   // below the folder that was read; the first in byte order of its names
	Duplicates []string // its other names
	Length     uint32
	Trace      shmproto.Trace
	Result     forkserver.Result // zero unless the target was run

	location
	copies []location // of Duplicates
	digest [sha256.Size]byte
}

// Path returns the path of the seed's file.
func (s *Seed) Path() string { return s.path }

// A location is where a file was found.
type location struct {
	path   string
	origin int    // the index of its folder in Source.Inputs
	below  string // its name below that folder
}

// A Corpus holds at least one seed.
type Corpus struct {
	Seeds []Seed // by name, except that a subject from outside the folder is last
	// Subject is the index of Source.Subject, or -1.
	Subject int
	// Guest is set if the subject is among the seeds only because it is the subject.
	Guest bool
	// LeftOut counts the files that have no usable trace, or an unwanted outcome.
	LeftOut  int
	Unstable Instability

	home    string // the first input folder
	crashes []Seed // among the files left out
}

// A file is a seed in the making.
type file struct {
	Seed
	subject bool
	read    bool   // Length and digest are known
	skipped bool   // it was not run, because another file has its bytes
	fault   string // why it has no usable trace, as a predicate: "is too long"
}

// Load reads the corpus.
func Load(ctx context.Context, source Source) (*Corpus, error) {
	if source.InputFile != "" {
		source.Jobs = 1
	}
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
	var unstable Instability
	if len(source.Maps) > 0 {
		err = source.readMaps(ctx, files)
	} else {
		unstable, err = source.runTarget(ctx, files)
	}
	if err != nil {
		return nil, err
	}
	c, err := source.assemble(files)
	if err != nil {
		return nil, err
	}
	c.Unstable = unstable
	return c, nil
}

func (s *Source) notef(format string, args ...any) { s.Note(fmt.Sprintf(format, args...)) }

// remarkf is for a note that reports nothing wrong.
func (s *Source) remarkf(format string, args ...any) {
	if !s.terse {
		s.notef(format, args...)
	}
}

// Counted writes "1 seed" and "1,024 seeds".
func Counted[N int | uint32](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(int64(n)) + " " + noun
}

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
				if input := files[i].load(&buffer, limit); files[i].read {
					errs[i] = visit(job, i, input)
				}
				if errs[i] != nil {
					return errs[i]
				}
				if s.Progress != nil {
					s.Progress(len(files))
				}
			}
			return nil
		})
	}
	if group.Wait() != nil && ctx.Err() == nil {
		return errs[slices.IndexFunc(errs, func(err error) bool { return err != nil })]
	}
	return context.Cause(ctx)
}

// load returns the file's bytes, or gives it a fault.
func (f *file) load(buffer *readBuffer, limit int) []byte {
	input, err := buffer.read(f.path, limit)
	f.read = err == nil
	f.skipped = false
	if err != nil {
		f.fault = "cannot be read: " + err.Error()
		return nil
	}
	f.Length = uint32(len(input))
	f.digest = sha256.Sum256(input)
	return input
}

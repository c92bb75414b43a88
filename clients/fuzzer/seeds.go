package fuzzer

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/coverage"
	"github.com/dsssched/dsssched/clients/fuzzer/internal/outdir"
)

const (
	// defaultLimit is the timeout for seeds, and the time that makes a hang.
	defaultLimit = time.Second
	timeoutStep  = 20 * time.Millisecond
	// Past this many, skipped seeds are counted and not named.
	maxSkipNotices = 5
)

// A seed is an input from the seed folder, or from the queue being resumed.
type seed struct {
	file  outdir.File
	input []byte
}

func (f *fuzzer) readSeeds() (seeds []seed, err error) {
	if info, err := os.Stat(f.Seeds); err != nil {
		return nil, fmt.Errorf("seed folder %s: %w", f.Seeds, errors.Unwrap(err))
	} else if !info.IsDir() {
		return nil, fmt.Errorf("%s is a file; name the folder that holds the seeds", f.Seeds)
	}
	root := f.Seeds
	if _, err := os.Stat(filepath.Join(root, "fuzzer_stats")); err == nil {
		root = filepath.Join(root, string(outdir.Queue)) // another fuzzer's folder
	}
	known := map[[sha256.Size]byte]bool{}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, file fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("seed folder %s: %w", root, err)
		case file.IsDir() && path != "." && file.Name()[0] == '.':
			return fs.SkipDir
		case file.IsDir():
			return nil
		}
		input, ok := f.readSeed(filepath.Join(root, path))
		if digest := sha256.Sum256(input); ok && !known[digest] {
			known[digest] = true
			seeds = append(seeds, seed{outdir.File{Name: file.Name()}, input})
		}
		return f.ctx.Err()
	})
	if err == nil && len(seeds) == 0 {
		err = fmt.Errorf("seed folder %s is empty, or holds no usable file; put in at least one small input that the target accepts", f.Seeds)
	}
	return seeds, err
}

func (f *fuzzer) readQueue() (seeds []seed, err error) {
	files, err := f.dir.List(outdir.Queue)
	for _, file := range files {
		if input, ok := f.readSeed(f.dir.Path(string(outdir.Queue), file.Name)); ok {
			seeds = append(seeds, seed{file, input})
		}
	}
	if err == nil && len(seeds) == 0 {
		err = fmt.Errorf("%s holds no input to resume from", f.dir.Path(string(outdir.Queue)))
	}
	return seeds, err
}

func (f *fuzzer) readSeed(path string) (input []byte, ok bool) {
	input, err := outdir.ReadInput(path, forkserver.MaxInput)
	if err == nil && len(input) == 0 {
		err = errors.New("it is empty")
	}
	if err != nil {
		f.skip(path, err.Error())
	}
	return input, err == nil
}

func (f *fuzzer) skip(name, reason string) {
	if f.skipped++; f.skipped <= maxSkipNotices {
		f.notice("skipping seed %q: %s", name, reason)
	}
}

// takeSeeds calibrates the seeds, queues those that run, and sets the timeout.
func (f *fuzzer) takeSeeds(seeds []seed) error {
	f.timeout = cmp.Or(f.Timeout, max(defaultLimit, f.earlier.Timeout))
	var usable []*entry
	failures := map[forkserver.Outcome]int{}
	for _, s := range seeds {
		c, err := f.calibrate(s.input, nil, f.timeout)
		if err == nil && c.Outcome == forkserver.TimedOut { // a busy machine must not cost a seed
			c, err = f.calibrate(s.input, nil, f.timeout)
		}
		if err != nil {
			return err
		}
		if c.Outcome != forkserver.Finished {
			failures[c.Outcome]++
			f.skip(s.file.Name, "it "+c.Outcome.String())
			continue
		}
		usable = append(usable, &entry{file: s.file, input: s.input, trace: c.trace, time: c.Time})
	}
	if f.skipped > maxSkipNotices {
		f.notice("skipped %d seeds in all", f.skipped)
	}
	switch {
	case failures[forkserver.Crashed] == len(seeds):
		return fmt.Errorf("target %s crashes on every seed; run it on one by hand to find the cause, or add a seed that it survives", f.server.Path())
	case len(usable) == 0:
		return fmt.Errorf("target %s times out (after %v) or crashes on every seed; raise the timeout with -t, or add a quicker seed", f.server.Path(), f.timeout)
	case !slices.ContainsFunc(usable, func(e *entry) bool { return len(e.trace) > 0 }):
		return fmt.Errorf("target %s reports no coverage on any seed; the code that it runs is not instrumented", f.server.Path())
	}
	if f.Timeout == 0 {
		f.timeout = automaticTimeout(usable, f.earlier.Timeout)
	}
	for _, e := range usable {
		if !f.Resume {
			var err error
			if e.file, err = f.dir.Add(outdir.Queue, "time:0,execs:0,orig:"+originalName(e.file.Name), e.input); err != nil {
				return err
			}
		}
		f.enqueue(e, f.Resume)
	}
	return nil
}

// originalName keeps names from growing as queues are used as seeds.
func originalName(name string) string {
	if _, original, found := strings.Cut(name, ",orig:"); found {
		return original
	}
	return name
}

// automaticTimeout is a few times the seeds' mean time. A slower input costs more
// than it is likely to find. An earlier run's timeout stands unless the target has
// become slower: its queue has entries close to that limit, so allowing for the
// slowest would raise it at every resumption.
func automaticTimeout(seeds []*entry, earlier time.Duration) time.Duration {
	var total, slowest time.Duration
	for _, e := range seeds {
		total, slowest = total+e.time, max(slowest, e.time)
	}
	timeout := 5 * total / time.Duration(len(seeds))
	if timeout < earlier {
		return earlier
	}
	timeout = max(timeout, slowest*3/2)
	return min(timeout.Truncate(timeoutStep)+timeoutStep, max(defaultLimit, earlier))
}

func takesFile(command []string) bool {
	return len(command) > 0 && strings.Contains(strings.Join(command[1:], " "), "@@")
}

// checkInputMatters warns of a target that runs the same way on everything. That
// is not an error, since one that first checks a magic number looks the same.
func (f *fuzzer) checkInputMatters() error {
	first := f.queue.entries[0]
	if f.queue.varied {
		return nil
	}
	const mutants = 64
	usual := slices.Clone(first.trace)
	probes := [][]byte{{}, {0}, bytes.Repeat([]byte("A\n"), 1024)}
	for range mutants {
		probes = append(probes, bytes.Clone(f.mutator.Havoc(first.input, nil, false)))
	}
	for _, probe := range probes {
		result, err := f.execute(probe, f.patientTimeout())
		if err != nil {
			return err
		}
		if f.trace = coverage.Take(f.trace, f.server.Map()); result.Outcome != forkserver.Finished || !slices.Equal(f.trace, usual) {
			return nil
		}
	}
	remedy := "if it reads a file, put @@ where the file's name goes"
	if takesFile(f.Target.Command) {
		remedy = "if it reads standard input, leave out @@"
	}
	f.notice("warning: the target seems to ignore its input: %d different inputs gave the same coverage; %s, and check that the seeds are valid",
		len(probes), remedy)
	return nil
}

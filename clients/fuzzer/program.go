package fuzzer

import (
	"errors"
	"os"
	"strings"

	"github.com/dsssched/dsssched/clients/forkserver"
)

const maxServerFailures = 10

// A program is a build of the target whose fork server is started again if it dies.
type program struct {
	*forkserver.Server
	takesFile bool
	mapSize   int
	failures  int // in a row
}

func (f *fuzzer) startProgram(options forkserver.Options) (*program, error) {
	target, err := forkserver.Inspect(options)
	if err != nil {
		return nil, err
	}
	// How far a batch gets depends on the clock.
	options.Batches = f.RandomSeed == nil && options.ComparisonTable == 0
	if options.InputFile == "" && target.TakesFile() && os.Getenv("AFL_TMPDIR") == "" {
		// Where afl-fuzz keeps it.
		options.InputFile = f.dir.Path(".cur_input")
		if extension := strings.TrimPrefix(options.InputExtension, "."); extension != "" {
			options.InputFile += "." + extension
		}
		_ = os.Remove(options.InputFile) // whatever is in the way shows when it is created
	}
	server, err := forkserver.Start(f.ctx, options)
	if err != nil {
		return nil, err
	}
	return &program{Server: server, takesFile: target.TakesFile(), mapSize: len(server.Map())}, nil
}

// restart keeps a campaign alive when an input, or the kernel in need of
// memory, has killed a fork server.
func (f *fuzzer) restart(p *program, cause error) error {
	p.failures++
	if p.failures == maxServerFailures || !errors.Is(cause, forkserver.ErrEnded) {
		return cause
	}
	f.notice("warning: %v; starting it again", cause)
	return p.Restart(f.ctx)
}

package launch

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/program"
)

// echoTime is how long after a signal another is taken for the same one, which a wrapper
// such as timeout or make has passed on.
const echoTime = time.Second

// catchSignals returns a context that the first signal ends, and one that the second ends.
func catchSignals(ctx context.Context, say func(string)) (fuzzing, finishing context.Context, release func()) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, program.Endings()...)
	// Caught and not ignored, because the fuzzers and their targets would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	finishing, abandon := context.WithCancel(ctx)
	fuzzing, stop := context.WithCancel(finishing)
	go func() {
		defer stop()
		var first time.Time
		for {
			select {
			case <-finishing.Done():
				return
			case received := <-signals:
				switch {
				case first.IsZero():
					first = time.Now()
					stop()
					say("stopping, with the last finds still to check; another Ctrl-C leaves them unchecked")
				case received != syscall.SIGHUP && time.Since(first) > echoTime: // a closed terminal can send several
					abandon()
				}
			}
		}
	}()
	return fuzzing, finishing, abandon
}

package testenv

import (
	"os"
	"os/signal"
	"syscall"
)

// Under nohup, or in a script's background, a process passes ignored signals on to its
// children, and tests could not end those with them. A signal that is caught, here to no
// effect, is passed on with its default action.
func init() {
	for _, ending := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(ending) {
			signal.Notify(make(chan os.Signal, 1), ending)
		}
	}
}

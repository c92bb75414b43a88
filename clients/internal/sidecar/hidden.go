package sidecar

// A script may hold the fuzzer's whole command line, and then only the fuzzer's process
// can tell where its output goes. Such a run starts with a daemon that keeps no state. Once
// the fuzzer shows among its descendants, it moves to the daemon of that output folder.

import (
	"context"
	"fmt"
	"os"

	"github.com/prometheus/procfs"

	"github.com/dsssched/dsssched/clients/internal/aflfuzz"
)

// fuzzerSearch looks for a fuzzer among the descendants of a process.
type fuzzerSearch struct {
	ancestor int
	others   map[string]bool // executables that are no fuzzers
}

// searchIfHidden returns nil if the run has its place, or no say in it.
func (r *run) searchIfHidden(pid int) *fuzzerSearch {
	if r.command.Fuzzer.Kind() != aflfuzz.Unknown || r.command.Output() != "" || r.daemon.State != "" || r.keeper.joined {
		return nil
	}
	return &fuzzerSearch{ancestor: pid, others: map[string]bool{}}
}

// find returns the command and the environment of the first fuzzer with an output folder.
// What cannot be read is of a process that has just ended.
func (s *fuzzerSearch) find() (command aflfuzz.Command, environ []string, found bool) {
	for _, member := range family(s.ancestor) {
		process, err := procfs.NewProc(member.PID)
		if err != nil {
			continue
		}
		path, _ := process.Executable()
		if s.others[path] {
			continue
		}
		program := aflfuzz.Inspect(path)
		s.others[path] = program.Kind() == aflfuzz.Unknown
		words, _ := process.CmdLine()
		folder, _ := process.Cwd()
		environ, _ := process.Environ()
		if s.others[path] || len(words) == 0 || folder == "" || len(environ) == 0 {
			continue
		}
		if command := aflfuzz.CommandOf(program, words[1:], folder); command.Output() != "" {
			return command, environ, true
		}
	}
	return aflfuzz.Command{}, nil, false
}

// moveToFuzzer reports whether the fuzzer has been found. The fuzzer attaches to the
// next daemon as it would after any restart.
func (r *run) moveToFuzzer(ctx context.Context, search *fuzzerSearch) bool {
	command, environ, found := search.find()
	if !found {
		return false
	}
	ctx = context.WithoutCancel(ctx) // each step is bounded, and the run must end with a Keeper
	r.command = command
	r.early = r.keeper.Close(ctx)
	if err := r.keep(ctx, command.Output(), startsAfresh(&command, environ)); err != nil {
		r.say(fmt.Sprintf("warning: no history is kept in %s: %v", command.Output(), err))
		r.keeper.resume(ctx)
	}
	r.linkSockets()
	return true
}

// linkSockets leads from the socket that the fuzzer knows to the one that is served. It
// is harmless twice, and brings back a link that was deleted.
func (r *run) linkSockets() {
	if r.keeper.Socket() != r.firstSocket {
		_ = os.Symlink(r.keeper.Socket(), r.firstSocket)
	}
}

// leaveFuzzer tidies up after moveToFuzzer, once the fuzzer has ended.
func (r *run) leaveFuzzer() {
	if r.early != nil {
		r.command.PreventFastResume()
	}
	if r.keeper.Socket() != r.firstSocket {
		_ = os.Remove(r.firstSocket)
	}
}

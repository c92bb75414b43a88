// Package target runs a build of the user's program. A fresh run, a fork server, a fuzzer's
// environment and the command that a report prints all derive from one [Settings], so that they
// agree on what is a bug. Every process runs under a guardian, and none outlives the caller.
//
// The build need not be instrumented, except for [Build.Serve] and what rests on it.
package target

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/sanitizer"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target/internal/debugger"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// Settings describes how a build is run. Only Command is required.
type Settings struct {
	// Command is the program and its arguments. "@@" in an argument stands for a file that holds
	// the input; without one, the input is on standard input.
	Command []string
	// Env holds NAME=value settings to add to this process's environment.
	Env []string
	// MemoryLimit, if positive, is the resident size in bytes at which a run is out of memory.
	MemoryLimit int64
	// AddressSpace, if positive, is AFL's -m in bytes. It holds for the runs of a Server.
	AddressSpace int64
	// InputFile is AFL's -f: the place of each input, for a target that needs a certain name.
	InputFile string
	// Note receives each remark once, as a line that is safe to print. It may be called concurrently.
	Note func(string)
}

// A Build runs inputs. Its methods may be called concurrently, except for Pin and Close.
type Build struct {
	Settings
	// Program describes the user's own file, even once the build is pinned.
	Program binary.Program

	target     *forkserver.Target
	path       string          // of the file that runs
	origins    []string        // the folders from which it and its libraries were copied
	users      afl.Environment // what the program would get by hand
	forTarget  afl.Environment // the part of that which comes from AFL_TARGET_ENV
	sanitizers sanitizer.Options

	// These take a search of the program, so each is answered once.
	sharesInput     func() bool // whether the harness uses __AFL_FUZZ_TESTCASE_BUF
	checksUndefined func() bool
	uncheckedFiles  sync.Map // the answers of UncheckedFile

	symbolizer *stack.Symbolizer
	modules    debugger.Modules
	workers    pool[struct{}, *worker]
	servers    pool[serverKind, *Server]
	inputFile  sync.Mutex // held by the run that uses Settings.InputFile
	suspects   suspects

	noted           sync.Map  // the remarks that have been made
	notingOverrides sync.Once // see noteOverrides
	unwrapping      sync.Once // the run that shows what a wrapper starts; see Screen

	edges struct {
		sync.Mutex
		*source.Edges
	}

	// What runs have shown about the machine and the program.
	wrapped       sync.Map    // the path of each program that the build has started, to its binary.Program
	joins         sync.Map    // holds the stack.Address of each block that leads to a joined call
	untraceable   atomic.Bool // ptrace is forbidden
	leaksFailed   atomic.Bool // LeakSanitizer cannot work
	rethrows      atomic.Bool // an exception's or a panic's origin was not on the stack
	unloads       atomic.Bool // a leak lay in a library that had been unloaded
	optionsMatter atomic.Bool // a crash showed only without our search for uses after return
}

// Open inspects a build. The caller must Close it.
func Open(settings Settings) (*Build, error) {
	t, err := forkserver.Inspect(forkserver.Options{Command: settings.Command, Env: settings.Env})
	if err != nil {
		return nil, err
	}
	b := &Build{Settings: settings, Program: t.Program, target: t, path: t.Path}
	b.users = append(afl.Environ(), settings.Env...)
	if b.forTarget, err = b.users.ForTarget(); err != nil {
		return nil, err
	}
	b.users = slices.Concat(b.users, b.forTarget, settings.Env)
	b.sanitizers = inFile(b, func(f *binary.File) sanitizer.Options { return sanitizer.Read(f, t.Runtime, b.users) })
	b.sharesInput = sync.OnceValue(b.hasSharedInput)
	b.checksUndefined = sync.OnceValue(b.hasUndefinedChecks)
	for _, text := range t.Flags.Notes {
		b.note(text)
	}
	b.symbolizer = stack.NewSymbolizer(b.note)
	if !b.users.IsOn("AFL_ALLOW_CORES") {
		forbidCoreDumps()
	}
	return b, nil
}

// inFile returns what read makes of the program. If that is gone, the next run says so.
func inFile[T any](b *Build, read func(*binary.File) T) (result T) {
	if file, err := binary.Open(b.path); err == nil {
		defer file.Close()
		result = read(file)
	}
	return result
}

// forbidCoreDumps lowers this process's limit, for the fuzzers that it starts. One byte also
// stops a dump into a core_pattern pipe, which 0 does not.
func forbidCoreDumps() {
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_CORE, &limit) == nil {
		limit.Cur = min(1, limit.Max)
		_ = unix.Setrlimit(unix.RLIMIT_CORE, &limit) // it is within the hard limit
	}
}

// Close ends every process that the build has started, but for the Servers that Serve has returned.
func (b *Build) Close() {
	b.Rest()
	b.symbolizer.Close()
	if b.edges.Edges != nil {
		b.edges.Close()
		b.edges.Edges = nil
	}
}

// Rest ends the processes that wait for the next run, which then starts its own.
func (b *Build) Rest() {
	b.workers.close()
	b.servers.close()
}

func (b *Build) note(text string) {
	if _, said := b.noted.LoadOrStore(text, true); !said && b.Note != nil {
		b.Note(text)
	}
}

// Name is the program as the user has named it, safe to print.
func (b *Build) Name() string { return safetext.Terminal(b.Command[0]) }

// Path is the executable that runs: the pinned copy, if there is one.
func (b *Build) Path() string { return b.path }

// Instrumented reports whether the build can give traces.
func (b *Build) Instrumented() bool { return b.Program.GivesCoverage() }

// ID is a digest of the program and its own libraries.
func (b *Build) ID() (string, error) { return binary.Digest(b.files()...) }

// Edges returns the places of the build's edges. They are read once, and closed with the Build.
func (b *Build) Edges(ctx context.Context) (*source.Edges, error) {
	b.edges.Lock()
	defer b.edges.Unlock()
	if b.edges.Edges != nil {
		return b.edges.Edges, nil
	}
	server, err := b.Serve(ctx, ServerOptions{})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	edges, err := source.ReadEdges(server.PID(), b.DebugFolders()...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.Name(), err)
	}
	b.edges.Edges = edges
	return edges, nil
}

package corpus

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/clients/target"
)

// start gives each input a fresh process. A run under way fails when ctx ends.
func (t *Tracer) start(ctx context.Context) (*forkserver.Server, error) {
	server, err := forkserver.Start(ctx, forkserver.Options{
		Command: t.build.Command, Isolate: true,
		InputFile: t.options.InputFile, InputExtension: t.options.Extension, MemoryLimit: t.options.AddressSpace,
	})
	if err == nil {
		process, _ := os.FindProcess(server.PID()) // never fails on Linux
		context.AfterFunc(ctx, func() { _ = process.Kill() })
	}
	return server, err
}

// name stays the same over rebuilds.
func (t *Tracer) name() string { return strings.Join(t.build.Command, "\x00") }

// identity changes with each rebuild.
func (t *Tracer) identity() string {
	path, _ := exec.LookPath(t.build.Command[0])
	program, _ := os.ReadFile(path)
	return fmt.Sprintf("%x", sha256.Sum256(program))
}

// Places returns where the build's edges lie in the source. The caller must close them.
func Places(ctx context.Context, build *target.Build) (*source.Edges, error) {
	server, err := forkserver.Start(ctx, forkserver.Options{Command: build.Command})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	return source.ReadEdges(server.PID())
}

// namedFiles returns the words of a build's command that may be paths, such as that of its settings.
func namedFiles(build *target.Build) (paths []string) {
	if build == nil {
		return nil
	}
	for _, word := range build.Command {
		_, value, _ := strings.Cut(word, "=")
		paths = append(paths, word, value)
	}
	return paths
}

// describeUnstable is the one line that warns of an unstable target.
func describeUnstable(ctx context.Context, build *target.Build, edges []uint32) string {
	const named = 4
	places, _ := Places(ctx, build) // without them, the line names no function
	defer places.Close()
	functions, where := places.Functions(edges), ""
	for i := range functions {
		functions[i] = show(functions[i])
	}
	if more := len(functions) - named; more > 1 {
		functions = append(functions[:named], Counted(more, "more function"))
	}
	if len(functions) > 0 {
		where = " in " + english.WordSeries(functions, "and")
	}
	return fmt.Sprintf("the target is unstable%s: runs of one input differ on %s; "+
		"look for clocks, random numbers, addresses and threads", where, Counted(len(edges), "edge"))
}

// NoteIgnoredVariables names, in one line, the AFL_* variables that are set but are
// obeyed neither by package forkserver, nor by this one, nor by the caller.
func NoteIgnoredVariables(note func(string), obeyedByCaller ...string) {
	names := forkserver.IgnoredVariables(append([]string{noAffinity}, obeyedByCaller...)...)
	for i := range names {
		names[i] = show(names[i])
	}
	if len(names) > 0 {
		note("ignoring " + strings.Join(names, ", ") + ": no effect on this command")
	}
}

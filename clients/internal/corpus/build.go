package corpus

import (
	"context"
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/target"
)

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
	places, _ := build.Edges(ctx) // without them, the line names no function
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

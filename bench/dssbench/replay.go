package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// replay runs a folder on the target, and visits each edge of each of the given inputs in it.
// Every arm's edges are counted by this one tool, and not by the arm's own word.
func (t target) replay(ctx context.Context, folder string, inputs []string, visit func(input int, edge string)) error {
	scratch, err := os.MkdirTemp("", "dssbench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	// Without -r, Debian's afl-showmap leaves out edges with certain hit counts.
	args := []string{"-q", "-r", "-t", t.replayTimeout(), "-i", folder, "-o", scratch, "--"}
	showmap := exec.CommandContext(ctx, locate("afl-showmap"), slices.Concat(args, t.command)...)
	showmap.Env = append(os.Environ(), "TMPDIR="+scratch)
	log, err := showmap.CombinedOutput()
	if ctx.Err() != nil {
		return ctx.Err()
	}
	for i, input := range inputs {
		// The exit status is that of the last input; a missing map is what matters.
		edges, readErr := os.ReadFile(filepath.Join(scratch, filepath.Base(input)))
		if readErr != nil {
			return fmt.Errorf("afl-showmap (%s) made no map of %s%s", ending(err), input, lastWords(log))
		}
		for line := range strings.Lines(string(edges)) {
			edge, _, _ := strings.Cut(line, ":")
			visit(i, edge)
		}
	}
	return nil
}

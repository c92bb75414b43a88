package main

import (
	"context"
	"fmt"
	"os"

	"github.com/dsssched/dsssched/clients/forkserver"
	executor "github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// replay runs inputs on the target, and visits each edge of each.
// Every arm's edges are counted in this one way, and not by the arm's own word.
func (t target) replay(ctx context.Context, inputs []string, visit func(input int, edge uint32)) error {
	build, err := executor.Open(executor.Settings{Command: t.command})
	if err != nil {
		return err
	}
	defer build.Close()
	server, err := build.Serve(ctx, executor.ServerOptions{Persistent: true})
	if err != nil {
		return err
	}
	defer server.Close()
	var words trace.Trace
	for i, path := range inputs {
		input, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if _, err := server.Run(input[:min(len(input), forkserver.MaxInput)], t.replayTimeout()); err != nil {
			return fmt.Errorf("replaying %s: %w", path, err)
		}
		words = trace.Take(words, server.Map())
		for _, word := range words {
			visit(i, trace.Edge(word))
		}
	}
	return nil
}

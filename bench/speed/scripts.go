package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
)

//go:embed scripts.js
var scriptStart []byte

const (
	interpreter   = workDir + "/interpreter"
	callsInScript = 40
)

// buildInterpreter links our own harness with the library of the target duktape.
func buildInterpreter(ctx context.Context) error {
	if _, _, err := buildTarget(ctx, "duktape"); err != nil {
		return err
	}
	const library = "build/targets/objects/duktape-library.o"
	_, err := output(command(ctx, "afl-clang-fast", "-Wall", "-Wextra", "-Werror", "-o", interpreter,
		"bench/speed/c/interpreter.c", library, "-lm"))
	return err
}

// scriptSeeds returns n scripts with their traces in duktape. Each has the calls
// of a random earlier one, but for two. A fuzzer that starts from nothing would
// need hours to reach so much of the interpreter.
func scriptSeeds(ctx context.Context, n int) ([]dss.Seed, error) {
	if err := buildInterpreter(ctx); err != nil {
		return nil, err
	}
	server, err := forkserver.Start(ctx, forkserver.Options{Command: []string{interpreter}})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	rng := rand.New(rand.NewPCG(1, 1))
	call := func() []byte {
		return fmt.Appendf(nil, "t(%d, %d, %d, %d);\n", rng.IntN(1000), rng.IntN(1000), rng.IntN(1000), rng.IntN(1000))
	}
	seeds, scripts := make([]dss.Seed, n), make([][][]byte, n)
	for range callsInScript {
		scripts[0] = append(scripts[0], call())
	}
	for i := range seeds {
		seed := &seeds[i]
		if i > 0 {
			seed.Parent = new(rng.Uint32N(uint32(i)))
			scripts[i] = slices.Clone(scripts[*seed.Parent])
			scripts[i][rng.IntN(callsInScript)] = call()
			scripts[i][rng.IntN(callsInScript)] = call()
		}
		seed.Input = slices.Concat(scriptStart, bytes.Join(scripts[i], nil))
		if _, err := server.Run(seed.Input, time.Second); err != nil {
			return nil, err
		}
		seed.Trace = dss.FromCounts(server.Map())
	}
	return seeds, ctx.Err()
}

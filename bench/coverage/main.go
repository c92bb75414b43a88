// Command coverage compares `dsssched coverage` with llvm-cov. docs/reference/performance.md has its results.
//
//	go run ./bench/coverage -inputs DIR -fuzzed PROGRAM -profiled PROGRAM   agreement, time and memory
//	go run ./bench/coverage -inputs DIR -fuzzed PROGRAM                     the edges that get a place
//	go run ./bench/coverage -generate DIR -edges N -count N                 a large harness, and its inputs
//
// Both programs are builds of one libFuzzer harness. The first is by `afl-clang-fast -g -fsanitize=fuzzer`,
// the second by `clang -fprofile-instr-generate -fcoverage-mapping`, with testdata/driver.c.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/shmproto/trace"
)

func main() {
	var (
		c        comparison
		generate = flag.String("generate", "", "write harness.c and inputs/ into `DIR`")
		edges    = flag.Int("edges", 100_000, "about how many edges the generated harness has")
		count    = flag.Int("count", 10_000, "how many inputs are generated")
	)
	flag.StringVar(&c.dsssched, "dsssched", "dsssched", "the `PROGRAM` to measure")
	flag.StringVar(&c.inputs, "inputs", "", "the corpus's `DIR`")
	flag.StringVar(&c.fuzzed, "fuzzed", "", "the `PROGRAM` by afl-clang-fast")
	flag.StringVar(&c.profiled, "profiled", "", "the `PROGRAM` for llvm-cov")
	flag.IntVar(&c.batch, "batch", 1, "how many inputs one process of that program runs")
	flag.BoolVar(&c.verbose, "v", false, "list the lines that differ")
	flag.Parse()

	var err error
	switch {
	case *generate != "":
		err = writeHarness(*generate, *edges, *count)
	case c.inputs == "" || c.fuzzed == "" || c.batch < 1:
		err = errors.New("give -inputs and -fuzzed, or -generate")
	case c.profiled == "":
		err = place(c.fuzzed, c.inputs)
	default:
		err = c.run()
	}
	if err != nil {
		log.Fatal(err)
	}
}

func filesIn(folder string) ([]string, error) { return filepath.Glob(filepath.Join(folder, "*")) }

// place prints how many of the edges that the inputs hit have a line.
func place(program, inputs string) error {
	paths, err := filesIn(inputs)
	if err != nil {
		return err
	}
	server, err := forkserver.Start(context.Background(), forkserver.Options{Command: []string{program}, Isolate: true})
	if err != nil {
		return err
	}
	defer server.Close()
	edges, err := source.ReadEdges(server.PID())
	if err != nil {
		return err
	}
	defer edges.Close()
	hit := map[uint32]bool{}
	for _, path := range paths {
		input, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if _, err := server.Run(input, 10*time.Second); err != nil {
			return err
		}
		for _, edge := range trace.FromCounts(server.Map()).Edges() {
			hit[edge] = true
		}
	}
	lines := 0
	for edge := range hit {
		if frame, _ := edges.Place(edge); frame.Line > 0 {
			lines++
		}
	}
	fmt.Printf("%d of %d edges are hit, and %d of those have a line: %.1f%%\n",
		len(hit), edges.Total(), lines, 100*float64(lines)/float64(len(hit)))
	return nil
}

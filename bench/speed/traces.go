package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
)

const (
	manySeeds = 50_000
	meanBits  = 550
)

// buildTarget builds one of bench/targets and returns its path and its seeds'.
func buildTarget(ctx context.Context, name string) (program, seeds string, err error) {
	_, err = output(command(ctx, "make", "-C", "bench/targets", name))
	return "build/targets/" + name, "bench/targets/" + name + ".seeds", err
}

// aflFuzz prepares a run of afl-fuzz that needs no tuning of the machine.
func aflFuzz(ctx context.Context, program, seeds, out string, duration time.Duration) *exec.Cmd {
	cmd := command(ctx, "afl-fuzz", "-V", fmt.Sprint(duration.Seconds()), "-i", seeds, "-o", out, "--", program)
	cmd.Env = append(os.Environ(), "AFL_NO_UI=1", "AFL_NO_AFFINITY=1", "AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1")
	return cmd
}

// realTraces returns the traces of a target's queue, fuzzing it the first time.
func realTraces(ctx context.Context, target string) ([]dss.Trace, error) {
	program, seeds, err := buildTarget(ctx, target)
	if err != nil {
		return nil, err
	}
	queue := filepath.Join(workDir, target+".queue")
	if _, err := os.Stat(queue); err != nil {
		out := filepath.Join(workDir, target+".out")
		defer os.RemoveAll(out)
		if _, err := output(aflFuzz(ctx, program, seeds, out, 20*time.Second)); err != nil {
			return nil, err
		}
		if err := os.Rename(filepath.Join(out, "default", "queue"), queue); err != nil {
			return nil, err
		}
	}
	server, err := forkserver.Start(ctx, forkserver.Options{Command: []string{program}})
	if err != nil {
		return nil, err
	}
	defer server.Close()
	paths, _ := filepath.Glob(filepath.Join(queue, "id*"))
	if len(paths) == 0 {
		return nil, fmt.Errorf("%s is empty; remove it", queue)
	}
	var traces []dss.Trace
	for _, path := range paths {
		input, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		if _, err := server.Run(input, time.Second); err != nil {
			return nil, err
		}
		traces = append(traces, dss.FromCounts(server.Map()))
	}
	return traces, nil
}

// A splicer grows two real queues to any size. The traces of one set fewer bits
// than meanBits and those of the other more, and it draws from whichever brings
// the mean closer. They occupy different edges, as two parts of a program would.
type splicer struct {
	light, heavy []dss.Trace
	rng          *rand.Rand
	surplus      int
}

func newSplicer(ctx context.Context) (*splicer, error) {
	light, err := realTraces(ctx, "stb_vorbis")
	if err != nil {
		return nil, err
	}
	heavy, err := realTraces(ctx, "duktape")
	if err != nil {
		return nil, err
	}
	shift := slices.Max(slices.Concat(light...))&^7 + 8
	for _, trace := range heavy {
		for i := range trace {
			trace[i] += shift
		}
	}
	return (&splicer{light: light, heavy: heavy}).restarted(), nil
}

// restarted returns a splicer that yields the same traces from the first on.
func (s *splicer) restarted() *splicer {
	return &splicer{light: s.light, heavy: s.heavy, rng: rand.New(rand.NewPCG(1, 1))}
}

// next joins one trace's edges below a random edge to another's from it on.
func (s *splicer) next() dss.Trace {
	queue := s.light
	if s.surplus < 0 {
		queue = s.heavy
	}
	head, tail := queue[s.rng.IntN(len(queue))], queue[s.rng.IntN(len(queue))]
	trace := tail
	if len(head) > 0 {
		cut := s.rng.IntN(len(head))
		rest, _ := slices.BinarySearch(tail, head[cut]&^7)
		trace = slices.Concat(head[:cut], tail[rest:])
	}
	s.surplus += len(trace) - meanBits
	return trace
}

// input returns the distinct bytes of the i'th seed, 8 to 263 of them.
func input(i int) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(i)), make([]byte, i*37%256)...)
}

// writeTraces saves n traces in traceFile, each a count and that many positions, all 32-bit
// little-endian, and describes them.
func (s *splicer) writeTraces(n int) error {
	file, err := os.Create(traceFile)
	if err != nil {
		return err
	}
	w, seen, total := bufio.NewWriter(file), map[uint32]bool{}, 0
	for i := range n {
		trace := s.next()
		_ = binary.Write(w, binary.LittleEndian, append([]uint32{uint32(len(trace))}, trace...)) // Flush reports errors
		total += len(trace)
		if i < manySeeds/5 {
			for _, position := range trace {
				seen[position] = true
			}
		}
	}
	fmt.Printf("  traces: spliced from %d real ones; %d bits each on average, of about %d positions\n",
		len(s.light)+len(s.heavy), total/n, len(seen))
	return errors.Join(w.Flush(), file.Close())
}

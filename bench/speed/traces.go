package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
)

const (
	manySeeds = 50_000
	meanBits  = 550

	traceFile   = workDir + "/traces"
	savedTraces = manySeeds + warmingInserts + insertRounds*insertsPerRound
)

// buildTarget builds one of bench/targets and returns its path and its seeds'.
func buildTarget(ctx context.Context, name string) (program, seeds string, err error) {
	_, err = output(command(ctx, "make", "-C", "bench/targets", name))
	return "build/targets/" + name, "bench/targets/" + name + ".seeds", err
}

// aflFuzz prepares a run of afl-fuzz that needs no tuning of the machine.
func aflFuzz(ctx context.Context, program, seeds, out string, flags ...string) *exec.Cmd {
	cmd := command(ctx, "afl-fuzz", append(flags, "-i", seeds, "-o", out, "--", program)...)
	cmd.Env = append(os.Environ(), "AFL_NO_UI=1", "AFL_NO_AFFINITY=1", "AFL_SKIP_CPUFREQ=1",
		"AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1")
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
		if _, err := output(aflFuzz(ctx, program, seeds, out, "-E", "100000", "-t", "50")); err != nil {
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

// A splicer grows real queues to any size. No one of their programs sets
// meanBits in a run, so a trace passes through several, each on edges of its
// own, as through the stages of a larger program. The stages vary independently,
// which makes seeds less alike than real ones, and the matrix's work harder.
type splicer struct {
	stages [][]dss.Trace
	rng    *rand.Rand
	owed   int // bits by which the traces so far fall short of the mean
}

func newSplicer(ctx context.Context) (*splicer, error) {
	var queues [][]dss.Trace
	for _, target := range []string{"stb_vorbis", "stb_truetype", "stb_image"} {
		queue, err := realTraces(ctx, target)
		if err != nil {
			return nil, err
		}
		queues = append(queues, queue)
	}
	s, shift := &splicer{}, uint32(0)
	for _, queue := range slices.Repeat(queues, 2) {
		stage := make([]dss.Trace, len(queue))
		for i, trace := range queue {
			for _, position := range trace {
				stage[i] = append(stage[i], position+shift)
			}
		}
		s.stages, shift = append(s.stages, stage), slices.Max(slices.Concat(stage...))&^7+8
	}
	return s.restarted(), nil
}

// restarted returns a splicer that yields the same traces from the first on.
func (s *splicer) restarted() *splicer {
	return &splicer{stages: s.stages, rng: rand.New(rand.NewPCG(1, 1))}
}

// next takes from each stage one trace's edges below a random edge, and
// another's from it on.
func (s *splicer) next() dss.Trace {
	trace := make(dss.Trace, 0, 2*meanBits)
	s.owed += meanBits
	for _, queue := range s.stages {
		head, tail := queue[s.rng.IntN(len(queue))], queue[s.rng.IntN(len(queue))]
		if len(head) > 0 {
			cut := s.rng.IntN(len(head))
			rest, _ := slices.BinarySearch(tail, head[cut]&^7)
			head, tail = head[:cut], tail[rest:]
		}
		if trace = append(append(trace, head...), tail...); len(trace) >= s.owed {
			break
		}
	}
	s.owed -= len(trace)
	return trace
}

// input returns the distinct bytes of the i'th seed, 8 to 263 of them.
func input(i int) []byte {
	return append(binary.LittleEndian.AppendUint64(nil, uint64(i)), make([]byte, i*37%256)...)
}

// writeTraces saves the first savedTraces in traceFile, each as a count and that
// many positions, all 32-bit little-endian.
func (s *splicer) writeTraces() error {
	var data []byte
	s = s.restarted()
	for range savedTraces {
		trace := s.next()
		data = binary.LittleEndian.AppendUint32(data, uint32(len(trace)))
		for _, position := range trace {
			data = binary.LittleEndian.AppendUint32(data, position)
		}
	}
	return replaceFile(traceFile, data)
}

// replaceFile leaves no dirty page for the kernel to write during a measurement.
func replaceFile(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	defer unix.Sync()
	return os.WriteFile(path, data, 0o644)
}

func describeTraces(ctx context.Context) error {
	s, err := newSplicer(ctx)
	if err != nil {
		return err
	}
	var bits series
	seen := make([]bool, 8*mapBytes)
	for range manySeeds {
		trace := s.next()
		bits = append(bits, float64(len(trace)))
		for _, position := range trace {
			seen[position] = true
		}
	}
	show("real traces", series{float64(len(slices.Concat(s.stages...)) / 2)}, "")
	show("set bits in a spliced trace", bits, "")
	seen = slices.DeleteFunc(seen, func(set bool) bool { return !set })
	show("positions that any sets", series{float64(len(seen))}, "")
	return s.writeTraces()
}

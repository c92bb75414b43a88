// Speed measures dsssched beside its peers, in turn in one run, and prints the
// ratios. Run it from the top of the checkout, after "make build":
//
//	go run ./bench/speed [ROW]...
//
// docs/reference/performance.md explains the rows.
package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/dsssched/dsssched/asm"
)

const (
	workDir  = "build/speed"
	dsssched = "bin/dsssched"
	mapBytes = 64 << 10
)

type row struct {
	name, title string
	measure     func(context.Context) error
}

var rows = []row{
	{"hamming", "Pairwise Hamming distance, in cache", measureHamming},
	{"scan", "One bitmap against 10,000 of 64 KiB", measureScan},
	{"avx512", "The AVX-512 kernels beside the AVX2 ones", compareKernels},
	{"traces", "The 50,000 traces that insert, rank and pick use", describeTraces},
	{"insert", "One insert at 50,000 seeds, all scores updated", measureInsert},
	{"rank", "rank --policy max/norm on 50,000 trace files", measureRank},
	{"pick", "A pick from C at 50,000 seeds, during 1,000 inserts a second", measurePick},
	{"large", "Intake of 42,000 seeds of 5,000 edges", largeProgram.measureIntake},
	{"huge", "Intake of 4,000 seeds of 30,000 edges", hugeProgram.measureIntake},
	{"duktape", "Intake of a real program's traces", measureRealIntake},
	{"restart", "A restart at 42,000 seeds of 5,000 edges", measureRestart},
	{"resume", "A restart at 500,000 seeds of 560 edges", measureResume},
	{"scale", "Growth to 1,000,000 such seeds", measureScale},
	{"cpu", "The daemon's CPU in a campaign's first minute", measureCPU},
	{"dense", "One insert at 10,000 bitmaps of 64 KiB, every byte a random class", measureDense},
}

func main() {
	var err error
	switch {
	case len(os.Args) > 1 && os.Args[1] == workerCommand:
		err = serveWorker(os.Args[2:])
	case len(os.Args) > 1 && os.Args[1] == inserterCommand:
		err = serveInserter(os.Args[2:])
	default:
		err = measure(os.Args[1:])
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "speed:", err)
		os.Exit(1)
	}
}

func measure(names []string) error {
	var known []string
	for _, r := range rows {
		known = append(known, r.name)
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return fmt.Errorf("there is no row %q; choose from: %s", name, strings.Join(known, " "))
		}
	}
	if err := asm.OverrideError(); err != nil {
		return err
	}
	if !cpuid.CPU.Supports(cpuid.AVX2) {
		return fmt.Errorf("the peers need an x86-64 CPU with AVX2; here, run: go test -bench . ./asm")
	}
	if _, err := os.Stat(dsssched); err != nil {
		return fmt.Errorf("%w; run \"make bench\" at the top of the checkout", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := os.MkdirAll(workDir, 0o755); err != nil {
		return err
	}
	for program, arch := range map[string]string{nativePeer: "native", avx2Peer: "haswell"} {
		if err := compile(ctx, program, "-O3", "-march="+arch, "bench/speed/c/peer.c"); err != nil {
			return fmt.Errorf("%w\nthe peer needs Debian's libroaring-dev", err)
		}
	}

	fmt.Printf("%s (family %d, model %d), %d cores, %s, kernel %s\n",
		cpuid.CPU.BrandName, cpuid.CPU.Family, cpuid.CPU.Model, runtime.NumCPU(), runtime.Version(), asm.Kernel())
	fmt.Println("Figures are medians, with the 10th to 90th percentile of the rounds.")
	for _, r := range rows {
		if len(names) > 0 && !slices.Contains(names, r.name) {
			continue
		}
		fmt.Printf("\n%s: %s\n", r.name, r.title)
		start := time.Now()
		if err := r.measure(ctx); err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		fmt.Printf("  (the row took %v)\n", time.Since(start).Round(time.Second))
	}
	return nil
}

// command prepares a child that is asked to stop when ctx ends.
func command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	return cmd
}

// output runs cmd and returns what it printed, which an error also quotes.
func output(cmd *exec.Cmd) (string, error) {
	text, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", cmd, err, text[max(0, len(text)-2000):])
	}
	return string(text), nil
}

func compile(ctx context.Context, program string, args ...string) error {
	_, err := output(command(ctx, "cc", append([]string{"-Wall", "-Wextra", "-Werror", "-o", program}, args...)...))
	return err
}

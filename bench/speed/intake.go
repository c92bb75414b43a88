package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
)

// A workload is a queue that can be made again, seed for seed.
type workload struct {
	seeds int
	start func() source
}

func modelled(p program, seeds int) workload {
	return workload{seeds, func() source { return p.finds(1e3, 100e3) }}
}

var (
	largeProgram = modelled(program{edgesInRun: 5000, mapEdges: 200_000}, 42_000)
	hugeProgram  = modelled(program{edgesInRun: 30_000, mapEdges: 2_000_000}, 4000)
)

func measureRealIntake(ctx context.Context) error {
	seeds, err := scriptSeeds(ctx, 10_000)
	if err != nil {
		return err
	}
	var edges series
	for _, seed := range seeds {
		edges = append(edges, float64(len(seed.Trace)))
	}
	show(fmt.Sprint("edges in each of ", len(seeds), " runs"), edges, "")
	return workload{len(seeds), func() source { return listed(seeds) }}.measureIntake(ctx)
}

// measureIntake shows what a daemon spends on the workload, from its start to its exit.
func (w workload) measureIntake(ctx context.Context) error {
	d, err := startDaemon(ctx, w.start())
	if err != nil {
		return err
	}
	defer d.stop()
	s, err := d.growTo(ctx, w.seeds)
	if err != nil {
		return err
	}
	cpu, err := d.end()
	if err != nil {
		return err
	}
	heap, heapErr := peakHeap()
	disk, diskErr := diskUse(stateDir)
	if err := errors.Join(heapErr, diskErr); err != nil {
		return err
	}
	show("CPU", series{cpu}, " s")
	show("live heap at its peak", series{heap * mebibytes}, " MiB")
	show("resident at the end", series{float64(s.MemoryBytes) * mebibytes}, " MiB")
	show("state on disk", series{disk * mebibytes}, " MiB")
	return nil
}

// collection matches the heap's sizes in a line of GODEBUG=gctrace=1: at the
// start, at the end, and live.
var collection = regexp.MustCompile(`\d+->\d+->(\d+) MB`)

// peakHeap returns the most bytes that a collection of the last daemon found live.
func peakHeap() (float64, error) {
	log, err := os.ReadFile(daemonLog)
	peak := 0
	for _, match := range collection.FindAllSubmatch(log, -1) {
		live, _ := strconv.Atoi(string(match[1])) // the pattern admits only digits
		peak = max(peak, live)
	}
	if err == nil && peak == 0 {
		err = fmt.Errorf("%s reports no collection", daemonLog)
	}
	return float64(peak << 20), err
}

// diskUse returns the bytes that a folder's files occupy, without their holes.
func diskUse(folder string) (bytes float64, err error) {
	err = filepath.Walk(folder, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			bytes += 512 * float64(info.Sys().(*syscall.Stat_t).Blocks)
		}
		return err
	})
	return bytes, err
}

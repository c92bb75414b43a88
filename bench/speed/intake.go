package main

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strconv"
	"syscall"
)

// release is the commit that the intake is compared with.
const release = "aca5377"

// buildRelease returns the path of its dsssched, built from this checkout's history.
func buildRelease(ctx context.Context) (string, error) {
	const folder = workDir + "/" + release
	if _, err := os.Stat(folder + "/dsssched"); err == nil {
		return folder + "/dsssched", nil
	}
	const script = `mkdir -p "$1/source" && git archive -o "$1/source.tar" "$0" && tar -xf "$1/source.tar" -C "$1/source" &&
		CGO_ENABLED=0 go build -C "$1/source" -buildvcs=false -o ../dsssched ./daemon/cmd/dsssched && rm -r "$1/source" "$1/source.tar"`
	if _, err := output(command(ctx, "sh", "-c", script, release, folder)); err != nil {
		return "", fmt.Errorf("%w\nthe comparison needs a clone whose history has %s", err, release)
	}
	return folder + "/dsssched", nil
}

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
	ours, theirs, err := workload{len(seeds), func() source { return listed(seeds) }}.takeBoth(ctx)
	if err == nil {
		show("the release's CPU against ours", series{theirs.cpu / ours.cpu}, "x")
		show("our live heap against the release's", series{100 * ours.heap / theirs.heap}, "%")
		show("our resident memory against the release's", series{100 * ours.resident / theirs.resident}, "%")
		show("our disk against the release's", series{100 * ours.disk / theirs.disk}, "%")
	}
	return err
}

func (w workload) measureIntake(ctx context.Context) error {
	ours, theirs, err := w.takeBoth(ctx)
	if err == nil {
		showAtLeast("the release's CPU against ours", series{theirs.cpu / ours.cpu}, "x", 5)
		showAtMost("our live heap against the release's", series{100 * ours.heap / theirs.heap}, "%", 33.3)
		showAtMost("our resident memory against the release's", series{100 * ours.resident / theirs.resident}, "%", 33.3)
		showAtMost("our disk against the release's", series{100 * ours.disk / theirs.disk}, "%", 100)
	}
	return err
}

// An intake is what a daemon spent on a workload, from its start to its exit.
type intake struct{ cpu, heap, resident, disk float64 }

func (w workload) takeBoth(ctx context.Context) (ours, theirs intake, err error) {
	released, err := buildRelease(ctx)
	if err != nil {
		return ours, theirs, err
	}
	if ours, err = w.take(ctx, "this build", dsssched); err != nil {
		return ours, theirs, err
	}
	theirs, err = w.take(ctx, release, released)
	return ours, theirs, err
}

func (w workload) take(ctx context.Context, name, program string) (spent intake, err error) {
	debug.FreeOSMemory() // the last feeder's copy of its queue
	d, err := startDaemon(ctx, program, w.start())
	if err != nil {
		return spent, err
	}
	defer d.stop()
	s, err := d.growTo(ctx, w.seeds)
	if err != nil {
		return spent, err
	}
	spent.resident = s.MemoryBytes
	if spent.cpu, err = d.end(); err != nil {
		return spent, err
	}
	if spent.heap, err = peakHeap(); err != nil {
		return spent, err
	}
	if spent.disk, err = diskUse(stateDir); err != nil {
		return spent, err
	}
	show(name+": CPU", series{spent.cpu}, " s")
	show(name+": live heap at its peak", series{spent.heap * mebibytes}, " MiB")
	show(name+": resident at the end", series{spent.resident * mebibytes}, " MiB")
	show(name+": state on disk", series{spent.disk * mebibytes}, " MiB")
	return spent, nil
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

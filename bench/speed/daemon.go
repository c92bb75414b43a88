package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
)

const build = "speed"

// A daemon is a real "dsssched serve" that keeps its state on disk, as it does
// by default, and a Go client that feeds it seeds.
type daemon struct {
	cmd    *exec.Cmd
	folder string
	client *dss.Client
	traces *splicer
	seeds  int
}

func startDaemon(ctx context.Context, traces *splicer, flags ...string) (_ *daemon, err error) {
	d := &daemon{traces: traces}
	// The checkout's path may be too long for a socket.
	if d.folder, err = os.MkdirTemp("", "speed"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.stop()
		}
	}()
	_ = os.RemoveAll(stateDir)
	log, err := os.Create(workDir + "/daemon.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	d.cmd = command(ctx, dsssched, append([]string{"serve", "--socket", d.socket(), "--state", stateDir}, flags...)...)
	d.cmd.Stderr = log
	if err := d.cmd.Start(); err != nil {
		return nil, err
	}
	if err := await(ctx, "the daemon's socket (see "+log.Name()+")", func() bool { _, err := os.Stat(d.socket()); return err == nil }); err != nil {
		return nil, err
	}
	d.client, err = dss.Attach(dss.Options{Socket: d.socket(), Build: build, Name: "feeder"})
	return d, err
}

const stateDir = workDir + "/state"

func (d *daemon) socket() string { return filepath.Join(d.folder, "sock") }

func (d *daemon) stop() {
	if d.client != nil {
		_ = d.client.Close()
	}
	if d.cmd != nil && d.cmd.Process != nil {
		_ = d.cmd.Process.Signal(syscall.SIGTERM)
		_ = d.cmd.Wait()
	}
	_ = os.RemoveAll(d.folder)
	_ = os.RemoveAll(stateDir)
}

const patience = 10 * time.Minute

func await(ctx context.Context, what string, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(50 * time.Millisecond) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

// status is the part of "dsssched status --json" that is measured.
type status struct {
	CPUSeconds  float64 `json:"cpu_seconds"`
	MemoryBytes float64 `json:"memory_bytes"`
	Campaigns   []struct {
		Seeds, Picks int
		MatrixBytes  float64 `json:"matrix_bytes"`
	}
}

func (d *daemon) status(ctx context.Context) (s status, err error) {
	text, err := output(command(ctx, dsssched, "status", "--json", "--socket", d.socket()))
	if err == nil {
		err = json.Unmarshal([]byte(text), &s)
	}
	return s, err
}

func (d *daemon) nextSeed() dss.Seed {
	d.seeds++
	return dss.Seed{Entry: uint32(d.seeds), Name: strconv.Itoa(d.seeds), Input: input(d.seeds - 1), Trace: d.traces.next()}
}

// flush waits until every seed is scored; a daemon that died would never do it.
func (d *daemon) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.client.Flush(ctx); err != nil {
		return err
	}
	return d.client.Stats().Problem
}

func (d *daemon) growTo(ctx context.Context, seeds int) error {
	for d.seeds < seeds {
		if err := d.client.Publish(ctx, d.nextSeed()); err != nil {
			return err
		}
		if d.seeds%10_000 == 0 || d.seeds == seeds {
			if err := d.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// timeInserts returns a round's mean time from publishing one seed to hearing
// that all scores are updated.
func (d *daemon) timeInserts(ctx context.Context) (float64, error) {
	var total time.Duration
	for range insertsPerRound {
		seed := d.nextSeed()
		start := time.Now()
		if err := errors.Join(d.client.Publish(ctx, seed), d.flush(ctx)); err != nil {
			return 0, err
		}
		total += time.Since(start)
	}
	return float64(total) / insertsPerRound, nil
}

func measureScale(ctx context.Context) error {
	traces, err := newSplicer(ctx)
	if err != nil {
		return err
	}
	d, err := startDaemon(ctx, traces, "--matrix-memory", "0")
	if err != nil {
		return err
	}
	defer d.stop()
	var inserts, memory, matrix [2]series
	for i, seeds := range []int{manySeeds, 10 * manySeeds} {
		start := time.Now()
		if err := d.growTo(ctx, seeds); err != nil {
			return err
		}
		show(fmt.Sprintf("growing to %d seeds", seeds), series{time.Since(start).Seconds()}, " s")
		inserts[i] = make(series, insertRounds)
		for round := range inserts[i] {
			if inserts[i][round], err = d.timeInserts(ctx); err != nil {
				return err
			}
		}
		s, err := d.status(ctx)
		if err != nil {
			return err
		}
		if s.Campaigns[0].Seeds != d.seeds {
			return fmt.Errorf("the daemon has %d seeds of %d", s.Campaigns[0].Seeds, d.seeds)
		}
		memory[i], matrix[i] = series{s.MemoryBytes}, series{s.Campaigns[0].MatrixBytes}
		show("insert through the daemon", inserts[i].times(milliseconds), " ms")
		show("daemon's resident memory", memory[i].times(mebibytes), " MiB")
		show("of which the matrix", matrix[i].times(mebibytes), " MiB")
	}
	showAtMost("growth of insert time", inserts[1].over(inserts[0]), "x", 12)
	showAtMost("growth of resident memory", memory[1].over(memory[0]), "x", 12)
	show("growth of the matrix", matrix[1].over(matrix[0]), "x")
	picks, err := d.duringBurst(ctx, func() (series, error) { return d.timePicks(ctx) })
	if err == nil {
		showPicks(picks, 50)
	}
	return err
}

func measureCPU(ctx context.Context) error {
	const out, duration = workDir + "/cpu.out", 20 * time.Second
	program, seeds, err := buildTarget(ctx, "stb_image")
	if err != nil {
		return err
	}
	plugin, err := output(command(ctx, dsssched, "afl", "plugin"))
	if err != nil {
		return err
	}
	d, err := startDaemon(ctx, nil)
	if err != nil {
		return err
	}
	defer d.stop()
	_ = os.RemoveAll(out)
	defer os.RemoveAll(out)
	fuzzer := aflFuzz(ctx, program, seeds, out, "-V", fmt.Sprint(duration.Seconds()))
	fuzzer.Env = append(fuzzer.Env, "DSSSCHED_SOCKET="+d.socket(), "DSSSCHED_BUILD="+build, "AFL_CUSTOM_MUTATOR_LIBRARY="+strings.TrimSpace(plugin))
	if _, err := output(fuzzer); err != nil {
		return err
	}
	s, err := d.status(ctx)
	if err != nil {
		return err
	}
	if s.Campaigns[0].Picks == 0 {
		return fmt.Errorf("afl-fuzz asked for no pick, so the daemon's load means nothing")
	}
	fmt.Printf("  the first %v of afl-fuzz on stb_image: %d seeds, %d picks\n", duration, s.Campaigns[0].Seeds, s.Campaigns[0].Picks)
	show("daemon, start-up included", series{s.CPUSeconds}, " s")
	// afl-fuzz and its target take turns on one core. Their own account leaves
	// out a persistent target that is killed at the end, so the clock is used.
	showAtMost("daemon against the fuzzer's core", series{100 * s.CPUSeconds / duration.Seconds()}, "%", 1)
	return nil
}

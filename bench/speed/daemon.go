package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto/status"
)

const (
	build     = "speed"
	stateDir  = workDir + "/state"
	daemonLog = workDir + "/daemon.log"
	patience  = 10 * time.Minute
)

// A daemon is a real "dsssched serve" that keeps its state on disk, as it does
// by default, and a Go client that feeds it seeds.
type daemon struct {
	cmd    *exec.Cmd
	folder string // of its socket
	state  string
	client *dss.Client
	source source
	seeds  int
}

// startDaemon starts one with an empty state, which stop removes.
func startDaemon(ctx context.Context, seeds source) (*daemon, error) {
	_ = os.RemoveAll(stateDir)
	return startDaemonOn(ctx, stateDir, seeds)
}

func startDaemonOn(ctx context.Context, state string, seeds source) (_ *daemon, err error) {
	d := &daemon{state: state, source: seeds}
	// The checkout's path may be too long for a socket.
	if d.folder, err = os.MkdirTemp("", "speed"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			d.stop()
		}
	}()
	if err := d.serve(ctx); err != nil {
		return nil, err
	}
	d.client, err = d.attach("feeder")
	return d, err
}

// serve starts the process, and waits for its socket.
func (d *daemon) serve(ctx context.Context) error {
	log, err := os.Create(daemonLog)
	if err != nil {
		return err
	}
	defer log.Close()
	d.cmd = command(ctx, dsssched, "serve", "--socket", d.socket(), "--state", d.state)
	d.cmd.Env = append(os.Environ(), "GODEBUG=gctrace=1") // for peakHeap
	d.cmd.Stderr = log
	if err := d.cmd.Start(); err != nil {
		return err
	}
	return await(ctx, "the daemon's socket (see "+daemonLog+")", time.Millisecond, func() bool {
		_, err := os.Stat(d.socket())
		return err == nil
	})
}

func (d *daemon) socket() string { return filepath.Join(d.folder, "sock") }

func (d *daemon) attach(name string) (*dss.Client, error) {
	return dss.Attach(dss.Options{Socket: d.socket(), Build: build, Name: name})
}

// end lets the process save and exit, and returns the seconds of CPU that it used.
func (d *daemon) end() (float64, error) {
	if err := errors.Join(d.cmd.Process.Signal(syscall.SIGTERM), d.cmd.Wait()); err != nil {
		return 0, fmt.Errorf("the daemon (see %s): %w", daemonLog, err)
	}
	return (d.cmd.ProcessState.UserTime() + d.cmd.ProcessState.SystemTime()).Seconds(), nil
}

func (d *daemon) stop() {
	if d.client != nil {
		_ = d.client.Close()
	}
	if d.cmd != nil && d.cmd.Process != nil && d.cmd.ProcessState == nil {
		_, _ = d.end()
	}
	_ = os.RemoveAll(d.folder)
	if d.state == stateDir {
		_ = os.RemoveAll(stateDir)
	}
}

func await(ctx context.Context, what string, interval time.Duration, done func() bool) error {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(interval) {
		if ctx.Err() != nil || time.Now().After(deadline) {
			return fmt.Errorf("gave up waiting for %s", what)
		}
	}
	return nil
}

func (d *daemon) status(ctx context.Context) (*status.Document, error) {
	document, _, err := status.Query(ctx, d.socket())
	return document, err
}

// settled waits until the daemon has the distances of all the seeds.
func (d *daemon) settled(ctx context.Context) (s *status.Document, err error) {
	gaveUp := await(ctx, fmt.Sprint("the distances of ", d.seeds, " seeds"), 250*time.Millisecond, func() bool {
		if s, err = d.status(ctx); err != nil {
			return true
		}
		if len(s.Campaigns) == 0 {
			return false
		}
		c := s.Campaigns[0]
		return c.Seeds == d.seeds && c.Measured == d.seeds
	})
	return s, errors.Join(err, gaveUp)
}

func (d *daemon) nextSeed() dss.Seed {
	seed := d.source()
	seed.Entry = uint32(d.seeds)
	seed.Name = strconv.Itoa(d.seeds)
	d.seeds++
	return seed
}

// flush waits until every seed can be picked; a daemon that died would never say so.
func (d *daemon) flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if err := d.client.Flush(ctx); err != nil {
		return err
	}
	return d.client.Stats().Problem
}

// growTo publishes seeds as fast as it can, and waits for their distances.
func (d *daemon) growTo(ctx context.Context, seeds int) (*status.Document, error) {
	for d.seeds < seeds {
		if err := d.client.Publish(ctx, d.nextSeed()); err != nil {
			return nil, err
		}
	}
	if err := d.flush(ctx); err != nil {
		return nil, err
	}
	return d.settled(ctx)
}

package main

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
)

type comparison struct {
	dsssched, inputs, fuzzed, profiled string
	batch                              int
	verbose                            bool
}

func (c *comparison) run() error {
	folder, err := os.MkdirTemp("", "coverage")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	ours, err := measure("dsssched", func(m *meter) ([]byte, error) {
		lcov := filepath.Join(folder, "lcov")
		cmd := exec.Command(c.dsssched, "coverage", "-i", c.inputs, "--lcov", lcov, "--", c.fuzzed)
		if _, err := m.run(cmd); err != nil {
			return nil, err
		}
		return os.ReadFile(lcov)
	})
	if err != nil {
		return err
	}
	theirs, err := measure("llvm-cov", func(m *meter) ([]byte, error) { return c.replay(m, folder) })
	if err != nil {
		return err
	}
	var both, onlyOurs, onlyTheirs int
	for _, line := range slices.Sorted(maps.Keys(ours)) {
		reached, listed := theirs[line]
		if !listed {
			continue
		}
		if both++; reached == ours[line] {
			continue
		} else if reached {
			onlyTheirs++
		} else {
			onlyOurs++
		}
		if c.verbose {
			fmt.Printf("%s reached for llvm-cov: %v\n", line, reached)
		}
	}
	fmt.Printf("Of the %d lines that both list, %.2f%% agree. "+
		"%d are reached only for dsssched, and %d only for llvm-cov.\n",
		both, 100*float64(both-onlyOurs-onlyTheirs)/float64(both), onlyOurs, onlyTheirs)
	return nil
}

// replay uses every core, as dsssched does. The processes merge their profiles as they end.
func (c *comparison) replay(m *meter, folder string) ([]byte, error) {
	paths, err := filesIn(c.inputs)
	if err != nil {
		return nil, err
	}
	raw, merged := filepath.Join(folder, "raw"), filepath.Join(folder, "merged")
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(paths, c.batch) {
		cmd := exec.Command(c.profiled, batch...)
		cmd.Env = append(os.Environ(), "LLVM_PROFILE_FILE="+raw+"/%4m.profraw")
		group.Go(func() error {
			_, err := m.run(cmd)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if _, err := m.run(exec.Command("llvm-profdata", "merge", "-sparse", "-o", merged, raw)); err != nil {
		return nil, err
	}
	return m.run(exec.Command("llvm-cov", "export", "-format=lcov", "-instr-profile="+merged, c.profiled))
}

// A meter adds up what commands use.
type meter struct {
	mu      sync.Mutex
	cpu     time.Duration
	largest int64 // KiB
}

func (m *meter) run(cmd *exec.Cmd) ([]byte, error) {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	output, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", cmd, err, &complaints)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	m.largest = max(m.largest, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
	return output, nil
}

// measure prints what it costs to make a tracefile, and returns whether each FILE:LINE in it is reached.
func measure(name string, trace func(*meter) ([]byte, error)) (map[string]bool, error) {
	var m meter
	began := time.Now()
	text, err := trace(&m)
	if err != nil {
		return nil, err
	}
	took := time.Since(began)
	reached := map[string]bool{}
	var file string
	for line := range strings.Lines(string(text)) {
		switch key, value, _ := strings.Cut(strings.TrimSpace(line), ":"); key {
		case "SF":
			file = value
		case "DA":
			number, count, _ := strings.Cut(value, ",")
			reached[file+":"+number] = count != "0"
		}
	}
	fmt.Printf("%s: %d lines, %.2f s, %.2f s of CPU, %d MiB\n",
		name, len(reached), took.Seconds(), m.cpu.Seconds(), m.largest>>10)
	return reached, nil
}

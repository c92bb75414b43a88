package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
)

// A libFuzzerRun is a trial of a libFuzzer binary by itself. It leaves the folder of an AFL fuzzer,
// so that it is measured like any other arm. Two processes share that one queue, which each reloads.
type libFuzzerRun struct{ trial }

func (r libFuzzerRun) path(kind afl.Kind) string {
	return filepath.Join(r.out(), "default", string(kind))
}

// prepare names the seeds as libFuzzer would, which is how dropFailure finds one.
func (r libFuzzerRun) prepare() error {
	for _, kind := range []afl.Kind{afl.Queue, afl.Crashes, afl.Hangs} {
		if err := os.MkdirAll(r.path(kind), 0o755); err != nil {
			return err
		}
	}
	seeds, err := listInputs(r.target.seeds)
	if err != nil {
		return err
	}
	for _, seed := range seeds {
		input, err := os.ReadFile(seed)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(r.path(afl.Queue), afl.HashName(input)), input, 0o644); err != nil {
			return err
		}
	}
	if len(r.target.dictionaries) == 0 {
		return nil
	}
	var tokens [][]byte
	for _, dictionary := range r.target.dictionaries {
		more, err := afl.ReadDictionary(dictionary, func(string) {})
		if err != nil {
			return err
		}
		tokens = append(tokens, more...)
	}
	text, _ := afl.FormatDictionary(tokens)
	return os.WriteFile(r.dictionary(), text, 0o644)
}

// dictionary holds the tokens of all the target's, since libFuzzer takes only one.
func (r libFuzzerRun) dictionary() string { return filepath.Join(r.folder, "dictionary") }

// command spares libFuzzer what would only cost it time: symbols for each crash and each new
// function, and a wait of 20 minutes for a hang.
func (r libFuzzerRun) command(cpu int) []string {
	flags := []string{
		"-artifact_prefix=" + r.path(afl.Crashes) + "/",
		fmt.Sprint("-timeout=", max((r.target.timeout+999)/1000, 1)),
		"-print_final_stats=1",
		"-print_funcs=0",
	}
	if len(r.target.dictionaries) > 0 {
		flags = append(flags, "-dict="+r.dictionary())
	}
	quiet := []string{"env"}
	for _, name := range []string{"ASAN_OPTIONS", "MSAN_OPTIONS", "UBSAN_OPTIONS"} {
		quiet = append(quiet, name+"=symbolize=0:"+os.Getenv(name))
	}
	return slices.Concat(onCPUs(cpu), quiet, r.target.command, flags, r.arm.command[1:], []string{r.path(afl.Queue)})
}

var (
	savedFailure = regexp.MustCompile(`Test unit written to .*/(?:crash|leak|oom|timeout)-([0-9a-f]{40})\n`)
	finalCount   = regexp.MustCompile(`stat::number_of_executed_units: +(\d+)`)
)

// fuzz starts libFuzzer again after each failure that it saves, and returns its executions.
func (r libFuzzerRun) fuzz(ctx context.Context, log string, cpu int) (executions int64, err error) {
	for ctx.Err() == nil {
		ended := r.execute(ctx, log, r.command(cpu))
		printed, err := os.ReadFile(log)
		if err != nil {
			return 0, err
		}
		if found := finalCount.FindSubmatch(printed); found != nil {
			count, _ := strconv.ParseInt(string(found[1]), 10, 64) // digits
			executions += count
		}
		if saved := savedFailure.FindSubmatch(printed); saved != nil {
			if err := r.dropFailure(string(saved[1])); err != nil {
				return 0, err
			}
		} else if ended != nil && executions == 0 { // later, it may die before it can save the input
			return 0, ended
		}
	}
	return executions, nil
}

// dropFailure takes a failing input out of the queue, where it would end every start.
func (r libFuzzerRun) dropFailure(hash string) error {
	if err := os.Remove(filepath.Join(r.path(afl.Queue), hash)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// finish parts the hangs from the crashes, and writes the statistics.
func (r libFuzzerRun) finish(executions int64) error {
	saved, err := os.ReadDir(r.path(afl.Crashes))
	if err != nil {
		return err
	}
	for _, file := range saved {
		if name := file.Name(); strings.HasPrefix(name, "timeout-") || strings.HasPrefix(name, "slow-unit-") {
			err := os.Rename(filepath.Join(r.path(afl.Crashes), name), filepath.Join(r.path(afl.Hangs), name))
			if err != nil {
				return err
			}
		}
	}
	if executions == 0 { // it was still starting up
		return nil
	}
	stats := afl.Instance{Folder: filepath.Dir(r.path(afl.Queue))}.StatsPath()
	return os.WriteFile(stats, fmt.Appendf(nil, "execs_done : %d\n", executions), 0o644)
}

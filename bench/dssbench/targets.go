package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
)

const builtInFolder = "bench/targets"

// setAsideTargets are never tuned on, so that they can judge the result.
var setAsideTargets = []string{"gnuregex", "stabs", "ctf", "exr"}

var errNoTarget = errors.New("name your target and its corpus, as in: " + exampleCommand +
	"\n(--targets works only at the top of a checkout; see dssbench --help)")

type target struct {
	name    string // of its folder
	title   string // in a verdict
	seeds   string
	command []string
	// isLibFuzzer is set for a binary that can fuzz itself, and that afl-fuzz cannot run.
	isLibFuzzer bool
	// The other builds are "" if there is no use for them.
	cmpLog, sanitizer string
	dictionaries      []string
	timeout           uint // in milliseconds; 0 leaves it to each program
}

// flags gives a fuzzer the dictionaries and the timeout, by its names for them.
func (t target) flags(dictionaryFlag, timeoutFlag string) (words []string) {
	for _, dictionary := range t.dictionaries {
		words = append(words, dictionaryFlag, dictionary)
	}
	if t.timeout > 0 {
		words = append(words, timeoutFlag, strconv.Itoa(int(t.timeout)))
	}
	return words
}

// replayTimeout is generous, so that an input that a fuzzer kept also ends on a busy machine.
func (t target) replayTimeout() time.Duration {
	return time.Duration(max(3000, 3*t.timeout)) * time.Millisecond
}

func isLibFuzzer(program string) bool {
	inspected, err := binary.Inspect(program) // ownTarget reports a program that is missing
	return err == nil && inspected.IsLibFuzzer()
}

// hasLibFuzzerTarget chooses the default arms, so it must answer before the targets are built.
func (o *options) hasLibFuzzerTarget() bool {
	if o.hasOwnTarget() {
		return isLibFuzzer(o.own.command[0])
	}
	return len(o.targetNames) > 0 && strings.HasSuffix(o.targetNames[0], "-libfuzzer")
}

// builtInTargets builds targets of the checkout, which is the working directory.
func (e *experiment) builtInTargets(ctx context.Context) (targets []target, err error) {
	for i, name := range e.targetNames {
		if slices.Contains(e.targetNames[:i], name) {
			return nil, fmt.Errorf("--targets names %s twice", name)
		}
		t, err := e.builtInTarget(name)
		if err != nil {
			return nil, err
		}
		arguments := []string{"-s", "-C", builtInFolder, "SUITE=" + e.suite}
		for _, build := range []string{t.command[0], t.cmpLog, t.sanitizer} {
			if build == "" {
				continue
			}
			if !exists(build) {
				e.note("building %s", build)
			}
			arguments = append(arguments, filepath.Base(build))
		}
		if log, err := exec.CommandContext(ctx, "make", arguments...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building %s: %w\n%s", name, err, log)
		}
		targets = append(targets, t)
	}
	if len(targets) == 0 {
		return nil, errNoTarget
	}
	return targets, nil
}

// builtInTarget names the seeds and the builds of NAME, NAME-fork or NAME-libfuzzer.
func (e *experiment) builtInTarget(name string) (target, error) {
	t := target{name: name, title: name, dictionaries: e.own.dictionaries, timeout: e.own.timeout}
	program, forking := strings.CutSuffix(name, "-fork")
	if !forking {
		program, t.isLibFuzzer = strings.CutSuffix(name, "-libfuzzer")
	}
	t.seeds = filepath.Join(builtInFolder, program+".seeds")
	if !exists(t.seeds) {
		return t, fmt.Errorf("there is no target %q in %s; name your own as in: %s",
			name, builtInFolder, exampleCommand)
	}
	if e.corpora != "" {
		t.seeds = filepath.Join(e.corpora, name)
	}
	build := func(kind string) string {
		return filepath.Join("build", "targets", e.suite, program+kind+strings.TrimPrefix(name, program))
	}
	t.command = []string{build("")}
	if forking {
		t.command = append(t.command, "@@")
	}
	if t.isLibFuzzer { // it has its own sanitizer and comparisons
		return t, nil
	}
	t.sanitizer = build("-asan")
	if e.usesCmpLog() {
		t.cmpLog = build("-cmplog")
	}
	return t, nil
}

func (e *experiment) usesCmpLog() bool {
	return slices.ContainsFunc(e.arms, func(a arm) bool { return a.launches() || a.needsCmpLog() })
}

func (e *experiment) ownTarget() ([]target, error) {
	t := e.own
	if t.isLibFuzzer = isLibFuzzer(t.command[0]); t.isLibFuzzer && t.cmpLog != "" {
		return nil, errors.New("a libFuzzer binary logs its own comparisons; leave out --cmplog")
	}
	if t.cmpLog != "" && !e.usesCmpLog() {
		e.note("none of these arms uses --cmplog; afl-cmplog and afl-cmplog+auto would")
	}
	program, err := exec.LookPath(t.command[0])
	if err != nil {
		return nil, fmt.Errorf("cannot run the target: %w; give its path, such as ./target", err)
	}
	t.name = filepath.Base(program)
	t.title = t.command[0]
	t.command = slices.Concat([]string{program}, t.command[1:])
	return []target{t}, nil
}

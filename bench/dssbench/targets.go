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
)

const builtInFolder = "bench/targets"

// setAsideTargets are never tuned on, so that they can judge the result.
var setAsideTargets = []string{"lua", "oniguruma", "capstone", "webp"}

var errNoTarget = errors.New("name your target and its corpus, as in: " + exampleCommand + "\n(--targets works only at the top of a checkout; see dssbench --help)")

type target struct {
	name    string // of its folder
	title   string // in a verdict
	seeds   string
	command []string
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
func (t target) replayTimeout() string { return strconv.Itoa(int(max(3000, 3*t.timeout))) }

// builtInTargets builds targets of the checkout, which is the working directory.
func (e *experiment) builtInTargets(ctx context.Context) (targets []target, err error) {
	launches := slices.ContainsFunc(e.arms, func(a arm) bool { return a.launches })
	for i, name := range e.targetNames {
		if slices.Contains(e.targetNames[:i], name) {
			return nil, fmt.Errorf("--targets names %s twice", name)
		}
		program, forking := strings.CutSuffix(name, "-fork")
		t := target{name: name, title: name, dictionaries: e.own.dictionaries, timeout: e.own.timeout}
		t.seeds = filepath.Join(builtInFolder, program+".seeds")
		if !exists(t.seeds) {
			return nil, fmt.Errorf("there is no target %q in %s; name your own as in: %s", name, builtInFolder, exampleCommand)
		}
		if e.corpora != "" {
			t.seeds = filepath.Join(e.corpora, name)
		}
		arguments := []string{"-s", "-C", builtInFolder, "SUITE=" + e.suite}
		want := func(kind string) string {
			build := program + kind + strings.TrimPrefix(name, program)
			arguments = append(arguments, build)
			return filepath.Join("build", "targets", e.suite, build)
		}
		t.command = []string{want("")}
		if forking {
			t.command = append(t.command, "@@")
		}
		if launches || slices.ContainsFunc(e.arms, arm.needsCmpLog) {
			t.cmpLog = want("-cmplog")
		}
		if launches {
			t.sanitizer = want("-asan")
		}
		if !exists(t.command[0]) {
			e.note("building %s", name)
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

func (e *experiment) ownTarget() ([]target, error) {
	t := e.own
	if i := slices.IndexFunc(e.arms, arm.needsCmpLog); i >= 0 && t.cmpLog == "" && !e.onlyReport {
		return nil, fmt.Errorf("arm %s needs the target's CmpLog build; name it with --cmplog", e.arms[i].name)
	}
	if t.cmpLog != "" && !slices.ContainsFunc(e.arms, func(a arm) bool { return a.launches || a.needsCmpLog() }) {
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

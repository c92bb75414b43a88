package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

var defaultTargets = []string{"stb_image", "demangle", "json", "stb_truetype", "stb_vorbis", "duktape"}

type target struct {
	name    string
	seeds   string
	command []string
	// The other builds are "" if no arm uses them.
	cmpLog, sanitizer string
}

// useSuite puts the afl-fuzz and afl-showmap of a Debian suite first on PATH.
func useSuite(suite string) error {
	if suite == "" {
		return nil
	}
	folder, err := filepath.Abs(filepath.Join("build", "afl", suite, "bin"))
	if err == nil {
		_, err = os.Stat(filepath.Join(folder, "afl-fuzz"))
	}
	if err != nil {
		return fmt.Errorf("--suite: %w; run `.ci/debian-afl %s` at the top of the checkout", err, suite)
	}
	return os.Setenv("PATH", folder+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

// builtInTargets builds targets of the checkout, which is the working directory.
func builtInTargets(ctx context.Context, names []string, suite string, arms []arm) (targets []target, err error) {
	launches := slices.ContainsFunc(arms, func(a arm) bool { return a.launches })
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("--targets names %s twice", name)
		}
		program, forking := strings.CutSuffix(name, "-fork")
		t := target{name: name, seeds: "bench/targets/" + program + ".seeds"}
		if _, err := os.Stat(t.seeds); err != nil {
			return nil, fmt.Errorf("there is no target %q in bench/targets; run this from the top of the checkout, or name your own after --", name)
		}
		arguments := []string{"-s", "-C", "bench/targets", "SUITE=" + suite}
		want := func(kind string) string {
			build := program + kind + strings.TrimPrefix(name, program)
			arguments = append(arguments, build)
			return filepath.Join("build", "targets", suite, build)
		}
		t.command = []string{want("")}
		if forking {
			t.command = append(t.command, "@@")
		}
		if launches || slices.ContainsFunc(arms, arm.needsCmpLog) {
			t.cmpLog = want("-cmplog")
		}
		if launches {
			t.sanitizer = want("-asan")
		}
		if log, err := exec.CommandContext(ctx, "make", arguments...).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building %s: %w\n%s", name, err, log)
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func ownTarget(t target, arms []arm) ([]target, error) {
	if t.seeds == "" || len(t.command) == 0 {
		return nil, errors.New("a target of your own needs both --seeds DIR and -- ./target")
	}
	if i := slices.IndexFunc(arms, arm.needsCmpLog); i >= 0 && t.cmpLog == "" {
		return nil, fmt.Errorf("arm %s needs the target's CmpLog build; name it with --cmplog", arms[i].name)
	}
	var err error
	if t.command[0], err = exec.LookPath(t.command[0]); err != nil {
		return nil, err
	}
	t.name = filepath.Base(t.command[0])
	return []target{t}, nil
}

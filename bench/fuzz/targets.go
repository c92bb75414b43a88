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
}

// builtInTargets builds targets of the checkout, which is the working directory.
func builtInTargets(ctx context.Context, names []string) (targets []target, err error) {
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("--targets names %s twice", name)
		}
		program, forking := strings.CutSuffix(name, "-fork")
		t := target{name: name, seeds: "bench/targets/" + program + ".seeds", command: []string{"build/targets/" + name}}
		if _, err := os.Stat(t.seeds); err != nil {
			return nil, fmt.Errorf("there is no target %q in bench/targets; run this from the top of the checkout, or name your own after --", name)
		}
		if forking {
			t.command = append(t.command, "@@")
		}
		if log, err := exec.CommandContext(ctx, "make", "-s", "-C", "bench/targets", name).CombinedOutput(); err != nil {
			return nil, fmt.Errorf("building %s: %w\n%s", name, err, log)
		}
		targets = append(targets, t)
	}
	return targets, nil
}

func ownTarget(seeds string, command []string) ([]target, error) {
	if seeds == "" || len(command) == 0 {
		return nil, errors.New("a target of your own needs both --seeds DIR and -- ./target")
	}
	var err error
	if command[0], err = exec.LookPath(command[0]); err != nil {
		return nil, err
	}
	return []target{{name: filepath.Base(command[0]), seeds: seeds, command: command}}, nil
}

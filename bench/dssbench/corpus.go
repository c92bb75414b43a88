package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
)

// seedCopy holds a target's seeds as they were given. No fuzzer sees the original.
func (e *experiment) seedCopy(t target) string { return filepath.Join(e.folder, t.name, ".seeds") }

// startingCorpus is what every trial on a target starts from.
func (e *experiment) startingCorpus(t target) string {
	if e.grow == 0 {
		return e.seedCopy(t)
	}
	return filepath.Join(e.folder, "corpora", t.name) // the layout that --corpora takes
}

func (t target) seedFiles() ([]string, error) {
	inputs, err := listInputs(t.seeds)
	if err != nil {
		return nil, fmt.Errorf("cannot read the seeds of %s: %w", t.title, err)
	}
	if len(inputs) == 0 {
		return nil, fmt.Errorf("%s holds no seeds; put at least one input in it that is not empty", t.seeds)
	}
	return inputs, nil
}

// copySeeds leaves a copy that is up to date alone, since a report may be reading it.
func (e *experiment) copySeeds(t target) error {
	inputs, err := t.seedFiles()
	if err != nil {
		return err
	}
	original, err := digest(t.seeds)
	if copied, _ := digest(e.seedCopy(t)); err != nil || copied == original { // a missing copy differs
		return err
	}
	return copyInputs(inputs, e.seedCopy(t))
}

// growths are the runs that a target's starting corpus still needs. Two unlike fuzzers share
// the work, because a corpus from one alone would leave the other its easy finds.
func (e *experiment) growths(t target) (runs []trial) {
	if e.grow == 0 || exists(e.startingCorpus(t)) {
		return nil
	}
	t.seeds = e.seedCopy(t)
	stock := arm{name: "afl", command: []string{locate("afl-fuzz")}, fuzzers: 1}
	if t.isLibFuzzer {
		stock = arm{name: "libfuzzer", kind: libFuzzerArm, command: []string{"libfuzzer"}, fuzzers: 1}
	}
	for _, grower := range []arm{stock, {name: "dssfuzz", command: []string{locate("dssfuzz")}, fuzzers: 1}} {
		if t.cmpLog != "" {
			grower.command = append(grower.command, "-c", cmpLogMark)
		}
		runs = append(runs, trial{t, grower, e.grow, filepath.Join(e.folder, t.name, ".grown", grower.name)})
	}
	return runs
}

// harvest minimises the union of the seeds and of what the growths found.
func (e *experiment) harvest(ctx context.Context, t target) error {
	growths := e.growths(t)
	if len(growths) == 0 {
		return nil
	}
	args := []string{
		"cmin", "--hash-names", "--force", "--inputs", e.seedCopy(t),
		"--timeout", fmt.Sprint(t.replayTimeout().Milliseconds()), "--jobs", fmt.Sprint(len(e.cpus)),
	}
	for _, growth := range growths {
		if len(startedFuzzers(growth.out())) == 0 {
			e.note("%s was still starting up when --grow %v ended, and added nothing to the corpus",
				growth.arm.name, e.grow)
			continue
		}
		args = append(args, "--inputs", growth.out())
	}
	corpus := e.startingCorpus(t)
	err := fillFolder(corpus, func(partial string) error {
		_, err := dsssched(ctx, slices.Concat(args, []string{"--output", partial, "--"}, t.command)...)
		return err
	})
	if err != nil {
		return fmt.Errorf("minimising the grown corpus of %s: %w", t.title, err)
	}
	inputs, err := os.ReadDir(corpus)
	e.note("the grown corpus of %s has %s, in %s", t.title, counted(len(inputs), "input"), corpus)
	return err
}

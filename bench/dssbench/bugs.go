package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/dsssched/dsssched/clients/target/crash"
)

// A bug is what triage says of one, by the keys of its JSON.
type bug struct {
	ID       string     `json:"id"`
	Kind     crash.Kind `json:"kind"`
	Function string     `json:"function"`
	File     string     `json:"file"`
	Line     int        `json:"line"`
}

// A sighting is a bug, and the second at which a trial first saved an input that shows it.
type sighting struct {
	bug
	Second float64
}

func (t target) triageCommand() []string {
	return slices.Concat([]string{cmp.Or(t.sanitizer, t.command[0])}, t.command[1:])
}

// bugsFile is triage's latest report on a target. Each triage takes it for --known, so a bug has one
// id in all trials and arms, whenever they are measured.
func (e *experiment) bugsFile(t target) string { return filepath.Join(e.folder, t.name, "bugs.json") }

// sightings triages lists of finds together, and returns the bugs of each list.
func (e *experiment) sightings(ctx context.Context, t target, lists ...[]find) ([][]sighting, error) {
	var paths []string
	for _, f := range slices.Concat(lists...) {
		paths = append(paths, f.path)
	}
	shown, err := e.triage(ctx, t, paths)
	if err != nil {
		return nil, fmt.Errorf("sorting the crashes of %s: %w", t.title, err)
	}
	all := make([][]sighting, len(lists))
	for i, finds := range lists {
		slices.SortFunc(finds, byTime)
		for _, f := range finds {
			for _, b := range shown[f.path] {
				if _, seen := sightingOf(all[i], b.ID); !seen {
					all[i] = append(all[i], sighting{b, f.second})
				}
			}
		}
	}
	return all, nil
}

func sightingOf(sightings []sighting, id string) (sighting, bool) {
	if i := slices.IndexFunc(sightings, func(s sighting) bool { return s.ID == id }); i >= 0 {
		return sightings[i], true
	}
	return sighting{}, false
}

// triage returns the bugs that each file shows. Hangs are left out: each fuzzer has its own timeout.
func (e *experiment) triage(ctx context.Context, t target, paths []string) (map[string][]bug, error) {
	if len(paths) == 0 {
		return nil, nil
	}
	// Given a fuzzer's own folder, triage would also replay the hangs, which takes long.
	copies := filepath.Join(e.folder, t.name, ".triage")
	if err := copyInputs(paths, copies); err != nil {
		return nil, err
	}
	defer os.RemoveAll(copies)
	args := []string{
		"triage", "--json", "--inputs", copies, "--shrink-time", "0", "--cause-time", "0",
		"--jobs", strconv.Itoa(len(e.cpus)), "--timeout", fmt.Sprint(t.replayTimeout().Milliseconds()),
	}
	if exists(e.bugsFile(t)) {
		args = append(args, "--known", e.bugsFile(t))
	}
	printed, err := dsssched(ctx, slices.Concat(args, []string{"--"}, t.triageCommand())...)
	if err != nil {
		return nil, err
	}
	var report struct {
		Bugs []struct {
			bug
			Inputs []string
		}
	}
	if err := json.Unmarshal(printed, &report); err != nil {
		return nil, err
	}
	shown := map[string][]bug{}
	for _, b := range report.Bugs {
		for _, input := range b.Inputs {
			i, err := strconv.Atoi(filepath.Base(input)) // see copyInputs
			if err == nil && i < len(paths) && b.Kind != crash.Hang {
				shown[paths[i]] = append(shown[paths[i]], b.bug)
			}
		}
	}
	return shown, writeJSON(e.bugsFile(t), json.RawMessage(printed))
}

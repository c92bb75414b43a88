package main

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// The judge shares no code with the product: its traces are afl-showmap's.

type pair struct{ edge, class int }

// traces holds the pairs of each file, by name.
type traces map[string][]pair

var leastHits = []int{1, 2, 3, 4, 8, 16, 32, 128}

func showmap(corpus, target string) (traces, error) {
	folder := filepath.Join(workDir, target+"-maps")
	if err := os.RemoveAll(folder); err != nil {
		return nil, err
	}
	program := filepath.Join(targetDir, target)
	if err := run("afl-showmap", "-q", "-r", "-t", "5000", "-i", corpus, "-o", folder, "--", program); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	all := traces{}
	for _, entry := range entries {
		text, err := os.ReadFile(filepath.Join(folder, entry.Name()))
		if err != nil {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			var edge, hits int
			if _, err := fmt.Sscanf(line, "%d:%d", &edge, &hits); err != nil {
				return nil, err
			}
			if edge == 0 { // no edge of the program, and cleared when dsssched runs a target
				continue
			}
			class, _ := slices.BinarySearch(leastHits, hits+1)
			all[entry.Name()] = append(all[entry.Name()], pair{edge, class})
		}
	}
	return all, nil
}

func (t traces) union() map[pair]bool {
	union := map[pair]bool{}
	for _, pairs := range t {
		for _, p := range pairs {
			union[p] = true
		}
	}
	return union
}

// greedy returns the size of the textbook's cover.
func (t traces) greedy() (size int) {
	rest := make([][]pair, 0, len(t))
	for _, name := range slices.Sorted(maps.Keys(t)) {
		rest = append(rest, slices.Clone(t[name]))
	}
	for ; ; size++ {
		covered := map[pair]bool{}
		for _, p := range slices.MaxFunc(rest, func(a, b []pair) int { return len(a) - len(b) }) {
			covered[p] = true
		}
		if len(covered) == 0 {
			return size
		}
		for i := range rest {
			rest[i] = slices.DeleteFunc(rest[i], func(p pair) bool { return covered[p] })
		}
	}
}

func (t traces) judge(tool, folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	kept, bytes := traces{}, int64(0)
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		kept[entry.Name()] = t[entry.Name()]
		bytes += info.Size()
	}
	lost := len(t.union()) - len(kept.union())
	fmt.Printf("  %-28s kept %d files, %d bytes, and lost %d pairs\n", tool, len(kept), bytes, lost)
	return nil
}

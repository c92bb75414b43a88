// Cmin measures "dsssched cmin" beside afl-cmin, in turn, on the merged queues of
// many short afl-fuzz runs. Run it from the top of the checkout:
//
//	make build && make -C bench/targets json json-fork
//	go run ./bench/cmin json json-fork
package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const (
	workDir   = "build/cmin"
	targetDir = "build/targets"
)

var (
	files  = flag.Int("files", 10_000, "size of the corpus")
	rounds = flag.Int("rounds", 3, "timed runs of each tool; 0 only makes the corpus")
	judged = flag.Bool("judge", true, "count the pairs that each tool kept, with afl-showmap -r")
)

// tools holds each command up to its -i and -o. The first is the yardstick.
var tools = []string{"afl-cmin -t 1000", "bin/dsssched cmin"}

func main() {
	flag.Parse()
	for _, name := range flag.Args() {
		if err := measure(name); err != nil {
			fmt.Fprintln(os.Stderr, "cmin:", err)
			os.Exit(1)
		}
	}
}

func measure(name string) error {
	harness := strings.TrimSuffix(name, "-fork")
	corpus, err := makeCorpus(harness)
	if err != nil {
		return err
	}
	kept := func(tool int) string { return filepath.Join(workDir, fmt.Sprint(name, "-kept-", tool)) }
	seconds, ratios := make([][]float64, len(tools)), make([][]float64, len(tools))
	for round := range *rounds {
		for i, tool := range tools {
			if err := os.RemoveAll(kept(i)); err != nil {
				return err
			}
			command := append(strings.Fields(tool), "-i", corpus, "-o", kept(i), "--", filepath.Join(targetDir, name))
			start := time.Now()
			if err := run(command...); err != nil {
				return err
			}
			seconds[i] = append(seconds[i], time.Since(start).Seconds())
			ratios[i] = append(ratios[i], seconds[0][round]/seconds[i][round])
		}
	}
	if *rounds > 0 {
		fmt.Printf("%s, %d files: median (least-greatest) of %d rounds\n", name, *files, *rounds)
		for i, tool := range tools {
			fmt.Printf("  %-28s %s s   %s x\n", tool, spread(seconds[i]), spread(ratios[i]))
		}
	}
	if !*judged {
		return nil
	}
	traces, err := showmap(corpus, name)
	if err != nil {
		return err
	}
	fmt.Printf("%s: %d pairs; a plain greedy cover has %d files\n", name, len(traces.union()), traces.greedy())
	for i, tool := range tools {
		if err := traces.judge(tool, kept(i)); err != nil {
			return err
		}
	}
	return nil
}

func spread(values []float64) string {
	slices.Sort(values)
	return fmt.Sprintf("%.2f (%.2f-%.2f)", values[len(values)/2], values[0], values[len(values)-1])
}

func run(args ...string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = append(os.Environ(),
		"AFL_NO_UI=1", "AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1", "AFL_ALLOW_TMP=1")
	if args[0] == "afl-fuzz" { // it only makes the corpus, and need not have a core to itself
		cmd.Env = append(cmd.Env, "AFL_NO_AFFINITY=1")
	}
	if log, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, log[max(0, len(log)-2000):])
	}
	return nil
}

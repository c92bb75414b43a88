package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/dsssched/dsssched/shmproto/trace"
)

const (
	inputDir = workDir + "/inputs"
	mapDir   = workDir + "/maps"
)

// writeFolder makes a file for each of manySeeds, unless the folder is there.
func writeFolder(folder string, content func(i int) []byte) error {
	if _, err := os.Stat(folder); err == nil {
		return nil
	}
	partial := folder + ".partial"
	if err := os.MkdirAll(partial, 0o755); err != nil {
		return err
	}
	for i := range manySeeds {
		if err := os.WriteFile(filepath.Join(partial, strconv.Itoa(i)), content(i), 0o644); err != nil {
			return err
		}
	}
	return os.Rename(partial, folder)
}

func writeInputs() error { return writeFolder(inputDir, input) }

// writeMaps saves traces as "afl-showmap -r" would.
func writeMaps(traces *splicer) error {
	return writeFolder(mapDir, func(int) (text []byte) {
		for _, word := range traces.next() {
			text = fmt.Appendf(text, "%06d:%d\n", trace.Edge(word), trace.LeastHits(trace.Class(word)))
		}
		return text
	})
}

func measureRank(ctx context.Context) error {
	const pairs = manySeeds * (manySeeds - 1) / 2
	traces, err := newSplicer(ctx)
	if err != nil {
		return err
	}
	if err := errors.Join(writeInputs(), writeMaps(traces)); err != nil {
		return err
	}
	peer, err := startPeer(ctx, 1, fillRandom)
	if err != nil {
		return err
	}
	defer peer.stop()
	var ours, theirs, memory series
	for range 3 {
		pair, err := peer.time(100_000)
		if err != nil {
			return err
		}
		cmd := command(ctx, dsssched, "rank", "--inputs", inputDir, "--maps", mapDir, "--policy", "max/norm", "--json")
		cmd.Stderr = os.Stderr
		start := time.Now()
		text, err := cmd.Output()
		if err != nil {
			return fmt.Errorf("%s: %w", cmd, err)
		}
		ours, theirs = append(ours, float64(time.Since(start))), append(theirs, pair*pairs)
		memory = append(memory, float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss<<10))
		var ranked []json.RawMessage
		if err := json.Unmarshal(text, &ranked); err != nil || len(ranked) != manySeeds {
			return errors.Join(fmt.Errorf("rank listed %d seeds of %d", len(ranked), manySeeds), err)
		}
	}
	show("all pairs at croaring's in-cache speed, projected", theirs.times(seconds), " s")
	show("rank", ours.times(seconds), " s")
	showAtLeast("rank against croaring", theirs.over(ours), "x", 250)
	showAtMost("rank's peak memory", memory.times(mebibytes), " MiB", 400)
	return nil
}

package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"
)

func measureCPU(ctx context.Context) error {
	const out, duration = workDir + "/cpu.out", time.Minute
	program, seeds, err := buildTarget(ctx, "stb_image")
	if err != nil {
		return err
	}
	plugin, err := output(command(ctx, dsssched, "afl", "plugin"))
	if err != nil {
		return err
	}
	d, err := startDaemon(ctx, nil)
	if err != nil {
		return err
	}
	defer d.stop()
	_ = os.RemoveAll(out)
	defer os.RemoveAll(out)
	fuzzer := aflFuzz(ctx, program, seeds, out, "-V", fmt.Sprint(duration.Seconds()))
	fuzzer.Env = append(fuzzer.Env, "DSSSCHED_SOCKET="+d.socket(), "DSSSCHED_BUILD="+build,
		"AFL_CUSTOM_MUTATOR_LIBRARY="+strings.TrimSpace(plugin))
	if _, err := output(fuzzer); err != nil {
		return err
	}
	s, err := d.status(ctx)
	if err != nil {
		return err
	}
	if s.Campaigns[0].Picks == 0 {
		return fmt.Errorf("afl-fuzz asked for no pick, so the daemon's load means nothing")
	}
	fmt.Printf("  the first %v of afl-fuzz on stb_image: %d seeds, %d picks\n", duration, s.Campaigns[0].Seeds,
		s.Campaigns[0].Picks)
	show("daemon, start-up included", series{s.CPUSeconds}, " s")
	// afl-fuzz and its target take turns on one core. Their own account leaves
	// out a persistent target that is killed at the end, so the clock is used.
	showAtMost("daemon against the fuzzer's core", series{100 * s.CPUSeconds / duration.Seconds()}, "%", 1)
	return nil
}

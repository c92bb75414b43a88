package main

import (
	"context"
	"fmt"
	"strings"
)

// measureStart runs bench/steering/startup, and judges the trials that it prints.
func measureStart(ctx context.Context) error {
	text, err := output(command(ctx, "bench/steering/startup"))
	if err != nil {
		return err
	}
	var stock, ours series
	for line := range strings.Lines(text) {
		var files, alone, steered float64
		if _, err := fmt.Sscanf(line, "%g files: %g s of CPU alone, %g s under run", &files, &alone, &steered); err == nil {
			stock = append(stock, alone)
			ours = append(ours, steered)
		}
	}
	if len(ours) == 0 || strings.Contains(text, "never began") {
		return fmt.Errorf("the trials did not reach a first round:\n%s", text)
	}
	show("stock afl-fuzz", stock, " s")
	show("under run", ours, " s")
	showAtMost("run against stock", ours.over(stock), "x", 1.3)
	return nil
}

package main

import (
	"context"
	"fmt"

	"github.com/dsssched/dsssched/asm"
)

// compareKernels prints the AVX-512 figures of docs/reference/performance.md.
func compareKernels(ctx context.Context) error {
	if asm.Kernel() != "avx512" {
		fmt.Println("  skipped: it takes a CPU with AVX-512 VPOPCNTDQ, and DSSSCHED_KERNEL unset")
		return nil
	}
	fmt.Print("\n| Work | AVX2 | AVX-512 | Ratio |\n| --- | --- | --- | --- |\n")
	for _, kibibytes := range []int{1, 8, 64} {
		bytes := kibibytes << 10
		times, err := racePairs(ctx, kernels(), bytes)
		if err != nil {
			return err
		}
		showKernels(fmt.Sprintf("Pairwise distance, %d KiB", kibibytes), times, " GB/s", rateOf(bytes))
	}
	times, err := race(ctx, kernels(), layout{bytes: mapBytes, count: scannedBitmaps}, 21, 1)
	if err != nil {
		return err
	}
	showKernels("One bitmap against 10,000 of 64 KiB", times, " GB/s", rateOf(scannedBitmaps*mapBytes))

	times, err = raceInserts(ctx)
	if err != nil {
		return err
	}
	showKernels("One insert at 50,000 seeds of 540 bits", times, " ms",
		func(s series) series { return s.times(milliseconds) })
	return nil
}

func rateOf(bytes int) func(series) series { return func(s series) series { return s.rate(bytes) } }

func showKernels(work string, times map[string]series, unit string, convert func(series) series) {
	figure := func(kernel string) string { return significant(convert(times[kernel]).median()) + unit }
	fmt.Printf("| %s | %s | %s | %s |\n", work, figure("avx2"), figure("avx512"),
		times["avx2"].over(times["avx512"]).format("×"))
}

// raceInserts gives the same traces to a matrix on each kernel, in turn on one core.
func raceInserts(ctx context.Context) (map[string]series, error) {
	traces, err := newSplicer(ctx)
	if err != nil {
		return nil, err
	}
	if err := traces.writeTraces(); err != nil {
		return nil, err
	}
	matrices := map[string]*worker{}
	for _, kernel := range kernels() {
		matrix, err := startMatrix(ctx, kernel, manySeeds, traceFile)
		if err != nil {
			return nil, err
		}
		defer matrix.stop()
		if _, _, err := warm(matrix); err != nil {
			return nil, err
		}
		if err := matrix.moveToLastCore(); err != nil {
			return nil, err
		}
		matrices[kernel] = matrix
	}
	times := map[string]series{}
	for range insertRounds {
		for kernel, matrix := range matrices {
			t, err := matrix.time(insertsPerRound)
			if err != nil {
				return nil, err
			}
			times[kernel] = append(times[kernel], t)
		}
	}
	for kernel, matrix := range matrices {
		if _, err := matrix.time(checkRequest); err != nil {
			return nil, fmt.Errorf("checking the distances of %s: %w", kernel, err)
		}
	}
	return times, nil
}

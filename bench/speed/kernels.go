package main

import (
	"context"
	"fmt"

	"github.com/dsssched/dsssched/asm"
)

const scannedBitmaps = 10_000

// kernels lists our vector kernels that this CPU runs.
func kernels() []string {
	if asm.Kernel() == "avx512" {
		return []string{"avx2", "avx512"}
	}
	return []string{"avx2"}
}

// racePairs pools rounds in which the operands lie at different offsets in their pages. At
// equal offsets they compete for the same sets of the first-level cache, which slows CRoaring.
func racePairs(ctx context.Context, names []string, bytes int) (map[string]series, error) {
	const pageBytes, gapStep, roundsPerGap = 4096, 9 * 64, 25
	pooled := map[string]series{}
	for gap := 0; gap < pageBytes; gap += gapStep {
		times, err := race(ctx, names, layout{bytes, 1, gap}, roundsPerGap, (32<<20)/bytes)
		if err != nil {
			return nil, err
		}
		for name, rounds := range times {
			pooled[name] = append(pooled[name], rounds...)
		}
	}
	return pooled, nil
}

func measureHamming(ctx context.Context) error {
	names := append(kernels(), croaringAVX2, croaring, pairRead, goLoop)
	for _, kibibytes := range []int{1, 8, 64} {
		bytes := kibibytes << 10
		times, err := racePairs(ctx, names, bytes)
		if err != nil {
			return err
		}
		for _, name := range names {
			show(fmt.Sprintf("%d KiB, %s", kibibytes, name), times[name].rate(bytes), " GB/s")
		}
		for _, kernel := range kernels() {
			peer := map[string]string{"avx2": croaringAVX2, "avx512": croaring}[kernel]
			label := fmt.Sprintf("%d KiB, %s against %s", kibibytes, kernel, peer)
			showAtLeast(label, times[peer].over(times[kernel]), "x", 1.1)
		}
		limit := times[croaring].over(times[pairRead])
		show(fmt.Sprintf("%d KiB, the limit: %s against %s", kibibytes, pairRead, croaring), limit, "x")
	}
	return nil
}

func measureScan(ctx context.Context) error {
	names := append(kernels(), plainRead, croaring, goLoop)
	times, err := race(ctx, names, layout{bytes: mapBytes, count: scannedBitmaps}, 21, 1)
	if err != nil {
		return err
	}
	for _, name := range names {
		show(name, times[name].rate(scannedBitmaps*mapBytes), " GB/s")
	}
	for _, kernel := range kernels() {
		showAtLeast(kernel+" against read", times[plainRead].over(times[kernel]).times(100), "%", 80)
	}
	return nil
}

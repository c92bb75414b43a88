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

func measureHamming(ctx context.Context) error {
	names := append(kernels(), croaringAVX2, croaring, goLoop)
	for _, kibibytes := range []int{1, 8, 64} {
		bytes := kibibytes << 10
		times, err := race(ctx, names, bytes, 1, 201, (32<<20)/bytes)
		if err != nil {
			return err
		}
		for _, name := range names {
			show(fmt.Sprintf("%d KiB, %s", kibibytes, name), times[name].rate(bytes), " GB/s")
		}
		for _, kernel := range kernels() {
			peer := map[string]string{"avx2": croaringAVX2, "avx512": croaring}[kernel]
			label := fmt.Sprintf("%d KiB, %s against %s", kibibytes, kernel, peer)
			showAtLeast(label, times[peer].over(times[kernel]), "x", 1.05)
		}
	}
	return nil
}

func measureScan(ctx context.Context) error {
	names := append(kernels(), plainRead, croaring, goLoop)
	times, err := race(ctx, names, mapBytes, scannedBitmaps, 21, 1)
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

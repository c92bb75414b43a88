package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"math/rand/v2"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// The kernel that status names must be the one that the daemon spends its time in.
func TestProfileShowsTheKernel(t *testing.T) {
	socket, command := testenv.Socket(t), newRootCommand()
	command.SetArgs([]string{"serve", "--socket", socket, "--state", "none", "--policy", "avg/norm"})
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		defer stop()
		if err := command.ExecuteContext(ctx); err != nil {
			t.Error(err)
		}
	}()
	defer func() { stop(); <-ended }()
	client, err := dss.Attach(dss.Options{Socket: socket, Build: "profiled", Patience: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()

	rng, entry := rand.New(rand.NewPCG(1, 1)), 0
	load := func() {
		for range 2000 {
			trace := make(dss.Trace, 500)
			for i := range trace {
				trace[i] = uint32(8*(i+1) + rng.IntN(8))
			}
			entry++
			seed := dss.Seed{Entry: uint32(entry), Input: []byte(strconv.Itoa(entry)), Trace: trace}
			if err := client.Publish(ctx, seed); err != nil {
				t.Fatal(err)
			}
		}
		if err := client.Flush(ctx); err != nil {
			t.Fatal(err)
		}
	}
	// Under this policy Flush waits for the distances, and the kernel's share grows with every seed.
	testenv.Eventually(t, "a sample falls in the "+asm.Kernel()+" kernel", func() bool {
		sampled := strings.ToLower(profile(t, load))
		for _, kernel := range []string{"portable", "avx2", "avx512"} {
			if kernel != asm.Kernel() && strings.Contains(sampled, "asm.columndistances"+kernel) {
				t.Fatalf("the %s kernel computed distances, but status names %s", kernel, asm.Kernel())
			}
		}
		return strings.Contains(sampled, "asm.columndistances"+asm.Kernel())
	})
}

// profile returns a CPU profile, unzipped. It holds the name of a function only
// if a sample fell in it.
func profile(t *testing.T, work func()) string {
	t.Helper()
	var zipped bytes.Buffer
	if err := pprof.StartCPUProfile(&zipped); err != nil {
		t.Skip(err) // go test -cpuprofile has the profiler
	}
	func() {
		defer pprof.StopCPUProfile()
		work()
	}()
	reader, err := gzip.NewReader(&zipped)
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

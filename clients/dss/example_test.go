package dss_test

import (
	"context"
	"fmt"
	"log"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto/trace"
)

// coverage stands in for running a target: it returns a hit count for each edge.
func coverage(input []byte) []byte {
	counts := make([]byte, 256)
	for _, b := range input {
		counts[b]++
	}
	return counts
}

// A fuzzer's whole attachment. With DSSSCHED_SOCKET set, the daemon chooses the
// seeds; without it, or while the daemon is away, the fuzzer's own order does.
func Example() {
	ctx := context.Background()
	client, err := dss.Attach(dss.Options{Name: "example"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	queue := [][]byte{[]byte("GIF89a"), []byte("BM"), []byte("P5 1 1 255 x")}
	for i, input := range queue {
		seed := dss.Seed{Entry: uint32(i), Input: input, Trace: dss.FromCounts(coverage(input))}
		if err := client.Publish(ctx, seed); err != nil {
			log.Print(err) // past a limit: the daemon will not pick this one
		}
	}
	for round := range 3 {
		pick, err := client.Next(ctx)
		if err != nil {
			pick.Entry = uint32(round % len(queue))
		}
		fmt.Printf("fuzzing %s\n", queue[pick.Entry]) // mutate it, run it, publish the finds
		_ = client.Done(ctx, pick, dss.Round{Execs: 1000})
	}
	// Unordered output:
	// fuzzing GIF89a
	// fuzzing BM
	// fuzzing P5 1 1 255 x
}

// Between executions, try what other fuzzers have found.
func ExampleClient_Fetch() {
	client, err := dss.Attach(dss.Options{Name: "example"})
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	for client.Offered() {
		inputs, _ := client.Fetch(context.Background())
		for _, input := range inputs {
			coverage(input) // and keep it if that is new
		}
	}
	fmt.Println("nothing more is on offer")
	// Output: nothing more is on offer
}

func ExampleFromCounts() {
	for _, word := range dss.FromCounts([]byte{0, 1, 0, 5, 200}) {
		fmt.Println("edge", trace.Edge(word), "class", trace.Class(word))
	}
	// Output:
	// edge 1 class 0
	// edge 3 class 3
	// edge 4 class 7
}

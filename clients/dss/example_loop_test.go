package dss_test

import (
	"context"
	"log"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
)

// One round of a fuzzer of your own, on a target that AFL's compilers built.
func ExampleClient_NextOr() {
	ctx := context.Background()
	server, err := forkserver.Start(ctx, forkserver.Options{Command: []string{"./target", "@@"}})
	if err != nil {
		log.Print(err)
		return
	}
	defer server.Close()
	client, err := dss.Attach(dss.Options{Target: server.Path(), Name: "mine"})
	if err != nil {
		log.Print(err)
		return
	}
	defer client.Close()

	queue := [][]byte{[]byte("GIF89a"), []byte("BM")}
	for i, input := range queue {
		if _, err := server.Run(input, time.Second); err != nil {
			log.Print(err)
			return
		}
		seed := dss.Seed{Entry: uint32(i), Input: input, Trace: dss.FromCounts(server.Map())}
		if err := client.Publish(ctx, seed); err != nil {
			log.Print(err) // it is past a limit, and NextOr gives it turns anyway
		}
	}

	pick, err := client.NextOr(ctx, func() uint32 { return uint32(rand.IntN(len(queue))) })
	if err != nil {
		log.Print(err)
		return
	}
	var round dss.Round
	for began := time.Now(); round.Execs < 1000 && (pick.Limit == 0 || round.Time < pick.Limit); round.Execs++ {
		mutant := slices.Clone(queue[pick.Entry])
		mutant[rand.IntN(len(mutant))] = byte(rand.Uint32())
		if _, err := server.Run(mutant, time.Second); err != nil {
			break
		}
		// Queue and publish the mutant here, if server.Map() shows new coverage.
		round.Time = time.Since(began)
	}
	if err := client.Done(ctx, pick, round); err != nil {
		log.Print(err)
	}
}

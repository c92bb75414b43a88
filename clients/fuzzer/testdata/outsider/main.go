// Outsider uses the public packages as a program in another module would. Its
// arguments are a target, a seed folder and an output folder.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer"
)

func main() {
	ctx := context.Background()
	stats, err := fuzzer.Run(ctx, fuzzer.Options{
		Target: forkserver.Options{Command: os.Args[1:2]}, Seeds: os.Args[2], Output: os.Args[3], MaxExecs: 1000,
	})
	check(err)
	fmt.Println("fuzzed", stats.Execs)

	client, err := dss.Attach(dss.Options{Build: "outsider", Patience: time.Minute})
	check(err)
	defer client.Close()
	check(client.Publish(ctx, dss.Seed{Entry: 7, Input: []byte("seed"), Trace: dss.FromCounts([]byte{0, 3})}))
	check(client.Flush(ctx))
	pick, err := client.Next(ctx)
	check(err)
	fmt.Println("picked", pick.Entry)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

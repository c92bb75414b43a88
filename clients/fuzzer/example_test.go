package fuzzer_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/fuzzer"
)

func ExampleRun() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	stats, err := fuzzer.Run(ctx, fuzzer.Options{
		Target:      forkserver.Options{Command: []string{"./target", "@@"}},
		Seeds:       "seeds",
		Output:      "out",
		StopAtCrash: true,
		Notice:      func(message string) { log.Print(message) },
	})
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(stats.Edges, "edges and", stats.Crashes, "crashes in", stats.Execs, "executions")
}

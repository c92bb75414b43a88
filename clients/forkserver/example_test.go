package forkserver_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
)

func Example() {
	server, err := forkserver.Start(context.Background(), forkserver.Options{Command: []string{"./target", "@@"}})
	if err != nil {
		log.Print(err)
		return
	}
	defer server.Close()

	result, err := server.Run([]byte("hello"), time.Second)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println(result.Outcome, "in", result.Time)
	for edge, hits := range server.Map() {
		if hits > 0 {
			fmt.Printf("%06d:%d\n", edge, hits)
		}
	}
}

package target_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/dsssched/dsssched/clients/target"
)

func Example() {
	build, err := target.Open(target.Settings{Command: []string{"./target.asan", "@@"}, MemoryLimit: 2 << 30})
	if err != nil {
		log.Print(err)
		return
	}
	defer build.Close()

	input := target.Input{Data: []byte("hello")}
	result, err := build.Run(context.Background(), input, target.Limits{Timeout: 10 * time.Second, HangIsBug: true})
	if err != nil {
		log.Print(err)
		return
	}
	for _, bug := range result.Crashes() {
		fmt.Println(bug.Kind, bug.Message)
		for _, frame := range bug.Frames {
			fmt.Printf("    %s %s:%d\n", frame.Name(), frame.File, frame.Line)
		}
	}
}

// Picks reads pick logs of `auto`, and says what predicts a find: it fits the powers of the
// promise's terms, compares models on rounds that they were not fitted to, and compares arms.
//
//	dsssched run --policy auto,chance-masks --pick-log lua.jsonl -- dssfuzz ...
//	go run ./bench/picks --model freshness,spent lua.jsonl json.jsonl
//
// docs/internals/scheduling.md explains its output.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"
)

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil && !errors.Is(err, pflag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "picks:", err)
		os.Exit(1)
	}
}

func run(arguments []string, out io.Writer) error {
	flags := pflag.NewFlagSet("picks [flags] PICK-LOG...", pflag.ContinueOnError)
	lists := flags.StringArray("model", nil,
		"compare a model of these `terms`, with commas between them (default: all, and all but each)")
	edges := flags.Bool("edges", false, "count new edges, and not the finds that brought them, which vary less")
	if err := flags.Parse(arguments); err != nil {
		return err
	}
	data, err := readLogs(flags.Args(), *edges)
	if err != nil {
		return err
	}
	models, err := data.models(*lists)
	if err != nil {
		return err
	}
	return report(out, data, models)
}

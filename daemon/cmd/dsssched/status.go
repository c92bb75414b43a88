package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

func newStatusCommand() *cobra.Command {
	var socketFlag string
	var asJSON, watch bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show whether the daemon is steering its fuzzers",
		Long:  "Status asks a daemon how it is faring, and exits with 1 if none answers. With no socket named it also finds the daemon of a `dsssched run`.",
		Example: `  dsssched status --watch
  dsssched status --json | jq '.campaigns[].picks'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			socket, err := findDaemon(cmd.Context(), socketFlag)
			if err != nil {
				return err
			}
			if watch {
				return watchStatus(cmd.Context(), socket, asJSON)
			}
			text, err := statusText(cmd.Context(), socket, asJSON, status.Screen{Colour: colourful()})
			fmt.Print(text)
			return err
		},
	}
	addSocketFlag(cmd, &socketFlag)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	cmd.Flags().BoolVar(&watch, "watch", false, "refresh every second until interrupted")
	return cmd
}

// watchStatus waits through any error, because the daemon may be restarting.
func watchStatus(ctx context.Context, socket string, asJSON bool) error {
	const homeAndClear = "\x1b[H\x1b[J"
	for {
		screen, start := status.Screen{Colour: colourful()}, ""
		if _, rows, err := term.GetSize(int(os.Stdout.Fd())); err == nil && !asJSON {
			screen.Rows = max(rows-1, 0) // the cursor takes the last
			start = homeAndClear
		}
		text, err := statusText(ctx, socket, asJSON, screen)
		fmt.Print(start + text)
		if err != nil {
			fmt.Fprintln(os.Stderr, strings.Join(status.Wrap("", safetext.Message(err.Error())), "\n"))
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Second):
		}
	}
}

func colourful() bool {
	return term.IsTerminal(int(os.Stdout.Fd())) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

func statusText(ctx context.Context, socket string, asJSON bool, screen status.Screen) (string, error) {
	document, encoded, err := status.Query(ctx, socket)
	switch {
	case err != nil:
		return "", err
	case asJSON:
		return string(encoded) + "\n", nil
	}
	return document.TextFor(screen, time.Now()), nil
}

// findDaemon returns the named socket; with none named, the default one or else
// that of the only `dsssched run`.
func findDaemon(ctx context.Context, flag string) (string, error) {
	if named, err := places.NamedSocket(flag); named != "" || err != nil {
		return named, err
	}
	usual, err := places.Socket("")
	if err != nil || status.Listening(ctx, usual) {
		return usual, err
	}
	runs := slices.DeleteFunc(places.RunSockets(), func(socket string) bool { return !status.Listening(ctx, socket) })
	switch len(runs) {
	case 0:
		return usual, nil
	case 1:
		return runs[0], nil
	}
	for i, socket := range runs {
		if document, _, err := status.Query(ctx, socket); err == nil {
			runs[i] += "  # state in " + safetext.Terminal(string(document.State))
		}
	}
	return "", fmt.Errorf("%d daemons are running; choose one:\n  --socket %s", len(runs), strings.Join(runs, "\n  --socket "))
}

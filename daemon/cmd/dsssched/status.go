package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
		Use:   "status [OUTPUT]",
		Short: "Show whether the daemon is steering its fuzzers",
		Long: `Status asks a daemon how it is faring, and exits with 1 if none answers. With no socket named it also
finds the daemon of a run. Given an output folder, it shows that folder's campaign, even one that has ended.`,
		Example: `  dsssched status --watch
  dsssched status out
  dsssched status --json | jq '.campaigns[].picks'`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			source := statusSource{asJSON: asJSON}
			switch {
			case len(args) == 0:
				source.socket, err = findDaemon(cmd.Context(), socketFlag)
			case socketFlag != "":
				err = errors.New("name a daemon by its output folder or by --socket, and not by both")
			default:
				source.output, err = filepath.Abs(args[0])
			}
			if err != nil {
				return err
			}
			if watch {
				return source.watch(cmd.Context())
			}
			text, err := source.text(cmd.Context(), status.Screen{Colour: colourful()})
			fmt.Print(text)
			return err
		},
	}
	addSocketFlag(cmd, &socketFlag)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one line of JSON")
	cmd.Flags().BoolVar(&watch, "watch", false, "refresh every second until interrupted")
	return cmd
}

// statusSource is a daemon's socket, or else an output folder.
type statusSource struct {
	socket, output string
	asJSON         bool
}

// watch waits through any error, because the daemon may be restarting.
func (s statusSource) watch(ctx context.Context) error {
	const homeAndClear = "\x1b[H\x1b[J"
	for {
		screen, start := status.Screen{Colour: colourful()}, ""
		if _, rows, err := term.GetSize(int(os.Stdout.Fd())); err == nil && !s.asJSON {
			screen.Rows = max(rows-1, 0) // the cursor takes the last
			start = homeAndClear
		}
		text, err := s.text(ctx, screen)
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

func (s statusSource) text(ctx context.Context, screen status.Screen) (string, error) {
	if s.output != "" {
		// The daemon of several harnesses knows only the builds, and not whose turn it is.
		summary, err := status.ReadSummary(s.output)
		if err == nil && summary.Targets != "" {
			return s.storedText(ctx, screen)
		}
		if s.socket, err = places.RunSocket(filepath.Join(s.output, places.StateInOutput)); err != nil {
			return "", err
		}
	}
	document, encoded, err := status.Query(ctx, s.socket)
	switch {
	case s.output != "" && errors.Is(err, status.ErrNoDaemon):
		return s.storedText(ctx, screen)
	case err != nil:
		return "", err
	case s.asJSON:
		return string(encoded) + "\n", nil
	}
	return document.TextFor(screen, time.Now()), nil
}

// storedText describes an output folder that has no daemon: by the summary of `fuzz`, or else by
// the state of `run`.
func (s statusSource) storedText(ctx context.Context, screen status.Screen) (string, error) {
	var stored interface {
		TextFor(status.Screen, time.Time) string
	}
	stored, err := status.ReadSummary(s.output)
	if errors.Is(err, fs.ErrNotExist) {
		state := campaignSource{state: filepath.Join(s.output, places.StateInOutput)}
		if _, err := os.Stat(state.state); err != nil {
			return "", fmt.Errorf("%s holds no campaign; name the output folder of `dsssched fuzz` or `dsssched run`",
				s.output)
		}
		err = state.use(ctx, func(all []status.Campaign, _ func(string) error) error {
			stored = &status.Document{State: safetext.Text(state.state), Campaigns: all}
			return nil
		})
	}
	if err != nil {
		return "", err
	}
	if s.asJSON {
		encoded, err := json.Marshal(stored)
		return string(encoded) + "\n", err
	}
	return stored.TextFor(screen, time.Now()), nil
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
	return "", fmt.Errorf("%d daemons are running; choose one:\n  --socket %s",
		len(runs), strings.Join(runs, "\n  --socket "))
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// campaignSource is a running daemon, or a state folder that none has open.
type campaignSource struct{ socket, state string }

func (s *campaignSource) addFlags(cmd *cobra.Command) {
	addSocketFlag(cmd, &s.socket)
	cmd.Flags().StringVar(&s.state, "state", "", "open the state folder `DIR` instead of asking a daemon")
	cmd.MarkFlagsMutuallyExclusive("socket", "state")
}

// use calls act with the source's campaigns and a way to drop one.
func (s *campaignSource) use(
	ctx context.Context, act func(all []status.Campaign, drop func(build string) error) error,
) error {
	folder := s.state
	if folder == "" {
		socket, err := findDaemon(ctx, s.socket)
		if err != nil {
			return err
		}
		document, _, err := status.Query(ctx, socket)
		if err == nil {
			return act(document.Campaigns, func(build string) error { return status.Drop(ctx, socket, build) })
		} else if !errors.Is(err, status.ErrNoDaemon) {
			return err
		}
		if folder, err = places.StateFolder("", socket); err != nil {
			return err
		}
	}
	if _, err := os.Stat(filepath.Join(folder, store.FileName)); err != nil {
		return fmt.Errorf("there is no state in %s: %w; name a daemon with --socket or a folder with --state, such "+
			"as out/.dsssched", folder, err)
	}
	registry, err := campaign.Open(campaign.Config{Policy: policy.Auto(), State: folder, Log: slog.Default()})
	if errors.Is(err, store.ErrInUse) {
		return fmt.Errorf("a daemon is using %s; ask it instead, by leaving out --state or with --socket", folder)
	} else if err != nil {
		return err
	}
	return errors.Join(act(registry.Status(), registry.Drop), registry.Close())
}

func newCampaignsCommand() *cobra.Command {
	cmd := newListCommand("campaigns", "List the campaigns, one for each build of a target")
	cmd.Example += "\n  dsssched campaigns drop 3fa9c2d1"
	cmd.AddCommand(newListCommand("list", "List the campaigns"), newDropCommand())
	return cmd
}

func newListCommand(name, short string) *cobra.Command {
	var source campaignSource
	var asJSON bool
	cmd := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		Example: "  dsssched campaigns list --state out/.dsssched",
		RunE: func(cmd *cobra.Command, _ []string) error {
			return source.use(cmd.Context(), func(all []status.Campaign, _ func(string) error) error {
				if asJSON {
					return json.NewEncoder(os.Stdout).Encode(all)
				}
				table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
				fmt.Fprintln(table, "BUILD\tSEEDS\tPICKS\tFUZZERS\tLAST ATTACHED\tTARGET")
				for _, c := range all {
					fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%s\t%s\n", shortBuild(c.Build), c.Seeds, c.Picks, c.Clients,
						c.LastAttached.Local().Format(time.DateTime), safetext.Terminal(string(c.Target)))
				}
				return table.Flush()
			})
		},
	}
	source.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the campaigns as JSON")
	return cmd
}

// shortBuild abbreviates a digest, and leaves a name that the user chose whole.
func shortBuild(build string) string {
	if len(build) == 64 {
		return build[:12]
	}
	return build
}

func newDropCommand() *cobra.Command {
	var source campaignSource
	cmd := &cobra.Command{
		Use:   "drop BUILD...",
		Short: "Forget campaigns that no fuzzer is attached to",
		Long: "Drop removes a campaign's seeds and history from the daemon's state. The fuzzers' own queues are " +
			"not touched. The start of a build's name is enough.",
		Example: "  dsssched campaigns drop 3fa9c2d1",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, prefixes []string) error {
			return source.use(cmd.Context(), func(all []status.Campaign, drop func(string) error) error {
				for _, prefix := range prefixes {
					build, err := resolveBuild(all, prefix)
					if err == nil {
						err = drop(build)
					}
					if err != nil {
						return err
					}
					fmt.Println("dropped", shortBuild(build))
				}
				return nil
			})
		},
	}
	source.addFlags(cmd)
	return cmd
}

func resolveBuild(all []status.Campaign, prefix string) (string, error) {
	var builds []string
	for _, c := range all {
		if prefix != "" && strings.HasPrefix(c.Build, prefix) {
			builds = append(builds, c.Build)
		}
	}
	switch {
	case slices.Contains(builds, prefix):
		return prefix, nil
	case len(builds) == 1:
		return builds[0], nil
	}
	return "", fmt.Errorf("%d campaigns begin with %q; `dsssched campaigns` lists them", len(builds), prefix)
}

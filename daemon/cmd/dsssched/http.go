package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/status"
	"github.com/dsssched/dsssched/daemon/internal/web"
)

type webFlags struct{ address string }

func (f *webFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.address, "http", "", "serve a live page and /metrics at `ADDR`: a port on loopback, or HOST:PORT")
}

func (f *webFlags) prepare(d *daemon) error {
	if f.address == "" {
		return nil
	}
	page, err := web.Listen(web.Config{Address: f.address, State: string(d.status().State), Campaigns: d.campaigns, Status: d.status, Log: d.log})
	if err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	d.reporters = append(d.reporters, func(s *status.Document) { s.Page = page.URL() })
	d.services = append(d.services, page.Serve)
	return nil
}

// Package app assembles a daemon from its parts, and stops it.
package app

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/cluster"
	"github.com/dsssched/dsssched/daemon/internal/memory"
	"github.com/dsssched/dsssched/daemon/internal/picklog"
	"github.com/dsssched/dsssched/daemon/internal/server"
	"github.com/dsssched/dsssched/daemon/internal/warnings"
	"github.com/dsssched/dsssched/daemon/internal/web"
	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

// Options is what the user asked of a daemon.
type Options struct {
	// Campaigns has the user's settings, and Serve adds the rest. A MaxMemory of 0 is the usual one.
	Campaigns campaign.Config
	Socket    string
	PickLog   string          // a file, or ""
	HTTP      string          // the page's address, or ""
	Cluster   *cluster.Access // or nil
	Sidecar   bool            // a `run` or a `fuzz` has started it
	Version   string
	Log       *slog.Logger
}

// Check finds the mistakes that show without a daemon.
func (o Options) Check() error {
	if err := web.CheckAddress(o.HTTP); o.HTTP != "" && err != nil {
		return fmt.Errorf("--http: %w", err)
	}
	if o.PickLog == "" {
		return nil
	}
	picks, err := picklog.Open(o.PickLog, nil)
	if err != nil {
		return err
	}
	return picks.Close()
}

type daemon struct {
	Options
	started   time.Time
	warnings  *warnings.Registry
	campaigns *campaign.Registry
	node      *cluster.Node // or nil
	page      *web.Server   // or nil
}

// Serve runs a daemon until ctx ends, and returns after its last save.
func Serve(ctx context.Context, options Options) (err error) {
	d := &daemon{Options: options, started: time.Now(), warnings: warnings.New(options.Log)}
	config := d.campaignConfig()
	if d.PickLog != "" {
		picks, err := picklog.Open(d.PickLog, d.warnings)
		if err != nil {
			return err
		}
		defer picks.Close()
		config.OnPickEnd = picks.Write
	}
	// The socket is claimed first, as that is the likelier clash, but listens last:
	// whoever waits for it then knows that the daemon has started without an error.
	listener, err := server.Claim(d.Socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if d.campaigns, err = campaign.Open(config); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.campaigns.Close()) }()
	defer context.AfterFunc(ctx, d.campaigns.Interrupt)()
	services, err := d.services()
	if err == nil {
		err = listener.Listen()
	}
	if err != nil {
		return err
	}
	d.Log.Info("serving", "socket", d.Socket, "state", cmp.Or(config.State, places.NoState), "policy", config.Policy,
		"kernel", asm.Kernel())
	var running sync.WaitGroup
	for _, service := range services {
		running.Go(func() { service(ctx) })
	}
	control := &server.Server{
		Campaigns: d.campaigns, Log: d.Log, Warnings: d.warnings,
		Status: func() ([]byte, error) { return json.Marshal(d.status()) },
	}
	control.Serve(ctx, listener)
	running.Wait()
	return nil
}

// campaignConfig also sets the runtime up for the memory that it finds.
func (d *daemon) campaignConfig() campaign.Config {
	// While a batch has a thread on every core, a spare one still reads the sockets.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	config := d.Campaigns
	config.Log, config.Warnings, config.Machine = d.Log, d.warnings, memory.Allowed()
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), config.Machine.Heap))
	if ceiling := config.Machine.Ceiling; config.MaxMemory > ceiling {
		d.warnings.Incident("memory-lowered", "--max-memory was lowered", fmt.Errorf(
			"the machine, its control group or `ulimit` leaves room for only %s", humanize.IBytes(uint64(ceiling))))
		config.MaxMemory = ceiling
	}
	config.MaxMemory = cmp.Or(config.MaxMemory, config.Machine.Usual)
	if filepath.Base(config.State) == places.StateInOutput {
		config.Home = campaign.GroupName("", filepath.Dir(config.State))
	}
	return config
}

// services returns what runs beside the socket, until its context ends.
func (d *daemon) services() (services []func(context.Context), err error) {
	services = append(services, fitThreads)
	if d.Cluster != nil {
		d.node = cluster.New(*d.Cluster, d.campaigns, d.Log)
		services = append(services, d.node.Run)
	}
	if d.HTTP != "" {
		d.page, err = web.Listen(web.Config{Address: d.HTTP, State: d.Campaigns.State, Campaigns: d.campaigns,
			Status: d.status, Log: d.Log})
		if err != nil {
			return nil, fmt.Errorf("--http: %w", err)
		}
		services = append(services, d.page.Serve)
	}
	return services, nil
}

func (d *daemon) status() *status.Document {
	document := &status.Document{
		Version: d.Version, Kernel: asm.Kernel(), Policy: d.Campaigns.Policy.String(), Bits: d.Campaigns.Bits.String(),
		Socket: safetext.Text(d.Socket), State: safetext.Text(d.Campaigns.State), Started: d.started,
		Process: status.ThisProcess(), Warnings: []safetext.Text{}, WarningCodes: []string{}, Sidecar: d.Sidecar,
	}
	document.Campaigns, document.Groups = d.campaigns.Describe()
	d.warnings.Report(document)
	if d.node != nil {
		d.node.Report(document)
	}
	if d.page != nil {
		document.Page = d.page.URL()
	}
	return document
}

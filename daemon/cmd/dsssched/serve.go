package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/asm"
	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/cli"
	"github.com/dsssched/dsssched/daemon/internal/picklog"
	"github.com/dsssched/dsssched/daemon/internal/places"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/server"
	"github.com/dsssched/dsssched/daemon/internal/status"
)

// noState is the value of --state that keeps nothing.
const noState = "none"

// daemonFlags are the flags that serve and run share.
type daemonFlags struct {
	cli.Scoring
	socket, state, pickLog string
	share                  bool
	maxSeeds               uint32
	maxMemory              cli.Size
	web                    webFlags
	cluster                clusterFlags
}

func (f *daemonFlags) add(cmd *cobra.Command, defaultState string) {
	f.AddFlags(cmd, policy.Auto())
	addSocketFlag(cmd, &f.socket)
	flags := cmd.Flags()
	flags.StringVar(&f.state, "state", "", "keep seeds and history in `DIR`, or \"none\" (default "+defaultState+")")
	flags.StringVar(&f.pickLog, "pick-log", "", "append a line of JSON to `FILE` for each pick that ends")
	flags.BoolVar(&f.share, "share", true, "hand each fuzzer's finds to the others on the same build")
	flags.Uint32Var(&f.maxSeeds, "max-seeds", 2_000_000, "take no new seeds into a campaign that has `N`")
	flags.Var(&f.maxMemory, "max-memory", "take no new seeds once the matrices are this large (default half the memory)")
	flags.Lookup("max-memory").DefValue = "0" // so that the help adds no default of its own
	f.web.add(cmd)
	f.cluster.add(cmd)
}

func addSocketFlag(cmd *cobra.Command, socket *string) {
	cmd.Flags().StringVar(socket, "socket", "", "the `PATH` of the daemon's socket (default $DSSSCHED_SOCKET, or one in /tmp/dsssched-UID)")
}

func newServeCommand() *cobra.Command {
	var flags daemonFlags
	var fresh bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a daemon that several fuzzers can share",
		Long:  "Serve schedules every fuzzer that attaches, until SIGINT or SIGTERM. Fuzzers find it through DSSSCHED_SOCKET.",
		Example: `  export DSSSCHED_SOCKET=/tmp/my-campaign/sock
  dsssched serve --policy max/norm &
  dsssched run -- afl-fuzz -M main -i seeds -o out -- ./target @@`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM)
			defer stop()
			signal.Ignore(syscall.SIGPIPE, syscall.SIGXFSZ) // a lost log or a full disk is no reason to die
			return serve(ctx, &flags, fresh)
		},
	}
	flags.add(cmd, "a folder in ~/.local/state/dsssched")
	cmd.Flags().BoolVar(&fresh, "fresh", false, "forget the stored campaigns when the first fuzzer attaches")
	return cmd
}

// daemon is a running daemon, as its services see it.
type daemon struct {
	campaigns *campaign.Registry
	log       *slog.Logger
	// reporters complete the status. Services add theirs before any is served.
	reporters []func(*status.Document)
	// services run until their context ends, and end before the campaigns close.
	services []func(context.Context)
}

func (d *daemon) status() *status.Document {
	document := &status.Document{Process: status.ThisProcess(), Campaigns: d.campaigns.Status(), Warnings: []safetext.Text{}}
	for _, report := range d.reporters {
		report(document)
	}
	return document
}

func serve(ctx context.Context, flags *daemonFlags, fresh bool) (err error) {
	// While a batch has a thread on every core, a spare one still reads the sockets.
	runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + 1)
	// Left alone, the collector lets the heap double, which the matrices' half leaves no room for.
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), machineMemory()/4*3))
	d := &daemon{log: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	socket, err := places.Socket(flags.socket)
	if err != nil {
		return err
	}
	config := campaign.Config{
		Policy: flags.Policy, Bits: flags.Bits, MatrixMemory: int64(flags.MatrixMemory), Share: flags.share, Fresh: fresh,
		MaxSeeds: int(flags.maxSeeds), MaxMemory: cmp.Or(int64(flags.maxMemory), machineMemory()/2), Log: d.log,
	}
	if config.State, err = stateFolder(flags.state, socket); err != nil {
		return err
	}
	if flags.pickLog != "" {
		picks, err := picklog.Open(flags.pickLog)
		if err != nil {
			return err
		}
		defer picks.Close()
		config.OnPickEnd = picks.Write
		d.warnOf("picks are not being logged", picks.Err)
	}
	// The socket is claimed first, as that is the likelier clash, but listens last:
	// whoever waits for it then knows that the daemon has started without an error.
	listener, err := server.Claim(socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if d.campaigns, err = campaign.Open(config); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, d.campaigns.Close()) }()
	d.warnOf("state is not being saved, but scheduling goes on", d.campaigns.SaveError)

	control := &server.Server{Campaigns: d.campaigns, Log: d.log, Status: func() ([]byte, error) { return json.Marshal(d.status()) }}
	started := time.Now()
	d.reporters = append(d.reporters, func(s *status.Document) {
		s.Version, s.Kernel, s.Policy, s.Bits = programVersion(), asm.Kernel(), flags.Policy.String(), flags.Bits.String()
		s.Socket, s.State, s.Started = safetext.Text(socket), safetext.Text(config.State), started
		for _, warning := range control.Warnings() {
			s.Warnings = append(s.Warnings, safetext.Text(warning))
		}
	})
	for _, prepare := range []func() error{func() error { return flags.cluster.prepare(d) }, func() error { return flags.web.prepare(d) }, listener.Listen} {
		if err := prepare(); err != nil {
			return err
		}
	}
	d.log.Info("serving", "socket", socket, "state", cmp.Or(config.State, noState), "policy", flags.Policy, "kernel", asm.Kernel())
	var services sync.WaitGroup
	for _, service := range d.services {
		services.Go(func() { service(ctx) })
	}
	control.Serve(ctx, listener)
	services.Wait()
	return nil
}

// warnOf puts a warning in the status for as long as check fails.
func (d *daemon) warnOf(what string, check func() error) {
	d.reporters = append(d.reporters, func(s *status.Document) {
		if err := check(); err != nil {
			s.Warnings = append(s.Warnings, safetext.Text(fmt.Sprintf("%s: %v", what, err)))
		}
	})
}

// stateFolder returns the folder that --state names or implies, or "" for none.
func stateFolder(flag, socket string) (string, error) {
	switch flag {
	case noState:
		return "", nil
	case "":
		return places.State(socket)
	}
	return filepath.Abs(flag)
}

package main

import (
	"encoding/json"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/cli"
	"github.com/dsssched/dsssched/clients/program"
	"github.com/dsssched/dsssched/daemon/internal/app"
	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto/places"
)

// daemonFlags are the flags that serve and run share.
type daemonFlags struct {
	cli.Scoring
	socket, state, pickLog, http string
	share                        bool
	maxSeeds                     uint32
	maxMemory                    cli.Size
	cluster                      clusterFlags
}

func (f *daemonFlags) add(cmd *cobra.Command, defaultState string) {
	f.AddFlags(cmd, policy.Auto())
	addSocketFlag(cmd, &f.socket)
	flags := cmd.Flags()
	flags.StringVar(&f.state, "state", "", "keep seeds and history in `DIR`, or \"none\" (default "+defaultState+")")
	flags.StringVar(&f.pickLog, "pick-log", "", "append a line of JSON to `FILE` for each pick that ends")
	flags.BoolVar(&f.share, "share", true,
		"hand each fuzzer's finds to the others on the same build, output folder or DSSSCHED_GROUP")
	flags.Uint32Var(&f.maxSeeds, "max-seeds", 2_000_000, "score no new seeds in a campaign that has `N`")
	flags.Var(&f.maxMemory, "max-memory",
		"score no new seeds once the campaigns take this much (default half the memory)")
	flags.Lookup("max-memory").DefValue = "0" // so that the help adds no default of its own
	flags.StringVar(&f.http, "http", "", "serve a live page and /metrics at `ADDR`: a port on loopback, or HOST:PORT")
	f.cluster.add(cmd)
}

func addSocketFlag(cmd *cobra.Command, socket *string) {
	cmd.Flags().StringVar(socket, "socket", "",
		"the `PATH` of the daemon's socket (default $DSSSCHED_SOCKET, or one in /tmp/dsssched-UID)")
}

func newServeCommand() *cobra.Command {
	var flags daemonFlags
	var fresh, setAside, sidecar bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a daemon that several fuzzers can share",
		Long: "Serve schedules every fuzzer that attaches, until SIGINT, SIGTERM or SIGHUP. Fuzzers find it through " +
			"DSSSCHED_SOCKET.",
		Example: `  export DSSSCHED_SOCKET=/tmp/my-campaign/sock
  dsssched serve --policy max/norm &
  dsssched run -- afl-fuzz -M main -i seeds -o out -- ./target @@`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			defer func() {
				if sidecar && err != nil {
					_ = json.NewEncoder(os.Stdout).Encode(cli.DaemonFailure{Error: err.Error()})
				}
			}()
			options, err := flags.options()
			if err != nil {
				return err
			}
			options.Campaigns.Fresh = fresh
			options.Campaigns.SetAsideDamaged = setAside || sidecar
			options.Sidecar = sidecar
			ctx, stop := signal.NotifyContext(cmd.Context(), program.Endings()...)
			defer stop()
			signal.Ignore(syscall.SIGPIPE, syscall.SIGXFSZ) // a lost log or a full disk is no reason to die
			return app.Serve(ctx, options)
		},
	}
	flags.add(cmd, "a folder in ~/.local/state/dsssched")
	cmd.Flags().BoolVar(&fresh, "fresh", false, "forget the stored campaigns when the first fuzzer attaches")
	cmd.Flags().BoolVar(&setAside, "set-aside-damaged", false,
		"rename a damaged state file and begin a new one, in place of stopping")
	cmd.Flags().BoolVar(&sidecar, "sidecar", false, "serve the run or the fuzz that starts this daemon")
	cobra.CheckErr(cmd.Flags().MarkHidden("sidecar"))
	return cmd
}

func (f *daemonFlags) options() (options app.Options, err error) {
	options = app.Options{
		Campaigns: campaign.Config{
			Policy: f.Policy, Bits: f.Bits, Share: f.share, MaxSeeds: int(f.maxSeeds), MaxMemory: int64(f.maxMemory),
		},
		PickLog: f.pickLog, HTTP: f.http, Version: program.Version(),
		Log: slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}
	if options.Socket, err = places.Socket(f.socket); err != nil {
		return options, err
	}
	if options.Campaigns.State, err = places.StateFolder(f.state, options.Socket); err != nil {
		return options, err
	}
	options.Cluster, err = f.cluster.access()
	return options, err
}

// sidecarFlags is a cli.DaemonFlags. Of the command's flags the daemon gets those that serve has.
func sidecarFlags(cmd *cobra.Command, defaultState string) func() (cli.Daemon, []string, error) {
	var f daemonFlags
	f.add(cmd, defaultState)
	return func() (daemon cli.Daemon, environ []string, err error) {
		daemon = cli.Daemon{Socket: f.socket, State: f.state,
			CheckFlags: app.Options{PickLog: f.pickLog, HTTP: f.http}.Check}
		serveFlags := newServeCommand().Flags()
		cmd.Flags().Visit(func(flag *pflag.Flag) {
			if flag.Name != "socket" && flag.Name != "state" && serveFlags.Lookup(flag.Name) != nil {
				daemon.Flags = append(daemon.Flags, "--"+flag.Name+"="+flag.Value.String())
			}
		})
		_, err = f.cluster.access()
		return daemon, f.cluster.withoutLogin(os.Environ()), err
	}
}

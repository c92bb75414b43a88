package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
	"unsafe"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/cluster"
	"github.com/dsssched/dsssched/daemon/internal/status"
)

// clusterFlags join a daemon to others. Only --nats turns that on; the files and the
// environment variables are those of NATS's own command line.
type clusterFlags struct {
	servers natsURLs
	files   [len(natsFiles)]string
}

var natsFiles = [...]struct{ flag, variable, usage string }{
	{"nats-creds", "NATS_CREDS", "log in to NATS with the credentials in `FILE`"},
	{"nats-nkey", "NATS_NKEY", "log in to NATS with the nkey seed in `FILE`"},
	{"nats-tlscert", "NATS_CERT", "show NATS the TLS certificate in `FILE`"},
	{"nats-tlskey", "NATS_KEY", "the private key `FILE` of that certificate"},
	{"nats-tlsca", "NATS_CA", "trust a NATS server that the authority in `FILE` vouches for"},
}

// natsURLs is the value of --nats. It prints without its credentials, so they are
// not among the arguments that run gives its daemon.
type natsURLs struct {
	cluster.Access
	fault error
}

func (u *natsURLs) String() string { return u.Servers }
func (u *natsURLs) Type() string   { return "URL" }

// Set leaves its error for later, since the flag parser would quote the value.
func (u *natsURLs) Set(list string) error {
	list = strings.Clone(list) // it is part of an argument, which may now change
	if u.Access, u.fault = cluster.ParseURLs(list); strings.Contains(list, "@") {
		hideArgument(list, u.Servers)
	}
	return nil
}

// hideArgument overwrites the first argument that gives --nats this value, in the
// memory that ps reads. Go's os.Args point into that memory.
func hideArgument(value, harmless string) {
	for i, argument := range os.Args[1:] {
		if argument == "--nats="+value || argument == value && os.Args[i] == "--nats" {
			memory := unsafe.Slice(unsafe.StringData(argument), len(argument))[len(argument)-len(value):]
			copy(memory, harmless+strings.Repeat(" ", len(value)))
			return
		}
	}
}

func (f *clusterFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.servers, "nats", "share finds and divide seeds with other machines through the NATS server at `URL`")
	for i, file := range natsFiles {
		cmd.Flags().StringVar(&f.files[i], file.flag, "", file.usage+" (default $"+file.variable+")")
	}
}

// access returns nil without --nats.
func (f *clusterFlags) access() (*cluster.Access, error) {
	if f.servers.fault != nil {
		return nil, fmt.Errorf("--nats: %w", f.servers.fault)
	}
	access := f.servers.Access
	for i, path := range []*string{&access.Creds, &access.NKey, &access.TLSCert, &access.TLSKey, &access.TLSCA} {
		if access.Servers == "" && f.files[i] != "" {
			return nil, fmt.Errorf("--%s needs --nats URL", natsFiles[i].flag)
		}
		*path = cmp.Or(f.files[i], os.Getenv(natsFiles[i].variable))
	}
	switch {
	case access.Servers == "":
		return nil, nil
	case (access.TLSCert == "") != (access.TLSKey == ""):
		return nil, errors.New("--nats-tlscert and --nats-tlskey (or NATS_CERT and NATS_KEY) go together")
	case access.User != "":
		access.Password = cmp.Or(access.Password, os.Getenv("NATS_PASSWORD"))
	case os.Getenv("NATS_USER") != "":
		access.User, access.Password = os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD")
	default:
		access.User = os.Getenv("NATS_TOKEN")
	}
	return &access, nil
}

// daemonEnvironment returns the environment for a daemon that run starts. It carries
// the URL's credentials, which other users could read among the arguments.
func (f *clusterFlags) daemonEnvironment() ([]string, error) {
	access, err := f.access()
	if access == nil || access.User == "" {
		return os.Environ(), err
	}
	return append(os.Environ(), "NATS_USER="+access.User, "NATS_PASSWORD="+access.Password), nil
}

// withoutLogin keeps the NATS login from a fuzzer, whose target may print its
// environment or leave it in a core file.
func (f *clusterFlags) withoutLogin(environment []string) []string {
	return slices.DeleteFunc(environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return f.servers.Servers != "" && slices.Contains([]string{"NATS_USER", "NATS_PASSWORD", "NATS_TOKEN"}, name)
	})
}

// announceCluster says how a new daemon's first attempt to connect went. Its log is
// out of sight, and the fuzzer is about to take the screen.
func announceCluster(ctx context.Context, socket string, daemon *status.Document) {
	const patience = time.Second
	for began := time.Now(); daemon != nil && daemon.Cluster != nil; daemon, _, _ = status.Query(ctx, socket) {
		switch c := daemon.Cluster; {
		case c.Connected:
			say("sharing with other machines through NATS at %s", c.Server)
		case c.Problem != "":
			say("warning: %s", c.Problem)
		case time.Since(began) > patience:
			say("NATS at %s has not answered yet; fuzzing goes on locally, and the daemon keeps trying", c.Server)
		default:
			time.Sleep(patience / 100)
			continue
		}
		return
	}
}

func (f *clusterFlags) prepare(d *daemon) error {
	access, err := f.access()
	if access != nil {
		node := cluster.New(*access, d.campaigns, d.log)
		d.reporters, d.services = append(d.reporters, node.Report), append(d.services, node.Run)
	}
	return err
}

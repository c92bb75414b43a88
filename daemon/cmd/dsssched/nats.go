package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/cluster"
)

// clusterFlags join a daemon to others. Only --nats turns that on; the files and the
// environment variables are those of NATS's own command line.
type clusterFlags struct {
	servers natsURLs
	files   [len(natsFiles)]string
}

var natsFiles = [...]struct{ flag, usage string }{
	{"nats-creds", "log in to NATS with the credentials in `FILE` (default $NATS_CREDS)"},
	{"nats-nkey", "log in to NATS with the nkey seed in `FILE` (default $NATS_NKEY)"},
	{"nats-tlscert", "show NATS the TLS certificate in `FILE` (default $NATS_CERT)"},
	{"nats-tlskey", "the private key `FILE` of that certificate (default $NATS_KEY)"},
	{"nats-tlsca", "trust a NATS server that the authority in `FILE` vouches for (default $NATS_CA)"},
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
	u.Access, u.fault = cluster.ParseURLs(list)
	if strings.Contains(list, "@") {
		cluster.HideArgument("--nats", list, u.Servers)
	}
	return nil
}

func (f *clusterFlags) add(cmd *cobra.Command) {
	cmd.Flags().Var(&f.servers, "nats", "share finds and divide seeds with other machines through the NATS server at `URL`")
	for i, file := range natsFiles {
		cmd.Flags().StringVar(&f.files[i], file.flag, "", file.usage)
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
		*path = f.files[i]
	}
	if access.Servers == "" {
		return nil, nil
	}
	return &access, access.Complete()
}

// daemonEnvironment is for a daemon that run starts.
func (f *clusterFlags) daemonEnvironment() ([]string, error) {
	access, err := f.access()
	return access.WithLogin(os.Environ()), err
}

// withoutLogin is for its fuzzers.
func (f *clusterFlags) withoutLogin(environment []string) []string {
	if f.servers.Servers == "" {
		return environment
	}
	return cluster.WithoutLogin(environment)
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/dsssched/dsssched/daemon/internal/cluster"
)

// clusterFlags join a daemon to others. Only --nats turns that on; the files and the
// environment variables are those of NATS's own command line.
type clusterFlags struct {
	servers string
	files   [len(natsFiles)]string
}

var natsFiles = [...]struct{ flag, usage string }{
	{"nats-creds", "log in to NATS with the credentials in `FILE` (default $NATS_CREDS)"},
	{"nats-nkey", "log in to NATS with the nkey seed in `FILE` (default $NATS_NKEY)"},
	{"nats-tlscert", "show NATS the TLS certificate in `FILE` (default $NATS_CERT)"},
	{"nats-tlskey", "the private key `FILE` of that certificate (default $NATS_KEY)"},
	{"nats-tlsca", "trust a NATS server that the authority in `FILE` vouches for (default $NATS_CA)"},
}

func (f *clusterFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.servers, "nats", "",
		"share finds and divide seeds with other machines through the NATS server at `URL`")
	for i, file := range natsFiles {
		cmd.Flags().StringVar(&f.files[i], file.flag, "", file.usage)
	}
}

// access returns nil without --nats.
func (f *clusterFlags) access() (*cluster.Access, error) {
	if f.servers == "" {
		for i, path := range f.files {
			if path != "" {
				return nil, fmt.Errorf("--%s needs --nats URL", natsFiles[i].flag)
			}
		}
		return nil, nil
	}
	servers, err := cluster.ParseURLs(f.servers)
	if err != nil {
		return nil, fmt.Errorf("--nats: %w", err)
	}
	access := &cluster.Access{Servers: servers}
	for i, path := range []*string{&access.Creds, &access.NKey, &access.TLSCert, &access.TLSKey, &access.TLSCA} {
		*path = f.files[i]
	}
	return access, access.Complete()
}

// withoutLogin returns the environment for the fuzzers, which must not see the secrets for NATS.
func (f *clusterFlags) withoutLogin(environment []string) []string {
	if f.servers == "" {
		return environment
	}
	return cluster.WithoutLogin(environment)
}

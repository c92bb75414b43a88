package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
)

// Access says where the server is and how to be let in.
type Access struct {
	Servers string // URLs, separated by commas
	// A User without a Password is a token, as it is to NATS's own tools.
	User, Password string
	// These name files, which are read anew for each connection.
	Creds, NKey, TLSCert, TLSKey, TLSCA string
}

// ParseURLs checks a comma-separated list of server URLs, and returns it in its usual form.
// Its errors quote nothing: in a malformed URL any part may be a secret.
func ParseURLs(list string) (string, error) {
	if strings.Contains(list, "@") {
		return "", errors.New("every user of the machine could read a password or a token in the URL; " +
			"leave it out, and set NATS_USER and NATS_PASSWORD, or NATS_TOKEN")
	}
	var servers []string
	for text := range strings.SplitSeq(list, ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		if err != nil || strings.ContainsAny(text, "?#") || !namesServer(server) {
			return "", errors.New("expected URLs such as nats://HOST:4222 or tls://HOST, separated by commas")
		}
		servers = append(servers, server.Scheme+"://"+server.Host)
	}
	return strings.Join(servers, ","), nil
}

// namesServer reports whether a URL has one of NATS's schemes, a host, and no path.
func namesServer(u *url.URL) bool {
	isKnown := slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme)
	return isKnown && u.Hostname() != "" && strings.Trim(u.Path, "/") == ""
}

// loginVariables are those of NATS's own command line that hold a secret.
var loginVariables = []string{"NATS_USER", "NATS_PASSWORD", "NATS_TOKEN"}

// Complete takes from the environment what the flags left out, and checks the result.
func (a *Access) Complete() error {
	for variable, path := range map[string]*string{
		"NATS_CREDS": &a.Creds, "NATS_NKEY": &a.NKey, "NATS_CERT": &a.TLSCert, "NATS_KEY": &a.TLSKey,
		"NATS_CA": &a.TLSCA,
	} {
		*path = cmp.Or(*path, os.Getenv(variable))
	}
	switch {
	case (a.TLSCert == "") != (a.TLSKey == ""):
		return errors.New("--nats-tlscert and --nats-tlskey (or NATS_CERT and NATS_KEY) go together")
	case os.Getenv("NATS_USER") != "":
		a.User, a.Password = os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD")
	default:
		a.User = os.Getenv("NATS_TOKEN")
	}
	return nil
}

// WithoutLogin returns the environment for a fuzzer, whose target may print it or leave it
// in a core file.
func WithoutLogin(environment []string) []string {
	return slices.DeleteFunc(environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(loginVariables, name)
	})
}

// options turns the credentials into settings of a connection.
func (a *Access) options() (options []nats.Option, err error) {
	// These errors leave out the path, in case it is the secret itself.
	for _, file := range []struct{ kind, path string }{
		{"creds", a.Creds}, {"nkey", a.NKey},
		{"TLS certificate", a.TLSCert}, {"TLS key", a.TLSKey}, {"TLS CA", a.TLSCA},
	} {
		if file.path == "" {
			continue
		}
		if _, err := os.ReadFile(file.path); err != nil {
			return nil, fmt.Errorf("the %s file cannot be read: %w", file.kind, errors.Unwrap(err))
		}
	}
	switch {
	case a.Password != "":
		options = append(options, nats.UserInfo(a.User, a.Password))
	case a.User != "":
		options = append(options, nats.Token(a.User))
	}
	switch {
	case a.Creds != "":
		options = append(options, nats.UserCredentials(a.Creds, cmp.Or(a.NKey, a.Creds)))
	case a.NKey != "":
		option, err := nats.NkeyOptionFromSeed(a.NKey)
		if err != nil {
			return nil, fmt.Errorf("the nkey file holds no user's seed: %w", err)
		}
		options = append(options, option)
	}
	if a.TLSCert != "" {
		options = append(options, nats.ClientCert(a.TLSCert, a.TLSKey))
	}
	if a.TLSCA != "" {
		options = append(options, nats.RootCAs(a.TLSCA))
	}
	return options, nil
}

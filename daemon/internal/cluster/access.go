package cluster

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
)

// Access says where the server is and how to be let in.
type Access struct {
	Servers string // URLs without credentials, separated by commas; fit to be shown
	// A User without a Password is a token, as it is to NATS's own tools.
	User, Password string
	// These name files, which are read anew for each connection.
	Creds, NKey, TLSCert, TLSKey, TLSCA string
}

// ParseURLs splits a comma-separated list of server URLs into the servers and their
// credentials. Its errors quote nothing: in a malformed URL any part may be a secret.
func ParseURLs(list string) (Access, error) {
	var access Access
	var servers []string
	for i, text := range strings.Split(list, ",") {
		text = strings.TrimSpace(text)
		if !strings.Contains(text, "://") {
			if i > 0 && strings.Contains(text, "@") { // the rest of a password with a comma
				return Access{}, errMalformedURL
			}
			text = "nats://" + text
		}
		server, err := url.Parse(text)
		if err != nil || server.Hostname() == "" || strings.Trim(server.Path, "/") != "" || strings.ContainsAny(text, "?#") ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, server.Scheme) {
			return Access{}, errMalformedURL
		}
		if user := server.User.Username(); user != "" {
			password, _ := server.User.Password()
			if access.User != "" && (user != access.User || password != access.Password) {
				return Access{}, errors.New("the URLs have different credentials; give them once, in any one")
			}
			access.User, access.Password = user, password
		}
		servers = append(servers, (&url.URL{Scheme: server.Scheme, Host: server.Host}).String())
	}
	access.Servers = strings.Join(servers, ",")
	return access, nil
}

var errMalformedURL = errors.New("expected URLs such as nats://HOST:4222 or tls://USER:PASSWORD@HOST, separated by commas; " +
	"in a password, write , / ? # % and space as %2C %2F %3F %23 %25 and %20, or set NATS_PASSWORD")

// options turns the credentials into settings of a connection.
func (a *Access) options() (options []nats.Option, err error) {
	// These errors leave out the path, in case it is the secret itself.
	for _, file := range [][2]string{{"creds", a.Creds}, {"nkey", a.NKey}, {"TLS certificate", a.TLSCert}, {"TLS key", a.TLSKey}, {"TLS CA", a.TLSCA}} {
		var failure *fs.PathError
		if _, err := os.ReadFile(file[1]); file[1] != "" && errors.As(err, &failure) {
			return nil, fmt.Errorf("the %s file cannot be read: %w", file[0], failure.Err)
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

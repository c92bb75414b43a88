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
	"unsafe"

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

// loginVariables are those of NATS's own command line that hold a secret.
var loginVariables = []string{"NATS_USER", "NATS_PASSWORD", "NATS_TOKEN"}

// Complete takes from the environment what the flags left out, and checks the result.
func (a *Access) Complete() error {
	for variable, path := range map[string]*string{
		"NATS_CREDS": &a.Creds, "NATS_NKEY": &a.NKey, "NATS_CERT": &a.TLSCert, "NATS_KEY": &a.TLSKey, "NATS_CA": &a.TLSCA,
	} {
		*path = cmp.Or(*path, os.Getenv(variable))
	}
	switch {
	case (a.TLSCert == "") != (a.TLSKey == ""):
		return errors.New("--nats-tlscert and --nats-tlskey (or NATS_CERT and NATS_KEY) go together")
	case a.User != "":
		a.Password = cmp.Or(a.Password, os.Getenv("NATS_PASSWORD"))
	case os.Getenv("NATS_USER") != "":
		a.User, a.Password = os.Getenv("NATS_USER"), os.Getenv("NATS_PASSWORD")
	default:
		a.User = os.Getenv("NATS_TOKEN")
	}
	return nil
}

// WithLogin returns the environment for a daemon that is to use this access. It carries the
// URL's credentials, which other users could read among the arguments.
func (a *Access) WithLogin(environment []string) []string {
	if a == nil || a.User == "" {
		return environment
	}
	return append(environment, "NATS_USER="+a.User, "NATS_PASSWORD="+a.Password)
}

// WithoutLogin returns the environment for a fuzzer, whose target may print it or leave it
// in a core file.
func WithoutLogin(environment []string) []string {
	return slices.DeleteFunc(environment, func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(loginVariables, name)
	})
}

// HideArgument overwrites the first argument that gives a flag this value, in the memory
// that ps reads. Go's os.Args point into that memory.
func HideArgument(flag, value, harmless string) {
	for i, argument := range os.Args[1:] {
		if argument == flag+"="+value || argument == value && os.Args[i] == flag {
			memory := unsafe.Slice(unsafe.StringData(argument), len(argument))[len(argument)-len(value):]
			copy(memory, harmless+strings.Repeat(" ", len(value)))
			return
		}
	}
}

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

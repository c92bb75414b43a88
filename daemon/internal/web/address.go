package web

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
)

// splitAddress reads PORT, :PORT or HOST:PORT. Without a host it means loopback, and
// not, as elsewhere in Go, every interface.
func splitAddress(address string) (host, port string, err error) {
	port = address
	if strings.Contains(address, ":") {
		host, port, err = net.SplitHostPort(address)
	}
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", "", fmt.Errorf("%q is not a port or HOST:PORT; try 8080, or 0.0.0.0:8080 to let other machines in",
			address)
	}
	return cmp.Or(host, "127.0.0.1"), port, nil
}

// CheckAddress reports a malformed address.
func CheckAddress(address string) error {
	_, _, err := splitAddress(address)
	return err
}

// hostNames are the names that a request may call the server by, the best for a link
// first. A foreign site can point a name of its own at this machine, and so read the
// page through a visitor's browser; it cannot do that with these or with an IP address.
type hostNames []string

func namesOf(host string, bound net.IP) hostNames {
	names := hostNames{host, "localhost"}
	if machine, err := os.Hostname(); err == nil && bound.IsUnspecified() {
		names[0] = machine
	}
	return names
}

func (names hostNames) allow(header string) bool {
	host, _, err := net.SplitHostPort(header)
	if err != nil {
		host = strings.Trim(header, "[]")
	}
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) })
}

package web

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestAnAddressWithoutAHostIsLoopback(t *testing.T) {
	for address, want := range map[string]string{
		"8080": "127.0.0.1 8080", ":8080": "127.0.0.1 8080", "0": "127.0.0.1 0",
		"0.0.0.0:80": "0.0.0.0 80", "[::1]:80": "::1 80", "box:80": "box 80",
		"": "", "localhost": "", "box:": "", "65536": "", "-1": "", ":http": "", "::1": "", "http://box:80": "",
	} {
		host, port, err := splitAddress(address)
		if got := strings.TrimSpace(host + " " + port); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q, %v; want %q", address, got, err, want)
		}
	}
}

func TestOnlyTheServersOwnNamesAreAnswered(t *testing.T) {
	s := startSite(t)
	for host, want := range map[string]int{
		"localhost:1": 200, "LOCALHOST": 200, "127.0.0.1:1": 200, "[::1]:1": 200, "[::1]": 200,
		"other.invalid": 421, "localhost.other.invalid:1": 421, "127.0.0.1.other.invalid": 421,
	} {
		for _, path := range []string{"", "metrics", "page/state", "page/page.js"} {
			if code, body := s.request(http.MethodGet, path, "Host", host); code != want {
				t.Errorf("/%s for %q: %d, want %d: %.100s", path, host, code, want, body)
			}
		}
	}
	machine, err := os.Hostname()
	testenv.Must(t, err)
	if !namesOf("box", net.IPv4(127, 0, 0, 1)).allow("box:80") ||
		!namesOf("0.0.0.0", net.IPv4zero).allow(machine+":80") {
		t.Error("the name given to --http, or on every interface the machine's own, is refused")
	}
}

func TestTheServerIsReadOnlyAndWorksForNoOtherSite(t *testing.T) {
	s := startSite(t)
	for _, c := range []struct {
		method, site, destination string
		want                      int
	}{
		{http.MethodPost, "", "", 405}, {http.MethodDelete, "", "", 405}, {http.MethodHead, "", "", 200},
		{http.MethodGet, "same-origin", "empty", 200}, {http.MethodGet, "cross-site", "document", 200},
		{http.MethodGet, "cross-site", "image", 403}, {http.MethodGet, "same-site", "iframe", 403},
	} {
		if code, _ := s.request(c.method, "page/state", "Sec-Fetch-Site", c.site, "Sec-Fetch-Dest",
			c.destination); code != c.want {
			t.Errorf("%+v: got %d", c, code)
		}
	}
	for _, path := range []string{"nothing", "page/", "page/web.go"} {
		s.expect(path, http.StatusNotFound)
	}
}

func TestTheFlag(t *testing.T) {
	program := testenv.Program(t, "dsssched")
	textStatus := func(d *testenv.Daemon) string {
		text, err := exec.Command(program, "status", "--socket", d.Socket).Output()
		testenv.Must(t, err)
		return string(text)
	}
	if text := textStatus(testenv.StartDaemon(t)); strings.Contains(text, "http://") {
		t.Errorf("a page without --http:\n%s", text)
	}

	daemon := testenv.StartDaemon(t, "--http", ":0")
	_, rest, _ := strings.Cut(textStatus(daemon), "http://127.0.0.1:")
	port, _, found := strings.Cut(rest, "/")
	if !found {
		t.Fatal("the status names no page on loopback")
	}
	response, err := http.Get("http://127.0.0.1:" + port)
	testenv.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK ||
		!strings.Contains(response.Header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("%s, %v", response.Status, response.Header)
	}

	for address, want := range map[string]string{port: "address already in use; name another",
		"nowhere": "is not a port or HOST:PORT"} {
		text, err := exec.Command(program, "serve", "--socket", testenv.Socket(t), "--state", "none", "--http",
			address).CombinedOutput()
		if err == nil || !strings.Contains(string(text), want) {
			t.Errorf("--http %s: %v: %s", address, err, text)
		}
	}
	if code := daemon.Stop(syscall.SIGTERM); code != 0 {
		t.Errorf("with a visitor connected, the daemon ends with %d", code)
	}
}

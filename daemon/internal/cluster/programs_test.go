package cluster

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func lotteryTarget(t testing.TB) string {
	return testenv.Target(t, "daemon/internal/cluster/testdata/lottery.c")
}

func TestRealFuzzersTakeEachOthersFinds(t *testing.T) {
	t.Parallel()
	server, target, programs := startServer(t), lotteryTarget(t), fuzzers(t)
	var hosts []*host
	for _, fuzzer := range programs {
		hosts = append(hosts, startHost(t, server.where(), fuzzer, target, seedFolder(t, "a first seed")))
	}
	awaitEntry := func(h *host, what string, wanted func(queued) bool) {
		testenv.Eventually(t, fmt.Sprint(h.cmd.Args, " has ", what), func() bool {
			return slices.ContainsFunc(h.entries(), wanted)
		})
	}
	for i, h := range hosts {
		other := hosts[(i+1)%len(hosts)]
		awaitEntry(h, "the next one's find", func(q queued) bool {
			return !q.isFind() && slices.ContainsFunc(other.entries(), func(o queued) bool {
				return o.isFind() && bytes.Equal(o.input, q.input)
			})
		})
	}

	large := strings.Repeat("large...", 1<<17)
	startHost(t, server.where(), programs[1], target, seedFolder(t, large))
	for _, h := range hosts {
		awaitEntry(h, "the input of 1 MiB", func(q queued) bool { return string(q.input) == large })
	}
	for _, h := range hosts {
		h.stop()
		if !bytes.Contains(h.read("screen"), []byte(" imported")) {
			t.Error("the summary counts no imports")
		}
	}
}

func TestRunShowsNoSecret(t *testing.T) {
	t.Parallel()
	server := startServer(t, `authorization {timeout: 60, user: fuzz, password: "hunter2"}`)
	for name, c := range map[string]struct{ password, outcome string }{
		"right": {"hunter2", "connected;"},
		"wrong": {"hunter3", "the server refused the credentials"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startHost(t, "nats://"+server.where(), fuzzers(t)[1], lotteryTarget(t), seedFolder(t, "a first seed"),
				"NATS_USER=fuzz", "NATS_PASSWORD="+c.password)
			shown := map[string][]byte{}
			testenv.Eventually(t, "it is fuzzing, and the status says "+c.outcome, func() bool {
				shown["status"], _ = exec.Command(h.cmd.Path, "status", "--socket", h.socket).Output()
				return bytes.Contains(shown["status"], []byte(c.outcome)) && h.status().Campaigns[0].Fuzzed > 0
			})
			shown["JSON"] = must(exec.Command(h.cmd.Path, "status", "--json", "--socket", h.socket).Output())
			document := h.status()
			fuzzer := document.Campaigns[0].Fuzzers[0].PID
			for _, pid := range []int{h.cmd.Process.Pid, document.PID, fuzzer} {
				shown[fmt.Sprint("arguments of ", pid)] = must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)))
			}
			shown["the fuzzer's environment"] = must(os.ReadFile(fmt.Sprintf("/proc/%d/environ", fuzzer)))
			h.stop()
			check(t, filepath.WalkDir(h.folder, func(path string, entry fs.DirEntry, err error) error {
				if err == nil && entry.Type().IsRegular() {
					shown[path], err = os.ReadFile(path)
				}
				return err
			}))
			checkNoSecret(t, shown)
			first, _, _ := bytes.Cut(h.read("screen"), []byte("\n"))
			if !bytes.Contains(first, []byte("NATS at nats://"+server.where())) {
				t.Errorf("it began with %q", first)
			}
		})
	}
}

func checkNoSecret(t *testing.T, shown map[string][]byte) {
	t.Helper()
	for place, text := range shown {
		if bytes.Contains(text, []byte("hunter")) {
			t.Errorf("the secret is in %s: %.2000q", place, text)
		}
	}
}

func TestServeShowsNoSecret(t *testing.T) {
	t.Parallel()
	address := closedPort(t)
	daemon := testenv.NewDaemon(t, "--nats="+address, "--http", "127.0.0.1:0")
	daemon.Env = append(daemon.Env, "NATS_TOKEN=hunter2")
	daemon.Start()
	testenv.Eventually(t, "it has tried", func() bool { return len(daemon.Status().Warnings) > 0 })
	shown := map[string][]byte{
		"log":       []byte(daemon.Log()),
		"arguments": must(os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", daemon.PID()))),
	}
	if !strings.Contains(daemon.Log(), "no connection to NATS at nats://"+address) {
		t.Errorf("the log is:\n%s", daemon.Log())
	}
	document, _, err := status.Query(t.Context(), daemon.Socket)
	check(t, err)
	for _, path := range []string{"", "page/state", "metrics"} {
		response := must(http.Get(must(url.JoinPath(document.Page, path))))
		shown["/"+path] = must(io.ReadAll(response.Body))
		check(t, response.Body.Close())
	}
	if !bytes.Contains(shown["/page/state"], []byte(address)) {
		t.Errorf("the page does not name the server: %s", shown["/page/state"])
	}
	checkNoSecret(t, shown)
}

func TestBadFlagsAreExplained(t *testing.T) {
	t.Parallel()
	address := closedPort(t)
	for flags, want := range map[string]string{
		"--nats http://" + address:                         "expected URLs such as",
		"--nats nats://u:hunter2@" + address:               "set NATS_USER and NATS_PASSWORD",
		"--nats-creds file":                                "--nats-creds needs --nats URL",
		"--nats " + address + " --nats-tlskey private.pem": "go together",
	} {
		for _, command := range []string{"serve --state none %s", "run %s -- true"} {
			cmd := exec.Command(testenv.Program(t, "dsssched"), strings.Fields(fmt.Sprintf(command, flags))...)
			cmd.Env = []string{
				"PATH=" + os.Getenv("PATH"),
				"XDG_CACHE_HOME=" + testenv.Path("build", "test", "cache"),
				"DSSSCHED_SOCKET=" + testenv.Socket(t),
			}
			text, err := cmd.CombinedOutput()
			if err == nil || !strings.Contains(string(text), want) {
				t.Errorf("%v: %v: %s", cmd.Args, err, text)
			}
			checkNoSecret(t, map[string][]byte{"the error": text})
		}
	}
}

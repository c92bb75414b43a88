package web

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func statusOf(t *testing.T, daemon *testenv.Daemon) *status.Document {
	t.Helper()
	document, _, err := status.Query(t.Context(), daemon.Socket)
	testenv.Must(t, err)
	return document
}

// join attaches a client with a seed for each input.
func join(t *testing.T, daemon *testenv.Daemon, inputs ...string) *dss.Client {
	t.Helper()
	client, err := dss.Attach(dss.Options{Socket: daemon.Socket, Build: "b", Target: "/x/parser", Name: "main"})
	testenv.Must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	for i, input := range inputs {
		testenv.Must(t, client.Publish(t.Context(),
			dss.Seed{Entry: uint32(i), Name: input, Input: []byte(input), Trace: dss.FromCounts([]byte(input))}))
	}
	return client
}

func pick(t *testing.T, client *dss.Client) {
	t.Helper()
	testenv.Eventually(t, "a pick comes", func() bool {
		_, err := client.Next(t.Context())
		return err == nil
	})
}

// keepReporting sends a working fuzzer's heartbeat until the returned function is called.
func keepReporting(client *dss.Client, work dss.Activity) (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			work.Execs++
			client.Report(work)
			select {
			case <-done:
				return
			case <-time.After(200 * time.Millisecond):
			}
		}
	}()
	return func() { close(done) }
}

// keptPort returns a loopback port for a daemon that restarts. The test keeps it bound, but
// does not listen, so no other process is given it in between.
func keptPort(t *testing.T) string {
	t.Helper()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	testenv.Must(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	testenv.Must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	testenv.Must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte(net.IPv4(127, 0, 0, 1).To4())}))
	address, err := syscall.Getsockname(socket)
	testenv.Must(t, err)
	return fmt.Sprint(address.(*syscall.SockaddrInet4).Port)
}

func testAHungAndAKilledDaemon(t *testing.T, b *browser) {
	daemon := testenv.StartDaemon(t, "--http", keptPort(t))
	client := join(t, daemon, "a", "bb", "ccc")
	pick(t, client)
	b.visit(t, statusOf(t, daemon).Page)
	work := dss.Activity{Time: 10 * time.Second, Steered: 9 * time.Second, Crashes: 3, Hangs: 1, Imports: 5, Queued: 3}
	stopReporting := keepReporting(client, work)
	defer stopReporting()
	b.see("#verdict", "Steering 1 fuzzer")
	b.see("#figures", "Time steered 90.0%", "Crashes 3 last", "1 hang, last", "5 imports")

	daemon.Freeze()
	began := time.Now()
	b.see("#silence", "does not answer", "What is shown is", "s old")
	t.Logf("a hung daemon was noticed after %v", time.Since(began))
	b.expect(`getComputedStyle(document.querySelector("main")).opacity < 1 && !/steering/i.test(document.title + ` +
		textOf("#verdict") + ")")
	daemon.Signal(syscall.SIGCONT)
	b.await(`document.body.classList.contains("stale")`, "false")

	saved := func() []sample { return reopen(daemon.State).samples("b") }
	testenv.Eventually(t, "the charts are on disk", func() bool { return len(saved()) > 0 })
	daemon.Stop(syscall.SIGKILL)
	before := len(saved())
	b.refresh()
	b.see("#silence", "It was killed, or it is restarting")
	for range 12 { // enough fallbacks for a fault, had the daemon been there
		_, _ = client.Next(t.Context())
	}

	daemon.Start()
	testenv.Eventually(t, "the fallbacks are reported", func() bool {
		campaigns := statusOf(t, daemon).Campaigns
		return len(campaigns) == 1 && campaigns[0].Clients == 1 && campaigns[0].Fallbacks >= 12
	})
	b.refresh()
	b.see("#alerts", "the daemon was restarted")
	b.expect(`!/fell back|core/.test(` + textOf("#alerts") + ")")
	b.await(`document.querySelectorAll("#seeds .curve").length > 1`, "true") // with a gap
	b.await(fmt.Sprintf(`[...document.querySelectorAll("#seeds .curve")]
		.reduce((n, e) => n + e.points.length, 0) > %d`, before), "true")
}

// startNATS returns the URL of a real server on loopback, and a way to end it.
func startNATS(t *testing.T) (url string, kill func()) {
	t.Helper()
	program, _ := exec.LookPath("nats-server")
	program = cmp.Or(program, "/usr/sbin/nats-server") // Debian's, which only root has on PATH
	testenv.Need(t, program)
	folder := t.TempDir()
	server := exec.Command(program, "-js", "-sd", folder, "-a", "127.0.0.1", "-p", keptPort(t), "--ports_file_dir",
		folder)
	testenv.Must(t, server.Start())
	kill = func() {
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	t.Cleanup(kill)
	var ports struct{ Nats []string }
	testenv.Eventually(t, "nats-server listens", func() bool {
		files, _ := filepath.Glob(filepath.Join(folder, "*.ports"))
		text, _ := os.ReadFile(cmp.Or(files...))
		return json.Unmarshal(text, &ports) == nil
	})
	return ports.Nats[0], kill
}

func testOtherMachines(t *testing.T, b *browser) {
	url, killNATS := startNATS(t)
	here := testenv.StartDaemon(t, "--nats", url, "--http", "0")
	there := testenv.StartDaemon(t, "--nats", url)
	join(t, here, "a")
	pick(t, join(t, there, "bb", "ccc", "dddd"))
	machine, err := os.Hostname()
	testenv.Must(t, err)

	b.visit(t, statusOf(t, here).Page)
	b.see("#cluster", "NATS connected to", strings.TrimPrefix(url, "nats://"), "1 published, 3 imported, 0 skipped",
		"0 to read, 0 to send")
	b.see("#cluster", "1 seed being fuzzed elsewhere")
	b.see("#peers", machine+" 1 3")
	killNATS()
	b.see("#cluster", "not connected")
	b.see("#alerts", "Warning", "NATS")
}

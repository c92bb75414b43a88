package cluster

import (
	"cmp"
	"encoding/json"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must is for what cannot fail unless the test's own setting is broken.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func writeFile(t testing.TB, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// natsServer is a real nats-server on loopback.
type natsServer struct {
	t             testing.TB
	store, config string
	cmd           *exec.Cmd

	mu      sync.Mutex
	address string // new at each start, and empty while it is down
}

// startServer starts one with JetStream, and with these lines in its configuration.
func startServer(t testing.TB, config ...string) *natsServer {
	t.Helper()
	s := &natsServer{t: t, store: filepath.Join(t.TempDir(), "store")}
	s.config = "jetstream {store_dir: \"" + s.store + "\"}\n" + strings.Join(config, "\n")
	t.Cleanup(s.kill)
	s.start()
	return s
}

func (s *natsServer) start() {
	s.t.Helper()
	program, err := exec.LookPath("nats-server")
	if err != nil {
		program = "/usr/sbin/nats-server" // Debian's, which only root has on PATH
	}
	testenv.Need(s.t, program)
	folder := s.t.TempDir()
	log := filepath.Join(folder, "log")
	s.cmd = exec.Command(program, "-c", writeFile(s.t, []byte(s.config)),
		"-a", "127.0.0.1", "-p", "-1", "--ports_file_dir", folder, "-l", log)
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	s.cmd.Stderr = os.Stderr
	check(s.t, s.cmd.Start())
	var ports struct{ Nats []string }
	testenv.Eventually(s.t, "nats-server listens", func() bool {
		files, _ := filepath.Glob(filepath.Join(folder, "*.ports"))
		text, _ := os.ReadFile(cmp.Or(files...))
		return json.Unmarshal(text, &ports) == nil
	})
	_, address, _ := strings.Cut(ports.Nats[0], "://")
	s.mu.Lock()
	defer s.mu.Unlock()
	s.address = address
}

func (s *natsServer) kill() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.address = ""; s.cmd != nil && s.cmd.Process != nil {
		_ = s.cmd.Process.Kill()
		_ = s.cmd.Wait()
	}
}

func (s *natsServer) where() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.address
}

// operator returns a connection for the test's own dealings with the server.
func (s *natsServer) operator() jetstream.JetStream {
	conn := must(nats.Connect(s.where(), nats.NoReconnect(), nats.Timeout(patience)))
	s.t.Cleanup(conn.Close)
	return must(jetstream.New(conn, jetstream.WithDefaultTimeout(patience)))
}

// cable is one machine's way to a server. Its address outlasts the server's restarts,
// so that no test ever calls a port that it has given up.
type cable struct {
	net.Listener
	pulled sync.RWMutex // while it is held nothing moves, and neither end is told
}

func (s *natsServer) cable() *cable {
	c := &cable{Listener: must(net.Listen("tcp", "127.0.0.1:0"))}
	s.t.Cleanup(func() { _ = c.Close() })
	go func() {
		for {
			near, err := c.Accept()
			if err != nil {
				return
			}
			go func() {
				defer near.Close()
				if address := s.where(); address != "" {
					if far, err := net.Dial("tcp", address); err == nil {
						go c.carry(far, near)
						c.carry(near, far)
					}
				}
			}()
		}
	}()
	return c
}

func (c *cable) carry(to io.WriteCloser, from io.Reader) {
	defer to.Close()
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		c.pulled.RLock()
		_, failure := to.Write(buffer[:n])
		c.pulled.RUnlock()
		if err != nil || failure != nil {
			return
		}
	}
}

// pull cuts the machine off until plug is called.
func (c *cable) pull(t testing.TB) (plug func()) {
	c.pulled.Lock()
	plug = sync.OnceFunc(c.pulled.Unlock)
	t.Cleanup(plug)
	return plug
}

func (c *cable) url() string { return "nats://" + c.Addr().String() }

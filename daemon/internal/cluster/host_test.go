package cluster

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// fuzzers returns afl-fuzz, which gets the plug-in, dssfuzz, and the patched binaries
// that DSSSCHED_PATCHED_AFL lists as PATH would.
func fuzzers(t testing.TB) []string {
	testenv.Need(t, "afl-fuzz", "cc")
	return append([]string{"afl-fuzz", testenv.Program(t, "dssfuzz")},
		filepath.SplitList(os.Getenv("DSSSCHED_PATCHED_AFL"))...)
}

// host is `dsssched run` with a real fuzzer, as a user would start it on one machine.
type host struct {
	t              testing.TB
	socket, folder string
	cmd            *exec.Cmd
	started        time.Time
	stop           func()

	mu    sync.Mutex
	queue []queued
}

// queued is an entry of a fuzzer's queue, as it was before any trimming.
type queued struct {
	name  string
	input []byte
	at    time.Time
}

func (q queued) isFind() bool {
	return !strings.Contains(q.name, "sync:") && !strings.Contains(q.name, "orig:")
}

func startHost(t testing.TB, url, fuzzer, target, seeds string, environment ...string) *host {
	t.Helper()
	h := &host{t: t, socket: testenv.Socket(t), folder: t.TempDir()}
	h.cmd = exec.Command(testenv.Program(t, "dsssched"),
		"run", "--nats", url, "--socket", h.socket, "--pick-log", h.path("picks"), "--",
		fuzzer, "-i", seeds, "-o", h.path("out"), "-S", "one", "-m", "none", "-t", "5000", "--", target)
	h.cmd.Env = append(environment, "PATH="+os.Getenv("PATH"), "XDG_CACHE_HOME="+testenv.Path("build", "test", "cache"),
		"AFL_NO_UI=1", "AFL_NO_AFFINITY=1", "AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1")
	screen := must(os.Create(h.path("screen")))
	defer screen.Close()
	h.cmd.Stdout, h.cmd.Stderr, h.cmd.SysProcAttr = screen, screen, &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	h.started = time.Now()
	check(t, h.cmd.Start())
	ended := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() { h.watchQueue(ended) })
	h.stop = sync.OnceFunc(func() {
		_ = h.cmd.Process.Signal(syscall.SIGTERM)
		_ = h.cmd.Wait()
		close(ended)
		watching.Wait()
	})
	t.Cleanup(func() {
		h.stop()
		if t.Failed() {
			text := h.read("screen")
			t.Logf("%s:\n%s\n%s", fuzzer, text[max(len(text)-2000, 0):], h.read("out/.dsssched/daemon.log"))
		}
	})
	return h
}

func (h *host) path(name string) string { return filepath.Join(h.folder, name) }

func (h *host) read(name string) []byte {
	content, _ := os.ReadFile(h.path(name))
	return content
}

// watchQueue notes each entry as it is written. Polling would see many only trimmed.
func (h *host) watchQueue(ended <-chan struct{}) {
	const queue = "out/one/queue/"
	seen := map[string]bool{}
	note := func(name string) {
		if !strings.HasPrefix(name, "id:") || seen[name] {
			return
		}
		if input := h.read(queue + name); len(input) > 0 {
			seen[name] = true
			h.mu.Lock()
			defer h.mu.Unlock()
			h.queue = append(h.queue, queued{name, input, time.Now()})
		}
	}
	descriptor := must(syscall.InotifyInit1(syscall.IN_CLOEXEC | syscall.IN_NONBLOCK))
	events := os.NewFile(uintptr(descriptor), "inotify")
	defer events.Close()
	for buffer, watching := make([]byte, 1<<16), false; ; {
		if !watching {
			_, err := syscall.InotifyAddWatch(descriptor, h.path(queue), syscall.IN_CLOSE_WRITE|syscall.IN_MOVED_TO)
			entries, _ := os.ReadDir(h.path(queue))
			for _, entry := range entries {
				note(entry.Name())
			}
			watching = err == nil && len(seen) > 0
		}
		_ = events.SetReadDeadline(time.Now().Add(50 * time.Millisecond))
		n, _ := events.Read(buffer)
		for rest := buffer[:n]; len(rest) > 0; {
			end := syscall.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(rest[syscall.SizeofInotifyEvent-4:]))
			note(string(bytes.TrimRight(rest[syscall.SizeofInotifyEvent:end], "\x00")))
			rest = rest[end:]
		}
		select {
		case <-ended:
			return
		default:
		}
	}
}

func (h *host) entries() []queued {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.queue
}

// status waits until the fuzzer has attached.
func (h *host) status() (document *status.Document) {
	h.t.Helper()
	testenv.Eventually(h.t, "the fuzzer has attached", func() bool {
		document, _, _ = status.Query(h.t.Context(), h.socket)
		return document != nil && len(document.Cluster.Campaigns) > 0
	})
	return document
}

type loggedPick struct {
	Seed         string
	Began, Ended time.Time
	Execs        int
}

func picksIn(path string) (picks []loggedPick) {
	for line := range bytes.Lines(must(os.ReadFile(path))) {
		var pick loggedPick
		if json.Unmarshal(line, &pick) == nil {
			picks = append(picks, pick)
		}
	}
	return picks
}

func seedFolder(t testing.TB, seeds ...string) string {
	folder := t.TempDir()
	for _, seed := range seeds {
		check(t, os.WriteFile(filepath.Join(folder, nameOf(seed)), []byte(seed), 0o600))
	}
	return folder
}

package scenario

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestServeSavesOnEachSignalThatEndsIt(t *testing.T) {
	daemon := testenv.NewDaemon(t)
	for i, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM} {
		daemon.Start()
		client := attach(t, daemon, "test")
		publish(t, client, 10*i, 10*i+10)
		exit := daemon.Stop(signal)
		must(t, client.Close())
		stored, _ := dsssched(t, "campaigns", "--json", "--state", daemon.State)
		if want := fmt.Sprintf(`"seeds":%d,`, 10*i+10); exit != 0 || !strings.Contains(stored, want) {
			t.Errorf("%v: exit %d, and the state is %s", signal, exit, stored)
		}
	}
}

func TestADeletedSocketAndStateComeBack(t *testing.T) {
	t.Parallel()
	daemon := testenv.StartDaemon(t)
	client := attach(t, daemon, "test")
	publish(t, client, 0, 20)
	for _, lost := range []string{daemon.Socket, filepath.Dir(daemon.Socket), daemon.State} {
		testenv.Eventually(t, "it is deleted", func() bool { return os.RemoveAll(lost) == nil })
		testenv.Eventually(t, lost+" is back", func() bool {
			_, err := os.Stat(lost)
			return err == nil && status.Listening(t.Context(), daemon.Socket)
		})
	}
	testenv.Eventually(t, "the status says so", func() bool {
		return strings.Contains(strings.Join(daemon.Status().Warnings, "\n"), "the state folder had gone")
	})
	if _, exit := dsssched(t, "serve", "--socket", daemon.Socket, "--state", "none"); exit != 75 {
		t.Errorf("a second daemon on the new socket exits with %d", exit)
	}
	fuzz(t, client, 3)
	must(t, client.Close())
	testenv.Eventually(t, "the client has left", func() bool { return daemon.Campaign().Clients == 0 })
	daemon.Stop(syscall.SIGTERM)
	daemon.Start()
	if got := daemon.Campaign(); got.Seeds != 20 || got.Fuzzed != 3 {
		t.Errorf("after a restart: %+v", got)
	}
}

func TestADaemonShortOfAddressesRefusesAndLives(t *testing.T) {
	for _, gigabytes := range testenv.Scale([]int{2}, []int{2, 4}) {
		sizes := map[string]struct{ words, input int }{"long traces": {100_000, 10}, "long inputs": {10, 1 << 20}}
		for name, size := range sizes {
			socket := testenv.Socket(t)
			daemon := exec.Command("sh", "-c", fmt.Sprintf(`ulimit -v %d; exec "$@"`, gigabytes*1_000_000), "sh",
				testenv.Program(t, "dsssched"), "serve", "--socket", socket, "--state", t.TempDir())
			var log strings.Builder
			daemon.Stderr = &log
			must(t, daemon.Start())
			t.Cleanup(func() { _ = daemon.Process.Kill() })
			testenv.Eventually(t, "it listens", func() bool { return status.Listening(t.Context(), socket) })

			client := attach(t, &testenv.Daemon{Socket: socket}, "test")
			random := rand.New(rand.NewPCG(1, 2))
			var problem error
			for entry := uint32(0); problem == nil; entry++ {
				s := dss.Seed{Entry: entry, Input: fmt.Appendf(make([]byte, size.input), "%d", entry)}
				for word := uint32(0); len(s.Trace) < size.words; {
					word += 8 + random.Uint32N(300)
					s.Trace = append(s.Trace, word)
				}
				must(t, client.Publish(t.Context(), s))
				must(t, client.Flush(t.Context()))
				problem = client.Stats().Problem
			}
			fuzz(t, client, 5)
			must(t, client.Close())
			must(t, daemon.Process.Signal(syscall.SIGTERM))
			if err := daemon.Wait(); err != nil || !strings.Contains(problem.Error(), "--max-memory") {
				t.Errorf("%d GB, %s: the client was told %q, and the daemon ended with %v:\n%.2000s",
					gigabytes, name, problem, err, &log)
			}
		}
	}
}

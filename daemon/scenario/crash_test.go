package scenario

import (
	"bufio"
	"fmt"
	"log"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func trimmed(n int) dss.Seed {
	s := seed(n)
	s.Input = s.Input[:len(fmt.Sprint(n))+1]
	return s
}

// expectUndisturbed compares a daemon's seeds and scores with those of a new one
// that is given the same seeds in peace. The reader adds no seed: it only holds them.
func expectUndisturbed(t *testing.T, daemon *testenv.Daemon, seeds []dss.Seed, trims ...dss.Seed) {
	t.Helper()
	if got := daemon.Campaign().Seeds; got != len(seeds) {
		t.Fatalf("%d seeds, want %d", got, len(seeds))
	}
	calm := testenv.StartDaemon(t)
	reader, reference := attach(t, daemon, "test"), attach(t, calm, "test")
	for _, s := range seeds {
		must(t, reader.Publish(t.Context(), dss.Seed{Entry: s.Entry, Input: s.Input}))
		must(t, reference.Publish(t.Context(), s))
	}
	for _, s := range trims {
		must(t, reference.Publish(t.Context(), s))
	}
	got, want := fuzz(t, reader, 2*len(seeds)), fuzz(t, reference, len(seeds))
	if len(want) != len(seeds) || !maps.Equal(got, want) {
		t.Errorf("the scores of %d seeds differ from the %d of an undisturbed run", len(got), len(want))
	}
}

func TestKillsLoseNothing(t *testing.T) {
	t.Parallel()
	daemon := testenv.StartDaemon(t)
	var clients []*dss.Client
	var workers sync.WaitGroup
	var found atomic.Int64
	var over atomic.Bool
	for range 4 {
		client := attach(t, daemon, "test")
		clients = append(clients, client)
		workers.Go(func() {
			for ctx := t.Context(); !over.Load() && ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
				n := int(found.Add(1)) - 1
				_ = client.Publish(ctx, seed(n))
				synced := seed(n / 2) // as if from another fuzzer, perhaps before its trim
				synced.Entry = 1<<20 + uint32(n)
				_ = client.Publish(ctx, synced)
				pick, _ := client.Next(ctx)
				_ = client.Done(ctx, pick, dss.Round{Execs: 1})
				if n%3 == 0 {
					_ = client.Publish(ctx, trimmed(n))
				}
			}
		})
	}
	random := rand.New(rand.NewPCG(5, 6))
	for kill := range testenv.Scale(6, 200) { // at any moment: starting, loading, serving, saving
		if kill%3 != 0 { // or most would come before any client is back
			testenv.Eventually(t, "a client is back", func() bool {
				return clients[kill%len(clients)].Stats().Attached
			})
		}
		time.Sleep(time.Duration(random.Float64() * random.Float64() * float64(1200*time.Millisecond)))
		if exit := daemon.Stop(syscall.SIGKILL); exit != -1 {
			t.Fatalf("the daemon had already exited with %d", exit)
		}
		daemon.Launch()
	}
	over.Store(true)
	workers.Wait()
	for _, client := range clients {
		must(t, client.Flush(t.Context()))
		must(t, client.Close())
	}
	if exit := daemon.Stop(syscall.SIGTERM); exit != 0 {
		t.Fatalf("SIGTERM: exit %d", exit)
	}
	daemon.Start() // so that the comparison is with what was stored
	var seeds, trims []dss.Seed
	for n := range int(found.Load()) {
		if seeds = append(seeds, seed(n)); n%3 == 0 {
			trims = append(trims, trimmed(n))
		}
	}
	t.Logf("%d seeds, %d picks", len(seeds), daemon.Campaign().Picks)
	expectUndisturbed(t, daemon, seeds, trims...)
}

// playHalfRecord writes seeds 10 and 11, takes a pick, writes half of seed 12, and waits.
func playHalfRecord(arguments []string) {
	c, err := dialRaw(arguments[0])
	if err != nil {
		log.Fatal(err)
	}
	_, _ = c.ring.Write(append(encoded(10), encoded(11)...))
	for _, op := range []shmproto.Op{shmproto.OpRing, shmproto.OpNext} {
		_ = c.Send(shmproto.Message{Op: op, ID: 2}, nil, time.Minute)
		_, _, _ = c.Receive()
	}
	_, _ = c.ring.Write(encoded(12)[:100])
	for id := range uint64(100) { // answers that it will never read
		_ = c.Send(shmproto.Message{Op: shmproto.OpRing, ID: 3 + id}, nil, time.Minute)
	}
	fmt.Println("ready")
	time.Sleep(time.Hour)
}

func TestClientKilledOrStoppedMidRecord(t *testing.T) {
	for signal, outcome := range map[syscall.Signal]string{syscall.SIGKILL: "killed", syscall.SIGSTOP: "stopped"} {
		t.Run(outcome, func(t *testing.T) {
			daemon := testenv.StartDaemon(t)
			good := attach(t, daemon, "test")
			publish(t, good, 0, 5)
			cmd := exec.CommandContext(t.Context(), self(t), "half-record", daemon.Socket)
			output, err := cmd.StdoutPipe()
			must(t, err)
			must(t, cmd.Start())
			t.Cleanup(func() { _ = cmd.Wait() })
			_, err = bufio.NewReader(output).ReadString('\n')
			must(t, err)
			must(t, cmd.Process.Signal(signal))
			publish(t, good, 5, 10)
			if got := len(fuzz(t, good, 10)); got != 10 {
				t.Errorf("the other client got %d of its 10 seeds", got)
			}

			_ = cmd.Process.Kill()
			testenv.Eventually(t, "its pick is abandoned", func() bool {
				picks, _ := os.ReadFile(daemon.PickLog)
				return strings.Contains(string(picks), `"outcome":"abandoned"`)
			})
			var seeds []dss.Seed
			for n := range 12 {
				seeds = append(seeds, seed(n))
			}
			expectUndisturbed(t, daemon, seeds)
		})
	}
}

func TestFullDiskCostsOnlyDurability(t *testing.T) {
	t.Parallel()
	daemon := testenv.StartDaemon(t)
	client := attach(t, daemon, "test")
	limitFiles := func(bytes uint64) {
		must(t, unix.Prlimit(daemon.PID(), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	warnings := func() string { return strings.Join(daemon.Status().Warnings, "\n") }
	limitFiles(20_000)
	publish(t, client, 0, 300)
	testenv.Eventually(t, "the status warns", func() bool {
		return strings.Contains(warnings(), "state is not being saved")
	})
	if got := len(fuzz(t, client, 300)); got != 300 {
		t.Errorf("%d of 300 seeds were scheduled", got)
	}
	expectText(t, warnings(), "picks are not being logged")
	if picks, err := os.ReadFile(daemon.PickLog); err != nil || !strings.HasSuffix(string(picks), "}\n") {
		t.Errorf("the pick log does not end with a whole line: %v", err)
	}

	limitFiles(unix.RLIM_INFINITY)
	fuzz(t, client, 1)
	testenv.Eventually(t, "the warnings are gone", func() bool { return warnings() == "" })
	must(t, client.Close())
	daemon.Stop(syscall.SIGKILL)
	daemon.Start()
	if got := daemon.Campaign(); got.Seeds != 300 || got.NeverPicked != 0 {
		t.Errorf("after a restart: %+v", got)
	}
}

func TestStateAndSocketAreGuarded(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	refused := func(socket, state string, words ...string) {
		t.Helper()
		output, exit := dsssched(t, "serve", "--socket", socket, "--state", state)
		if expectText(t, output, words...); exit <= 0 {
			t.Errorf("exit %d: %s", exit, output)
		}
	}
	refused(testenv.Socket(t), daemon.State, daemon.State, "another daemon")
	refused(daemon.Socket, "none", daemon.Socket, "another daemon")
	refused(daemon.PickLog, "none", daemon.PickLog)
	daemon.Status()

	if exit := daemon.Stop(syscall.SIGINT); exit != 0 {
		t.Errorf("SIGINT: exit %d", exit)
	}
	if left, _ := os.ReadDir(filepath.Dir(daemon.Socket)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	file := filepath.Join(daemon.State, "state.db")
	must(t, os.WriteFile(file, []byte("damaged"), 0o600))
	refused(daemon.Socket, daemon.State, file, "damaged")
}

package dss_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv(shmproto.SocketVariable) // the examples must not join a developer's own daemon
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func attach(t *testing.T, socket string, patience time.Duration) *dss.Client {
	t.Helper()
	client, err := dss.Attach(dss.Options{Socket: socket, Build: "test", Patience: patience})
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// seed n sets n edges of its own, so higher numbers are picked first.
func seed(n int) dss.Seed {
	s := dss.Seed{Entry: uint32(n), Name: fmt.Sprint("seed", n), Input: fmt.Appendf(nil, "%04d", n)}
	for i := range n {
		s.Trace = append(s.Trace, uint32(n*1000+i)<<3)
	}
	return s
}

func publish(t *testing.T, client *dss.Client, numbers ...int) {
	t.Helper()
	for _, n := range numbers {
		must(t, client.Publish(t.Context(), seed(n)))
	}
}

func expectPicks(t *testing.T, client *dss.Client, want ...uint32) {
	t.Helper()
	must(t, client.Flush(t.Context()))
	var got []uint32
	for range want {
		pick, err := client.Next(t.Context())
		must(t, err)
		must(t, client.Done(t.Context(), pick, dss.Round{}))
		got = append(got, pick.Entry)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("picked %v, want %v", got, want)
	}
}

func TestPublishTrimRefuseRetract(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	client, ctx := attach(t, daemon.Socket, time.Minute), t.Context()
	publish(t, client, 1, 2, 3, 4)
	expectPicks(t, client, 4, 3, 2, 1)

	must(t, client.Publish(ctx, dss.Seed{Entry: 1, Input: []byte("1")}))
	must(t, client.Retract(ctx, 3))
	pick, err := client.Next(ctx) // without a Flush
	must(t, err)
	must(t, client.Refuse(ctx, pick))
	expectPicks(t, client, 4, 2, 1)
	must(t, client.Close())

	testenv.Eventually(t, "the client has left", func() bool { return daemon.Campaign().Clients == 0 })
	log, err := os.ReadFile(daemon.PickLog)
	must(t, err)
	want := `{"name":"seed1","score":4,"outcome":"refused",`
	if !strings.Contains(string(log), want) || daemon.Campaign().Seeds != 4 {
		t.Errorf("%d seeds; want 4, and %s in\n%s", daemon.Campaign().Seeds, want, log)
	}
	if _, err := client.Next(ctx); !errors.Is(err, dss.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestCatchesUpWithALateAndThenAmnesicDaemon(t *testing.T) {
	daemon := testenv.NewDaemon(t, "--state=none")
	client := attach(t, daemon.Socket, time.Minute)
	publish(t, client, 1, 2)
	if _, err := client.Next(t.Context()); !errors.Is(err, dss.ErrNoPick) || client.Stats().Problem == nil {
		t.Errorf("with no daemon: %v, %+v", err, client.Stats())
	}
	daemon.Start()
	expectPicks(t, client, 1, 2) // two seeds are equally far from each other, so the first wins
	if got := daemon.Campaign().Fallbacks; got != 1 {
		t.Errorf("%d fallbacks were reported", got)
	}

	daemon.Stop(syscall.SIGKILL)
	publish(t, client, 3)
	must(t, client.Retract(t.Context(), 2))
	daemon.Start()
	expectPicks(t, client, 1, 3, 1)
}

func TestStoppedDaemonIsWaitedForOnce(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	client := attach(t, daemon.Socket, time.Second)
	publish(t, client, 1, 2)
	must(t, client.Flush(t.Context()))
	daemon.Freeze()
	const rounds = 5000 // at a second each, the test would time out
	for i := range rounds {
		if _, err := client.Next(t.Context()); !errors.Is(err, dss.ErrNoPick) {
			t.Fatal(err)
		}
		long := dss.Seed{Entry: uint32(10 + i), Input: fmt.Appendf(nil, "%2000d", i)} // overfills the ring
		must(t, client.Publish(t.Context(), long))
	}
	daemon.Signal(syscall.SIGCONT)
	expectPicks(t, client, 2) // the late pick kept its turn
	if got := daemon.Campaign(); got.Seeds != rounds+2 || got.Fallbacks != rounds {
		t.Errorf("%+v", got)
	}
}

func TestLargestInputReachesAnotherFuzzer(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	finder, other := attach(t, daemon.Socket, time.Minute), attach(t, daemon.Socket, time.Minute)
	input := bytes.Repeat([]byte("0123456789abcdef"), shmproto.MaxInput/16)
	big := dss.Seed{Name: "big", Input: append(input, 0)}
	if err := finder.Publish(t.Context(), big); !errors.Is(err, shmproto.ErrLimit) {
		t.Errorf("one byte past the limit: %v", err)
	}
	must(t, finder.Publish(t.Context(), dss.Seed{Input: input, Trace: dss.Trace{(shmproto.MaxMapSize - 1) << 3}}))
	testenv.Eventually(t, "it is offered", other.Offered)
	var got [][]byte
	for other.Offered() {
		inputs, err := other.Fetch(t.Context())
		must(t, err)
		got = append(got, inputs...)
	}
	if len(got) != 1 || !bytes.Equal(got[0], input) || finder.Offered() {
		t.Errorf("fetched %d inputs; offered to its finder: %v", len(got), finder.Offered())
	}
}

func TestConcurrentWorkersNeverShareAPick(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	client, ctx := attach(t, daemon.Socket, time.Minute), t.Context()
	var open sync.Map
	var workers sync.WaitGroup
	for worker := range 8 {
		workers.Go(func() {
			for i := range 50 {
				err := errors.Join(client.Publish(ctx, seed(worker*50+i)), client.Flush(ctx))
				pick, nextErr := client.Next(ctx)
				if err != nil || nextErr != nil {
					t.Error(err, nextErr)
					return
				}
				if _, taken := open.LoadOrStore(pick.Entry, true); taken { // 400 seeds, 400 picks: one cycle
					t.Errorf("entry %d was picked twice", pick.Entry)
				}
				client.Offered()
				_ = client.Done(ctx, pick, dss.Round{})
			}
		})
	}
	workers.Wait()
}

func TestContextsAndOptions(t *testing.T) {
	client := attach(t, testenv.Socket(t), 0)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, nextErr := client.Next(ctx)
	for _, err := range []error{nextErr, client.Flush(ctx), client.Publish(ctx, seed(1))} {
		if !errors.Is(err, context.Canceled) {
			t.Errorf("a cancelled call returned %v", err)
		}
	}
	for want, options := range map[string]dss.Options{
		"build name":      {Build: "a b"},
		"/no/such/target": {Target: "/no/such/target"},
	} {
		options.Socket = testenv.Socket(t)
		if _, err := dss.Attach(options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

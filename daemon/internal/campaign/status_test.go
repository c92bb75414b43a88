package campaign_test

import (
	"bufio"
	"encoding/json"
	"log/slog"
	"math"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestTextFollowsEachFuzzer(t *testing.T) {
	campaigns, err := campaign.Open(campaign.Config{
		Policy: policy.Paper(), Bits: policy.Classes, MaxSeeds: math.MaxInt, MaxMemory: math.MaxInt64,
		Log: slog.New(slog.DiscardHandler),
	})
	testenv.Must(t, err)
	attach := func(name string, records ...*shmproto.Record) *campaign.Client {
		client, err := campaigns.Attach(campaign.Hello{Build: "b", Target: "/x/parser", Name: name, PID: 7,
			Offer: func() {}})
		testenv.Must(t, err)
		testenv.Must(t, client.Apply(records))
		testenv.Must(t, client.Settle())
		return client
	}
	expect := func(lines ...string) {
		t.Helper()
		now := time.Now()
		document := status.Document{Started: now.Add(-100 * time.Second),
			Process: status.Process{CPUSeconds: 0.5, MemoryBytes: 3 << 20}, Campaigns: campaigns.Status()}
		text := document.Text(now)
		for _, line := range lines {
			if !strings.Contains(strings.Join(strings.Fields(text), " "), line) {
				t.Errorf("no %q in:\n%s", line, text)
			}
		}
	}
	expect("0.50 s of CPU (0.5% of a core), 3.0 MiB of memory", "No fuzzer has attached yet")

	short := &shmproto.Record{Entry: 0, Name: "short", Input: []byte("s"), Trace: shmproto.Trace{1 << 3, 2 << 3}}
	long := &shmproto.Record{Entry: 1, Name: "long", Input: []byte("longest"), Trace: shmproto.Trace{2<<3 | 1, 3 << 3}}
	both, one := attach("both", short, long), attach("one", short)
	expect("starting, no pick", "picks 0, none has ended", "seeds 2, 2 never picked", "edges 3;",
		"both 7 starting 0 2 0", "one 7 starting 0 1 0")

	for number := range uint64(2) {
		_, err = both.Next(number+1, false)
		testenv.Must(t, err)
	}
	both.Done(1, campaign.Round{Outcome: shmproto.Fuzzed})
	expect("steering 1 of 2 fuzzers, 1 starting", "picks 2, 100.0% really fuzzed", "4 bytes for the mean pick",
		"one 7 starting")

	both.Done(2, campaign.Round{Outcome: shmproto.Refused})
	testenv.Must(t, one.Apply([]*shmproto.Record{long, {Entry: 0, Retracted: true}, {Entry: 2, Input: []byte("new")}}))
	testenv.Must(t, one.Settle())
	_, _ = one.Next(9, false)
	one.Done(9, campaign.Round{Outcome: shmproto.Abandoned})
	one.Report(12, false, "")
	expect("NOT STEERING 1 of 2 fuzzers", "33.3% really fuzzed; 12 fallbacks", "one 7 FAULT 0 2 1",
		"FAULT: one fell back to its own order round after round")

	both.Detach()
	one.Report(0, true, "its layout is unknown")
	one.Detach()
	expect("idle, no fuzzer", "FAULT: the fuzzer that left last only observes: its layout is unknown")
}

func TestWatchFollowsADaemonThroughARestart(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	watch := exec.CommandContext(t.Context(), testenv.Program(t, "dsssched"), "status", "--watch", "--json",
		"--socket", daemon.Socket)
	output, err := watch.StdoutPipe()
	testenv.Must(t, err)
	watch.Stderr = watch.Stdout
	testenv.Must(t, watch.Start())
	t.Cleanup(func() { _ = watch.Wait() })
	defer time.AfterFunc(2*time.Minute, func() { _ = watch.Process.Kill() }).Stop()

	lines := bufio.NewScanner(output)
	await := func(what string, wanted func(line []byte) bool) {
		for lines.Scan() {
			if wanted(lines.Bytes()) {
				return
			}
		}
		t.Fatalf("--watch ended before it showed %s", what)
	}
	fromTheDaemon := func(line []byte) bool {
		var document status.Document
		return json.Unmarshal(line, &document) == nil && document.PID == daemon.PID()
	}
	await("the daemon", fromTheDaemon)
	daemon.Stop(syscall.SIGTERM)
	await("its absence", func(line []byte) bool { return strings.Contains(string(line), status.ErrNoDaemon.Error()) })
	daemon.Start()
	await("the new daemon", fromTheDaemon)
}

package cluster

import (
	"context"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const (
	testBuild = "build.1"
	patience  = time.Minute
)

// machine is a node and its campaigns inside the test, with a client that stands in
// for a fuzzer and keeps all that it is offered.
type machine struct {
	t         *testing.T
	node      *Node
	campaigns *campaign.Registry
	logPath   string
	stop      func()

	hello    campaign.Hello
	client   *campaign.Client
	queue    []string
	offered  map[string]int
	requests uint64
}

func startMachine(t *testing.T, url string, adjust ...func(*Node)) *machine {
	t.Helper()
	return startMachineAs(t, url, campaign.Config{Policy: policy.Paper()}, campaign.Hello{Build: testBuild}, adjust...)
}

func startMachineAs(
	t *testing.T, url string, config campaign.Config, hello campaign.Hello, adjust ...func(*Node),
) *machine {
	t.Helper()
	m := &machine{t: t, logPath: writeFile(t, nil), hello: hello}
	m.hello.Offer = func() {}
	file := must(os.OpenFile(m.logPath, os.O_WRONLY, 0))
	log := slog.New(slog.NewTextHandler(file, nil))
	m.campaigns = must(campaign.Open(campaign.Config{
		Policy: config.Policy, State: config.State, Bits: policy.Classes,
		MaxSeeds: math.MaxInt, MaxMemory: math.MaxInt64, Share: true, Log: log,
	}))
	m.node = New(Access{Servers: must(ParseURLs(url))}, m.campaigns, log)
	m.node.timing.retry = 100 * time.Millisecond
	m.node.timing.tick = 20 * time.Millisecond
	m.node.timing.refresh = 200 * time.Millisecond
	// The request timeout stays well under patience: a busy server can leave a request
	// unanswered, and the retry must come before the test gives up.
	m.node.timing.farewell = patience
	for _, change := range adjust {
		change(m.node)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { m.node.Run(ctx) })
	m.stop = sync.OnceFunc(func() {
		m.detach()
		cancel()
		running.Wait()
		check(t, m.campaigns.Close())
		_ = file.Close()
	})
	t.Cleanup(func() {
		m.stop()
		if t.Failed() {
			t.Logf("%+v\n%s", m.status().Cluster, m.log())
		}
	})
	m.attach()
	return m
}

// attach starts a fuzzer with an empty queue.
func (m *machine) attach() {
	m.client = must(m.campaigns.Attach(m.hello))
	m.queue, m.offered = nil, map[string]int{}
}

func (m *machine) detach() {
	if m.client != nil {
		m.client.Detach()
		m.client = nil
	}
}

func (m *machine) find(inputs ...string) {
	m.t.Helper()
	var records []*shmproto.Record
	for _, input := range inputs {
		records = append(records, &shmproto.Record{
			Entry: uint32(len(m.queue)), Input: []byte(input),
			Trace: shmproto.Trace{crc32.ChecksumIEEE([]byte(input)) % 4096 << 3},
		})
		m.queue = append(m.queue, input)
	}
	check(m.t, m.client.Apply(records))
	check(m.t, m.client.Settle())
}

// await takes offers until the queue holds these inputs. It fails if it then holds any
// other, or if one was offered twice.
func (m *machine) await(inputs ...string) {
	m.t.Helper()
	testenv.Eventually(m.t, fmt.Sprint("the queue has ", len(inputs), " inputs"), func() bool {
		for _, input := range must(m.client.Fetch()) {
			m.offered[string(input)]++
			if m.offered[string(input)] > 1 {
				m.t.Fatalf("%.20q was offered twice", input)
			}
			m.find(string(input))
		}
		return len(m.queue) >= len(inputs)
	})
	got, want := slices.Sorted(slices.Values(m.queue)), slices.Sorted(slices.Values(inputs))
	if !slices.Equal(got, want) {
		m.t.Fatalf("the queue holds %.20q, want %.20q", got, want)
	}
}

// pick returns the input of a new lease, and the way to finish its round.
func (m *machine) pick() (input string, done func()) {
	m.requests++
	number := m.requests
	pick := must(m.client.Next(number, false))
	return m.queue[pick.Entry], func() { m.client.Done(number, campaign.Round{Outcome: shmproto.Fuzzed}) }
}

func (m *machine) status() *status.Document {
	document := &status.Document{Campaigns: m.campaigns.Status()}
	m.node.Report(document)
	return document
}

func (m *machine) exchange() status.ClusterCampaign { return m.status().Cluster.Campaigns[0] }

func (m *machine) until(what string, done func(status.ClusterCampaign) bool) {
	m.t.Helper()
	testenv.Eventually(m.t, what, func() bool { return done(m.exchange()) })
}

// settle waits until there is nothing to send, to read or to warn of.
func (m *machine) settle() {
	m.t.Helper()
	m.until("it has settled", func(c status.ClusterCampaign) bool {
		return c.Unsent+c.Lag == 0 && len(m.status().Warnings) == 0
	})
}

func (m *machine) awaitWarning(words string) {
	m.t.Helper()
	testenv.Eventually(m.t, "the status warns: "+words, func() bool {
		return slices.ContainsFunc(m.status().Warnings, func(w safetext.Text) bool {
			return strings.Contains(string(w), words)
		})
	})
}

func (m *machine) log() string { return string(must(os.ReadFile(m.logPath))) }

// numbered returns n distinct inputs.
func numbered(prefix string, n int) (inputs []string) {
	for i := range n {
		inputs = append(inputs, fmt.Sprint(prefix, i))
	}
	return inputs
}

package web

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/internal/policy"
	"github.com/dsssched/dsssched/daemon/internal/safetext"
	"github.com/dsssched/dsssched/daemon/internal/status"
	"github.com/dsssched/dsssched/shmproto"
)

var silent = slog.New(slog.DiscardHandler)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// site is a server on loopback, over real campaigns.
type site struct {
	*Server
	t         testing.TB
	campaigns *campaign.Registry
	cluster   atomic.Pointer[status.Cluster]
	stop      func()
}

func startSite(t testing.TB, changes ...func(*campaign.Config)) *site {
	t.Helper()
	config := campaign.Config{Policy: policy.Paper(), Bits: policy.Classes, MaxSeeds: math.MaxInt, MaxMemory: math.MaxInt64, Log: silent}
	for _, change := range changes {
		change(&config)
	}
	s, started := &site{t: t}, time.Now()
	var err error
	s.campaigns, err = campaign.Open(config)
	must(t, err)
	s.Server, err = Listen(Config{Address: "0", State: config.State, Campaigns: s.campaigns, Log: silent, Status: func() *status.Document {
		return &status.Document{
			Policy: config.Policy.String(), Started: started, Warnings: []safetext.Text{},
			Campaigns: s.campaigns.Status(), Cluster: s.cluster.Load(),
		}
	}})
	must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(ctx) })
	s.stop = sync.OnceFunc(func() {
		cancel()
		serving.Wait()
		must(t, s.campaigns.Close())
	})
	t.Cleanup(s.stop)
	return s
}

// request takes headers as names and values in turn.
func (s *site) request(method, path string, headers ...string) (code int, body string) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.URL()+path, nil)
	must(s.t, err)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(text)
}

func (s *site) expect(path string, wantCode int, wanted ...string) string {
	s.t.Helper()
	code, body := s.request(http.MethodGet, path)
	if code != wantCode {
		s.t.Fatalf("%s: %d, want %d: %.200s", path, code, wantCode, body)
	}
	for _, text := range wanted {
		if !strings.Contains(body, text) {
			s.t.Errorf("%s lacks %q:\n%s", path, text, body)
		}
	}
	return body
}

func (s *site) seed(query string) (seed seedDetail) {
	s.t.Helper()
	must(s.t, json.Unmarshal([]byte(s.expect("page/seed?campaign=b&"+query, http.StatusOK)), &seed))
	return seed
}

type fuzzer struct {
	*campaign.Client
	t      testing.TB
	leases uint64
	leave  func()
}

func (s *site) attach(build, name string, records ...*shmproto.Record) *fuzzer {
	s.t.Helper()
	client, err := s.campaigns.Attach(campaign.Hello{Build: build, Target: "/targets/parser", Name: name, Offer: func() {}})
	must(s.t, err)
	f := &fuzzer{Client: client, t: s.t, leave: sync.OnceFunc(client.Detach)}
	s.t.Cleanup(f.leave)
	must(s.t, client.Apply(records))
	must(s.t, client.Settle())
	return f
}

// take leaves a pick open.
func (f *fuzzer) take() {
	f.t.Helper()
	f.leases++
	if pick, err := f.Next(f.leases, false); pick == nil {
		f.t.Fatalf("no pick: %v", err)
	}
}

func (f *fuzzer) fuzz() {
	f.t.Helper()
	f.take()
	f.Done(f.leases, campaign.Round{Outcome: shmproto.Fuzzed, Execs: 1500, Time: 2 * time.Second, Finds: 3})
}

func record(entry int, name, input string, edges ...uint32) *shmproto.Record {
	r := &shmproto.Record{Entry: uint32(entry), Name: name, Input: []byte(input)}
	for _, edge := range edges {
		r.Trace = append(r.Trace, edge<<3)
	}
	return r
}

// figure1 is the paper's example. Its mean distances are 2, 2.75, 2.5, 2 and 4.75,
// so avg/norm orders it s3, s4, s5, s2, s1.
func figure1() []*shmproto.Record {
	return []*shmproto.Record{
		record(0, "s1", "1111"), record(1, "s2", "222", 1), record(2, "s3", "3", 2, 3),
		record(3, "s4", "4"), record(4, "s5", "5555", 2, 3, 4, 5, 6),
	}
}

// grow returns a corpus that descends, as a queue does, from a few unlike seeds by
// small changes to a trace of the given size.
func grow(n, traceSize int) (records []*shmproto.Record) {
	const roots = 6
	rng := rand.New(rand.NewPCG(5, 6))
	for i := range n {
		var edges []uint32
		if i >= roots {
			for _, word := range records[rng.IntN(i)].Trace {
				if rng.IntN(30) > 0 {
					edges = append(edges, word>>3)
				}
			}
		}
		for len(edges) < traceSize {
			edges = append(edges, uint32(rng.IntN(16*traceSize)))
		}
		slices.Sort(edges)
		records = append(records, record(i, fmt.Sprintf("id:%06d", i), fmt.Sprintf("%*d", 6+rng.IntN(40), i), slices.Compact(edges)...))
	}
	return records
}

func exampleCluster() *status.Cluster {
	return &status.Cluster{Server: "nats://hub:4222", Connected: true, Campaigns: []status.ClusterCampaign{{
		Build: "b", Published: 11, Imported: 22, Lag: 33, Unsent: 44,
		Peers: []status.Peer{{Name: "<b>rack-2</b>", Fuzzers: 8, Seeds: 1234, LastSeen: time.Now()}},
	}}}
}

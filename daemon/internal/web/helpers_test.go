package web

import (
	"context"
	"crypto/sha256"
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
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

var silent = slog.New(slog.DiscardHandler)

// site is a server on loopback, over real campaigns.
type site struct {
	*Server
	t         testing.TB
	campaigns *campaign.Registry
	amendment atomic.Pointer[func(*status.Document)]
	stop      func()
	output    string // that the fuzzers name
}

func startSite(t testing.TB, changes ...func(*campaign.Config)) *site {
	t.Helper()
	config := campaign.Config{Policy: policy.Paper(), Bits: policy.Classes, MaxSeeds: math.MaxInt,
		MaxMemory: math.MaxInt64, Log: silent}
	for _, change := range changes {
		change(&config)
	}
	s, started := &site{t: t}, time.Now()
	var err error
	s.campaigns, err = campaign.Open(config)
	testenv.Must(t, err)
	s.Server, err = Listen(Config{Address: "0", State: config.State, Campaigns: s.campaigns, Log: silent,
		Status: func() *status.Document {
			document := &status.Document{
				Policy: config.Policy.String(), Started: started, Warnings: []safetext.Text{},
			}
			document.Campaigns, document.Groups = s.campaigns.Describe()
			if amend := s.amendment.Load(); amend != nil {
				(*amend)(document)
			}
			return document
		}})
	testenv.Must(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(ctx) })
	s.stop = sync.OnceFunc(func() {
		cancel()
		serving.Wait()
		testenv.Must(t, s.campaigns.Close())
	})
	t.Cleanup(s.stop)
	return s
}

// amend adds to each status what the daemon's other parts would.
func (s *site) amend(change func(*status.Document)) { s.amendment.Store(&change) }

// request takes headers as names and values in turn.
func (s *site) request(method, path string, headers ...string) (code int, body string) {
	s.t.Helper()
	request, err := http.NewRequest(method, s.URL()+path, nil)
	testenv.Must(s.t, err)
	for header := range slices.Chunk(headers, 2) {
		request.Header.Set(header[0], header[1])
	}
	request.Host = request.Header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	testenv.Must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	testenv.Must(s.t, err)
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
	testenv.Must(s.t, json.Unmarshal([]byte(s.expect("page/seed?campaign=b&"+query, http.StatusOK)), &seed))
	return seed
}

type fuzzer struct {
	*campaign.Client
	t      testing.TB
	site   *site
	build  string
	leases uint64
	leave  func()
}

func (s *site) attach(build, name string, records ...*shmproto.Record) *fuzzer {
	s.t.Helper()
	client, err := s.campaigns.Attach(campaign.Hello{Build: build, Target: "/targets/parser", Name: name,
		Output: s.output, Offer: func() {}})
	testenv.Must(s.t, err)
	f := &fuzzer{Client: client, t: s.t, site: s, build: build, leave: sync.OnceFunc(client.Detach)}
	s.t.Cleanup(f.leave)
	f.publish(records...)
	return f
}

// publish returns when the seeds' distances are known.
func (f *fuzzer) publish(records ...*shmproto.Record) {
	f.t.Helper()
	testenv.Must(f.t, f.Apply(records))
	testenv.Must(f.t, f.Settle())
	f.site.awaitDistances(f.build)
}

func (s *site) awaitDistances(build string) {
	s.t.Helper()
	testenv.Eventually(s.t, "the distances are known", func() bool {
		view, err := s.campaigns.View(build)
		if err != nil {
			return false
		}
		defer view.Close()
		return view.Len() == choose(s.campaigns.Status(), build).Seeds
	})
}

func (f *fuzzer) observe(reason string) { f.Report(0, true, reason) }

// take leaves a pick open.
func (f *fuzzer) take() {
	f.t.Helper()
	f.leases++
	if pick, err := f.Next(f.leases, false); pick == nil {
		f.t.Fatalf("no pick: %v", err)
	}
}

func (f *fuzzer) fuzz(crashes uint64) {
	f.t.Helper()
	f.take()
	f.Done(f.leases, campaign.Round{Outcome: shmproto.Fuzzed, Execs: 1500, Time: 2 * time.Second, Finds: 3,
		Crashes: crashes})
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
		records = append(records, record(i, fmt.Sprintf("id:%06d", i), fmt.Sprintf("%*d", 6+rng.IntN(40), i),
			slices.Compact(edges)...))
	}
	return records
}

func digestOfInput(input string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(input))) }

// withEverything puts all builds in a group with bugs, makes each a rebuild of the one
// before, and adds the fuzzers' reports and another machine.
func withEverything(d *status.Document) {
	activity := status.Activity{
		FuzzingSeconds: 200, SteeredSeconds: 190, SteeredShare: 0.95, Execs: 2_500_000, ExecsPerSecond: 12_300,
		Imports: 40, Crashes: 7, Hangs: 2,
		LastEdge: time.Now().Add(-3 * time.Hour), LastCrash: time.Now().Add(-5 * time.Hour),
		LastHang: time.Unix(1_700_000_000, 0),
	}
	group := status.Group{Name: "/srv/<u>out</u>", Inputs: 99, Bugs: &status.Bugs{Count: 3, New: 1}}
	for i := range d.Campaigns {
		c := &d.Campaigns[i]
		c.Activity = activity
		for k := range c.Fuzzers {
			c.Fuzzers[k].Activity = activity
		}
		if i > 0 {
			c.Follows, c.Inherited = d.Campaigns[i-1].Build, 4
		}
		group.Builds = append(group.Builds, c.Build)
		group.Add(activity)
	}
	d.Groups = []status.Group{group}
	d.Cluster = &status.Cluster{Server: "nats://hub:4222", Connected: true, Campaigns: []status.ClusterCampaign{{
		Build: "b", Published: 11, Imported: 22, Lag: 33, Unsent: 44,
		Peers: []status.Peer{{Name: "<b>rack-2</b>", Fuzzers: 8, Seeds: 1234, LastSeen: time.Now()}},
	}}}
}

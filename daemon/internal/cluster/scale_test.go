package cluster

import (
	"encoding/binary"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// simulated is a real daemon, with a client in place of its fuzzer.
type simulated struct {
	*testenv.Daemon
	client *dss.Client
}

func startSimulated(t testing.TB, server *natsServer, n int) (all []simulated) {
	for range n {
		daemon := testenv.StartDaemon(t, "--nats", server.where())
		client := must(dss.Attach(dss.Options{Socket: daemon.Socket, Build: testBuild, Patience: patience}))
		t.Cleanup(func() { _ = client.Close() })
		all = append(all, simulated{daemon, client})
	}
	return all
}

// simulatedSeed has 512 bytes, and 200 of 8,000 edges.
func simulatedSeed(number int) dss.Seed {
	seed := dss.Seed{Entry: uint32(number), Input: make([]byte, 512)}
	binary.LittleEndian.PutUint32(seed.Input, seed.Entry)
	random := rand.NewPCG(uint64(number), 1)
	for i := range uint32(200) {
		seed.Trace = append(seed.Trace, (40*i+uint32(random.Uint64()%40))<<3)
	}
	return seed
}

func statuses(t testing.TB, all []simulated) (documents []*status.Document) {
	for _, s := range all {
		testenv.Eventually(t, "the daemon answers", func() bool {
			document, _, err := status.Query(t.Context(), s.Socket)
			if err == nil {
				documents = append(documents, document)
			}
			return err == nil
		})
	}
	return documents
}

func byteRange(documents []*status.Document, measure func(*status.Document) uint64) string {
	var values []uint64
	for _, document := range documents {
		values = append(values, measure(document))
	}
	slices.Sort(values)
	return fmt.Sprintf("%s (%s to %s)",
		humanize.Bytes(values[len(values)/2]), humanize.Bytes(values[0]), humanize.Bytes(values[len(values)-1]))
}

// cost describes what the server has used so far.
func (s *natsServer) cost() string {
	var disk, nanoseconds uint64
	_ = filepath.Walk(s.store, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			disk += uint64(info.Size())
		}
		return nil
	})
	process := fmt.Sprint("/proc/", s.cmd.Process.Pid)
	for _, thread := range must(filepath.Glob(process + "/task/*/schedstat")) {
		var used uint64
		text, _ := os.ReadFile(thread)
		_, _ = fmt.Sscan(string(text), &used)
		nanoseconds += used
	}
	peak := regexp.MustCompile(`VmHWM:\s*(.*)`).FindSubmatch(must(os.ReadFile(process + "/status")))[1]
	return fmt.Sprintf("%.1f s of CPU, at most %s of memory, %s on disk",
		time.Duration(nanoseconds).Seconds(), peak, humanize.Bytes(disk))
}

// Only the first client keeps what it imports: scoring every input on every daemon
// would measure the matrix, many times over on one machine's cores.
func TestManyDaemonsGetEveryInput(t *testing.T) {
	if testenv.Scale(true, false) {
		t.Parallel()
	}
	daemons, each := testenv.Scale(5, 50), testenv.Scale(100, 1000)
	server := startServer(t)
	all, began := startSimulated(t, server, daemons), time.Now()
	var clients sync.WaitGroup
	for i, s := range all {
		clients.Go(func() {
			held := make([]bool, daemons*each)
			for number := i * each; number < (i+1)*each; number++ {
				held[number] = true
				_ = s.client.Publish(t.Context(), simulatedSeed(number))
			}
			for missing, last := len(held)-each, time.Now(); missing > 0; time.Sleep(100 * time.Millisecond) {
				for s.client.Offered() {
					for _, input := range must(s.client.Fetch(t.Context())) {
						number := int(binary.LittleEndian.Uint32(input))
						if held[number] {
							t.Errorf("daemon %d offered input %d again", i, number)
						}
						if held[number], missing, last = true, missing-1, time.Now(); i == 0 {
							_ = s.client.Publish(t.Context(), simulatedSeed(number))
						}
					}
				}
				if time.Since(last) > patience {
					t.Errorf("daemon %d lacks %d inputs", i, missing)
					return
				}
			}
			_ = s.client.Flush(t.Context())
		})
	}
	clients.Wait()
	t.Logf("%d daemons have %d inputs after %.1f s; the server: %s",
		daemons, daemons*each, time.Since(began).Seconds(), server.cost())
	documents := statuses(t, all)
	memory := func(d *status.Document) uint64 { return uint64(d.MemoryBytes) }
	t.Log("sent:", byteRange(documents, func(d *status.Document) uint64 { return d.Cluster.SentBytes }))
	t.Log("received:", byteRange(documents, func(d *status.Document) uint64 { return d.Cluster.ReceivedBytes }))
	t.Logf("keeping only their own finds: %s of memory; the last used %.2f s of CPU",
		byteRange(documents[1:], memory), documents[daemons-1].CPUSeconds)
	t.Logf("keeping all: %s of memory, of which %s is the matrix",
		humanize.Bytes(memory(documents[0])), humanize.Bytes(uint64(documents[0].Campaigns[0].MatrixBytes)))
	if stored := storedInputs(t, server.operator()); stored != daemons*each {
		t.Errorf("the stream has %d inputs", stored)
	}
}

func BenchmarkManyDaemonsPicking(b *testing.B) {
	const daemons, seeds, length = 50, 2000, 15 * time.Second
	server := startServer(b)
	all := startSimulated(b, server, daemons)
	for _, s := range all {
		for number := range seeds {
			check(b, s.client.Publish(b.Context(), simulatedSeed(number)))
		}
		check(b, s.client.Flush(b.Context()))
	}
	before, cost := statuses(b, all), server.cost()
	var clients sync.WaitGroup
	var pickLogs []string
	for _, s := range all {
		pickLogs = append(pickLogs, s.PickLog)
		clients.Go(func() {
			end := time.Now().Add(length)
			for time.Sleep(rand.N(time.Second)); time.Now().Before(end); {
				pick, err := s.client.Next(b.Context())
				if err != nil {
					b.Error(err)
					return
				}
				time.Sleep(time.Second/4 + rand.N(time.Second/2))
				_ = s.client.Done(b.Context(), pick, dss.Round{})
			}
		})
	}
	clients.Wait()
	after := statuses(b, all)
	for i, document := range after {
		document.Cluster.SentBytes -= before[i].Cluster.SentBytes
		document.Cluster.ReceivedBytes -= before[i].Cluster.ReceivedBytes
	}
	b.Log(overlap(pickLogs))
	seconds := uint64(length / time.Second)
	sent := func(d *status.Document) uint64 { return d.Cluster.SentBytes / seconds }
	received := func(d *status.Document) uint64 { return d.Cluster.ReceivedBytes / seconds }
	b.Log("sent a second:", byteRange(after, sent))
	b.Log("received a second:", byteRange(after, received))
	b.Logf("the server, before: %s; after: %s", cost, server.cost())
}

package cluster

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

var testNames = namesOf(testBuild, "")

func nameOf(input string) string { return hexDigest(sha256.Sum256([]byte(input))).String() }

func storedInputs(t *testing.T, js jetstream.JetStream) int {
	return int(must(js.Stream(t.Context(), testNames.inputs)).CachedInfo().State.Msgs)
}

func TestEachInputIsStoredAndImportedOnce(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	common := numbered("everybody's ", 20)
	all := slices.Clone(common)
	var machines []*machine
	for _, name := range []string{"a", "b", "c"} {
		m, finds := startMachine(t, server.where()), numbered(name, 300)
		m.find(slices.Concat(common, finds)...)
		machines, all = append(machines, m), append(all, finds...)
	}
	published := 0
	for _, m := range machines {
		m.await(all...)
		m.settle()
		published += int(m.exchange().Published)
	}
	if stored := storedInputs(t, server.operator()); stored != len(all) || published != len(all) {
		t.Errorf("%d stored and %d published, want %d", stored, published, len(all))
	}

	for _, m := range machines {
		m.stop()
	}
	late := startMachine(t, server.where())
	late.await(all...)
	late.until("every import is counted", func(c status.ClusterCampaign) bool { return c.Imported == uint64(len(all)) })
	late.settle()
	if late.exchange().Published != 0 {
		t.Errorf("the late machine sent inputs back: %+v", late.exchange())
	}
}

func TestInputsOfEverySizeArrive(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	var inputs []string
	for _, size := range []int{0, 1, maxInline, maxInline + 1, 1 << 20, shmproto.MaxInput} {
		inputs = append(inputs, strings.Repeat("0123456", size/7+1)[:size])
	}
	a, b, c := startMachine(t, server.where()), startMachine(t, server.where()), startMachine(t, server.where())
	a.find(inputs...)
	b.await(inputs...)
	c.await(inputs...)
}

func TestATrimmedImportIsNotSentBack(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	a, b := startMachine(t, server.where()), startMachine(t, server.where())
	a.find("long input")
	b.until("it has come", func(c status.ClusterCampaign) bool { return c.Imported == 1 })
	check(t, b.client.Apply([]*shmproto.Record{
		{Entry: 7, Input: []byte("long"), Origin: sha256.Sum256([]byte("long input"))},
	}))
	b.find("other")
	a.await("long input", "other")
}

func TestBuildsStayApart(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	a, b := startMachine(t, server.where()), startMachine(t, server.where())
	other := must(a.campaigns.Attach(campaign.Hello{Build: strings.ToUpper(testBuild), Offer: func() {}}))
	defer other.Detach()
	check(t, other.Apply([]*shmproto.Record{{Input: []byte("theirs")}}))
	testenv.Eventually(t, "it is published", func() bool { return a.status().Cluster.Campaigns[1].Published == 1 })
	a.find("ours")
	b.await("ours")
}

func TestLastFindsGoOutAndALaterFuzzerGetsEverything(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	a, b := startMachine(t, server.where()), startMachine(t, server.where())
	a.until("they have met", func(c status.ClusterCampaign) bool { return len(c.Peers) == 1 })
	finds := numbered("last", 600)
	a.find(finds...)
	a.detach()
	b.await(finds...)
	b.until("the other has said goodbye", func(c status.ClusterCampaign) bool { return len(c.Peers) == 0 })
	b.find("meanwhile")
	a.attach()
	a.await(append(finds, "meanwhile")...)
}

func TestCorruptMessagesAreSkippedAndMended(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	a, b, js := startMachine(t, server.where()), startMachine(t, server.where()), server.operator()
	a.find("first")
	b.await("first")

	altered, absent := strings.Repeat("a", 1<<20), strings.Repeat("b", 1<<20)
	store := must(js.ObjectStore(t.Context(), testNames.objectBucket))
	must(store.PutString(t.Context(), nameOf(altered), altered[1:]+"!"))
	object := nats.Header{objectHeader: {"1"}}
	corrupt := []*nats.Msg{
		{Subject: testNames.inputPrefix + nameOf("genuine"), Data: []byte("altered")},
		{Subject: testNames.inputPrefix + "no-digest", Data: []byte("x")},
		{Subject: testNames.inputPrefix + strings.ToUpper(nameOf("x")), Data: []byte("x")},
		{Subject: testNames.inputPrefix + nameOf(altered), Header: object},
		{Subject: testNames.inputPrefix + nameOf(absent), Header: object},
		{Subject: testNames.turnSubject, Data: []byte(`{"turns":{"` + nameOf("first") + `":4294967295}}`)},
		{Subject: "$KV." + testNames.peersBucket + ".stranger", Data: []byte("not JSON")},
	}
	for _, message := range corrupt {
		must(js.PublishMsg(t.Context(), message))
	}
	b.until("all are skipped", func(c status.ClusterCampaign) bool { return c.Skipped == uint64(len(corrupt)) })
	if !strings.Contains(b.log(), "skipped a corrupt") || b.status().Campaigns[0].Cycle != 1 {
		t.Errorf("cycle %d; log:\n%s", b.status().Campaigns[0].Cycle, b.log())
	}
	a.find("genuine", altered, absent)
	b.await("first", "genuine", altered, absent)
}

func TestEveryInputOutlastsTheServer(t *testing.T) {
	t.Parallel()
	restarted := func(change func(*natsServer)) func(*natsServer, func()) {
		return func(s *natsServer, meanwhile func()) {
			s.kill()
			meanwhile()
			change(s)
			s.start()
		}
	}
	deleted := func(stream string) func(*natsServer, func()) {
		return func(s *natsServer, meanwhile func()) {
			check(s.t, s.operator().DeleteStream(s.t.Context(), stream))
			meanwhile()
		}
	}
	for name, mishap := range map[string]func(s *natsServer, meanwhile func()){
		"killed":    restarted(func(*natsServer) {}),
		"disk lost": restarted(func(s *natsServer) { check(s.t, os.RemoveAll(s.store)) }),
		"restored from a backup": restarted(func(s *natsServer) {
			check(s.t, os.RemoveAll(s.store))
			check(s.t, os.Rename(s.store+".backup", s.store))
		}),
		"inputs deleted":  deleted(testNames.inputs),
		"objects deleted": deleted("OBJ_" + testNames.objectBucket),
		"peers deleted":   deleted("KV_" + testNames.peersBucket),
		"inputs purged": func(s *natsServer, meanwhile func()) {
			check(s.t, must(s.operator().Stream(s.t.Context(), testNames.inputs)).Purge(s.t.Context()))
			meanwhile()
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := startServer(t)
			// A request to a stream that is being deleted may never be answered.
			impatient := func(n *Node) { n.timing.request = 3 * time.Second }
			a := startMachine(t, server.cable().url(), impatient)
			b := startMachine(t, server.cable().url(), impatient)
			gone := startMachine(t, server.where())
			gone.find("early")
			a.await("early")
			b.await("early")
			check(t, os.CopyFS(server.store+".backup", os.DirFS(server.store)))
			all := append(numbered("before", 20), strings.Repeat("large", 1<<16))
			gone.find(all...)
			gone.stop()
			all = append(all, "early")
			a.await(all...)
			b.await(all...)

			fromA, fromB := numbered("a", 30), numbered("b", 30)
			mishap(server, func() {
				a.find(fromA...)
				b.find(fromB...)
			})
			all = slices.Concat(all, fromA, fromB)
			for _, m := range []*machine{a, b, startMachine(t, server.where(), impatient)} {
				m.await(all...)
				m.until("it knows its peers", func(c status.ClusterCampaign) bool { return len(c.Peers) >= 1 })
			}
		})
	}
}

func TestAServerThatHasLostItsFilesIsNamed(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	all := numbered("input", 20)
	a := startMachine(t, server.cable().url())
	a.find(all...)
	a.settle()
	a.stop()
	server.kill()
	server.start() // it has counted the messages, and holds none in memory
	check(t, os.RemoveAll(filepath.Join(server.store, "jetstream", "$G", "streams", testNames.inputs, "msgs", "1.blk")))

	late := startMachine(t, server.cable().url(), func(n *Node) { n.timing.request = 2 * time.Second })
	late.awaitWarning("lists 20 more inputs but does not deliver them; restart nats-server")
	server.kill()
	server.start()
	startMachine(t, server.where()).find(all...)
	late.await(all...)
	late.settle()
}

func TestACutOffMachineCatchesUp(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	cable := server.cable()
	a := startMachine(t, server.where(), func(n *Node) { n.timing.expiry = time.Second })
	b := startMachine(t, cable.url(), func(n *Node) { n.timing.ping = 200 * time.Millisecond })
	b.find("before")
	a.await("before")
	b.pick()
	a.until("the claim is known", claimCount(1))

	plug := cable.pull(t)
	a.find("a")
	b.find("b")
	b.awaitWarning("fuzzing goes on locally")
	if input, _ := b.pick(); input != "b" || b.status().Cluster.Connected || b.exchange().Unsent != 1 {
		t.Errorf("picked %q with %+v", input, b.status().Cluster)
	}
	a.until("the claim has expired", func(c status.ClusterCampaign) bool { return c.Claims+len(c.Peers) == 0 })
	plug()
	a.await("before", "a", "b")
	b.await("before", "a", "b")
	a.until("the claims are back", claimCount(2))
	b.settle()
	if b.status().Cluster.Reconnects == 0 {
		t.Error("no reconnection was counted")
	}
}

func TestAFullStreamIsStillReadAndLosesNothing(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	a, js := startMachine(t, server.where()), server.operator()
	a.find("fits")
	a.settle()
	limit := func(messages int64) {
		config := must(js.Stream(t.Context(), testNames.inputs)).CachedInfo().Config
		config.MaxMsgs = messages
		must(js.UpdateStream(t.Context(), config))
	}
	limit(1)
	a.find("waits")
	a.awaitWarning("cannot publish its finds")
	b := startMachine(t, server.where())
	b.await("fits")
	limit(-1)
	b.await("fits", "waits")
	a.settle()
}

func TestImportsWaitOnTheServerForAStoppedFuzzer(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	a := startMachine(t, server.where())
	b := startMachine(t, server.where(), func(n *Node) { n.timing.expiry = 100 * time.Millisecond })
	inputs := numbered(strings.Repeat("x", maxInline-8), 560) // 70 MiB
	a.find(inputs...)
	b.awaitWarning("has stopped importing")
	if c := b.exchange(); c.Imported != 512 {
		t.Errorf("%+v; want 64 MiB of imports", c)
	}
	b.await(inputs...)
	b.settle()
}

func TestAnUnfitStreamIsLeftAlone(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	js := server.operator()
	for warning, config := range map[string]jetstream.StreamConfig{
		"run the same release": {Description: "dsssched format 2, build " + testBuild},
		"give it no max_age":   {Description: testNames.inputsLabel, MaxAge: time.Hour},
	} {
		config.Name, config.Subjects = testNames.inputs, []string{testNames.inputPrefix + "*"}
		must(js.CreateStream(t.Context(), config))
		a := startMachine(t, server.where())
		a.find("find")
		a.awaitWarning(warning)
		if storedInputs(t, js) != 0 {
			t.Error("it wrote to the stream")
		}
		a.stop()
		check(t, js.DeleteStream(t.Context(), testNames.inputs))
	}
}

package cluster

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/dsssched/dsssched/daemon/internal/campaign"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// promise returns the score of the machine's only seed, and leaves its history alone.
func (m *machine) promise() float64 {
	pick := must(m.client.Next(math.MaxUint32, false))
	m.client.Done(math.MaxUint32, campaign.Round{Outcome: shmproto.Abandoned})
	return pick.Score
}

func TestMachinesAgreeOnASeedsPromise(t *testing.T) {
	t.Parallel()
	server, state := startServer(t), t.TempDir()
	start := func(state string) *machine {
		m := startMachineAs(t, server.where(),
			campaign.Config{Policy: policy.Auto(), State: state}, campaign.Hello{Build: testBuild})
		m.find("seed")
		m.settle()
		return m
	}
	a, b := start(state), start("")
	untried := a.promise()
	for m, round := range map[*machine]campaign.Round{
		a: {Outcome: shmproto.Fuzzed, Time: 8 * time.Second, Execs: 90_000, Finds: 30},
		b: {Outcome: shmproto.Fuzzed, Time: 50 * time.Millisecond, Execs: 7},
	} {
		must(m.client.Next(1, false))
		m.client.Done(1, round)
	}
	testenv.Eventually(t, "the two agree", func() bool { return a.promise() == b.promise() })
	want := a.promise()
	if want > untried/10 {
		t.Errorf("after 8 s the promise is %v, from %v", want, untried)
	}
	a.stop()
	b.stop()
	// The first has its own work in its state, and again in the stream of turns.
	for _, m := range []*machine{start(state), start("")} {
		testenv.Eventually(t, "a later daemon agrees", func() bool { return m.promise() == want })
	}
}

func TestAGroupsBuildsShareInputsAcrossMachines(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	start := func(build, group string) *machine {
		return startMachineAs(t, server.where(),
			campaign.Config{Policy: policy.Auto()}, campaign.Hello{Build: build, Group: group})
	}
	plain, asan, stranger := start("plain", "my parser"), start("asan", "my parser"), start("laf", "another")
	stranger.find("theirs")
	stranger.settle()
	plain.find("one")
	asan.await("one")
	asan.find("two")
	plain.await("one", "two")
}

func TestStreamsFitTheServersLimits(t *testing.T) {
	t.Parallel()
	for name, limits := range map[string]string{
		"an account that requires limits": "accounts {A {jetstream {max_file: 200MB, max_bytes_required: true}, " +
			"users [{user: a}]}}, no_auth_user: a",
		"a store of 8 MB": "jetstream {store_dir: %q, max_file_store: 8MB}",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			store := strconv.Quote(filepath.Join(t.TempDir(), "store"))
			server := startServer(t, strings.ReplaceAll(limits, "%q", store))
			a, b := startMachine(t, server.where()), startMachine(t, server.where())
			inputs := []string{"short", strings.Repeat("long", maxInline)}
			a.find(inputs...)
			b.await(inputs...)
			a.settle()
		})
	}
}

func TestAStoreThatIsTooSmallIsExplained(t *testing.T) {
	t.Parallel()
	server := startServer(t, fmt.Sprintf("jetstream {store_dir: %q, max_file_store: 100KB}", t.TempDir()))
	startMachine(t, server.where()).awaitWarning("raise max_file_store")
}

// refusedPublication is a server's answer that is ready.
type refusedPublication struct {
	jetstream.PubAckFuture
	refusal chan error
}

func (p refusedPublication) Ok() <-chan *jetstream.PubAck { return nil }
func (p refusedPublication) Err() <-chan error            { return p.refusal }

func TestADuplicateIsNoFailure(t *testing.T) {
	for code, failure := range map[jetstream.ErrorCode]bool{10071: false, 10164: false, 10077: true} {
		answer := refusedPublication{refusal: make(chan error, 1)}
		answer.refusal <- &jetstream.APIError{Code: 400, ErrorCode: code}
		if err := new(session).confirm(context.Background(), answer); (err != nil) != failure {
			t.Errorf("code %d: %v", code, err)
		}
	}
}

package campaign

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func stored(t *testing.T) Config {
	config := configFor(t, "avg/norm")
	config.State = t.TempDir()
	r := mustOpen(t, config)
	f := attachFuzzer(t, r, figure1()...)
	f.expect("s3 s4 s5 s2 s1 s3 s4")
	f.publish(trimmed(figure1()[1], "2"))
	f.take() // s2, cut short
	f.Detach()
	if err := r.Close(); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestRestartGoesOnWithTheSameCycle(t *testing.T) {
	r := mustOpen(t, stored(t))
	defer r.Close()
	if got := r.Status()[0]; got.Seeds != 5 || got.Picks != 8 || got.Cycle != 2 || got.Edges != 6 ||
		got.MatrixBytes != 0 {
		t.Errorf("before loading: %+v", got)
	}
	// As -i - leaves a queue: renumbered backwards, and trimmed.
	f := attachFuzzer(t, r,
		resumed(seedRecord(0, "s5", "5555", 2, 3, 4, 5, 6)), resumed(seedRecord(1, "s4", "4")),
		resumed(seedRecord(2, "s3", "3", 2, 3)),
		resumed(seedRecord(3, "s2", "2", 1)), resumed(seedRecord(4, "s1", "11")))
	if pick := f.take(); pick.Name != "s2" || pick.Entry != 3 || pick.Score != 2.75 || pick.Cycle != 2 {
		t.Errorf("first pick %+v", pick)
	}
	f.end(shmproto.Fuzzed)
	f.expect("s5 s1 s2 s3")
	if got := r.Status()[0]; got.Seeds != 5 || got.NeverPicked != 0 || got.Edges != 6 {
		t.Errorf("after resuming: %+v", got)
	}
}

func TestIdleCampaignIsUnloadedAndComesBack(t *testing.T) {
	r := mustOpen(t, stored(t))
	defer r.Close()
	f := attachFuzzer(t, r, figure1()...)
	f.expect("s2")
	for _, attached := range []bool{true, false} {
		if !attached {
			f.Detach()
		}
		testenv.Must(t, r.writer.Save())
		r.evict(time.Now().Add(time.Hour))
		if used := r.budget.Limit() - r.budget.Room(); (used > 0) != attached {
			t.Errorf("attached %v: %d bytes held", attached, used)
		}
	}
	attachFuzzer(t, r, figure1()...).expect("s5 s1 s2")
}

func TestFreshWaitsForAClient(t *testing.T) {
	config := stored(t)
	config.Fresh = true
	if err := mustOpen(t, config).Close(); err != nil {
		t.Fatal(err)
	}
	r := mustOpen(t, config)
	defer r.Close()
	if got := r.Status(); len(got) != 1 || got[0].Seeds != 5 {
		t.Fatalf("with no client: %+v", got)
	}
	attachFuzzer(t, r, figure1()[0]).Detach()
	if got := attachFuzzer(t, r).status(); got.Seeds != 1 || got.Picks != 0 {
		t.Errorf("after two clients: %+v", got)
	}
}

func TestDropLasts(t *testing.T) {
	config := stored(t)
	r := mustOpen(t, config)
	f := attachFuzzer(t, r)
	if err := r.Drop("build"); err == nil || !strings.Contains(err.Error(), "in use") {
		t.Errorf("dropping under a client: %v", err)
	}
	f.Detach()
	if err := errors.Join(r.Drop("build"), r.Close()); err != nil {
		t.Fatal(err)
	}
	r = mustOpen(t, config)
	defer r.Close()
	if got := r.Status(); len(got) != 0 {
		t.Errorf("still there: %+v", got)
	}
}

func TestARestartComputesNoPairAgain(t *testing.T) {
	config := stored(t)
	pairsAfter := func(bits policy.Bits, records ...*shmproto.Record) uint64 {
		config.Bits = bits
		r := mustOpen(t, config)
		f := attachFuzzer(t, r, records...)
		f.measured()
		defer func() {
			f.Detach()
			testenv.Must(t, r.Close())
		}()
		return f.status().Pairs
	}
	sixth := seedRecord(6, "s6", "6", 1, 9)
	for step, c := range []struct{ got, want uint64 }{
		{pairsAfter(policy.Classes), 0}, {pairsAfter(policy.Classes, sixth), 5}, {pairsAfter(policy.Classes), 0},
		{pairsAfter(policy.Edges), 15}, // other bits are other distances
	} {
		if c.got != c.want {
			t.Errorf("start %d computed %d pairs, want %d", step, c.got, c.want)
		}
	}
}

func TestLookingLoadsNothing(t *testing.T) {
	r := mustOpen(t, stored(t))
	defer r.Close()
	if _, err := r.View("build"); !errors.Is(err, ErrOnDisk) || r.budget.Room() != r.budget.Limit() {
		t.Fatalf("a view of an idle campaign: %v", err)
	}
	testenv.Must(t, r.Load("build"))
	testenv.Eventually(t, "it is loaded", func() bool {
		view, err := r.View("build")
		if err != nil {
			return false
		}
		defer view.Close()
		return slices.Equal(view.Row(0, nil), []uint32{0, 1, 2, 0, 5})
	})
}

// heldScheduler stops at the 300th seed, in the midst of reading the traces.
type heldScheduler struct {
	policy.Scheduler
	reached, resume chan struct{}
}

func (s heldScheduler) Add(trace []uint32, facts policy.Facts) {
	if s.Scored() == 300 {
		close(s.reached)
		<-s.resume
	}
	s.Scheduler.Add(trace, facts)
}

func TestALoadHoldsUpNeitherOtherCampaignsNorTheEnd(t *testing.T) {
	config := configFor(t, "auto")
	config.State = t.TempDir()
	r := mustOpen(t, config)
	f := attachFuzzer(t, r)
	for entry := range uint32(2000) {
		testenv.Must(t, f.Apply([]*shmproto.Record{seedRecord(entry, "", fmt.Sprint(entry), entry)}))
	}
	f.Detach()
	testenv.Must(t, r.Close())

	r = mustOpen(t, config)
	held := heldScheduler{config.Policy.NewScheduler(), make(chan struct{}), make(chan struct{})}
	loaded := make(chan error)
	go func() {
		loaded <- r.campaigns["build"].read(r.working, &corpus{share: r.budget.Share(), scheduler: held}, nil)
	}()
	<-held.reached
	other := attachAs(t, r, Hello{Build: "other"}, seedRecord(0, "large", strings.Repeat("x", 8<<20), 1))
	testenv.Must(t, r.writer.Save()) // the file must grow, which no open transaction allows
	other.expect("large")
	other.Detach()

	r.Interrupt()
	close(held.resume)
	if err := <-loaded; !errors.Is(err, context.Canceled) || held.Scored() > 1000 {
		t.Errorf("after an interrupt the load read on to seed %d: %v", held.Scored(), err)
	}
	testenv.Must(t, r.Close())
}

func TestAGreetingDoesNotWaitForTheLoad(t *testing.T) {
	r := mustOpen(t, stored(t))
	defer r.Close()
	c := r.campaigns["build"]
	c.corpus = &corpus{loaded: make(chan struct{}), cancel: func() {}, share: r.budget.Share(), err: context.Canceled}
	defer close(c.corpus.loaded)
	client, err := r.Attach(Hello{Build: "build", Offer: func() {}})
	testenv.Must(t, err)
	defer client.Detach()
	if pick, err := client.Next(1, false); pick != nil || err != nil || !r.Status()[0].Loading {
		t.Errorf("picked %v, %v, from %+v", pick, err, r.Status())
	}
}

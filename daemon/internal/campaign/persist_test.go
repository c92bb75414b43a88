package campaign

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto"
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
	if got := r.Status()[0]; got.Seeds != 5 || got.Picks != 8 || got.Cycle != 2 || got.Edges != 6 || got.MatrixBytes != 0 {
		t.Errorf("before loading: %+v", got)
	}
	// As -i - leaves a queue: renumbered backwards, and trimmed.
	f := attachFuzzer(t, r,
		resumed(seedRecord(0, "s5", "5555", 2, 3, 4, 5, 6)), resumed(seedRecord(1, "s4", "4")), resumed(seedRecord(2, "s3", "3", 2, 3)),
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
		if err := r.saveAll(); err != nil {
			t.Fatal(err)
		}
		if r.unloadIdle(time.Now().Add(time.Hour)); (r.memory() > 0) != attached {
			t.Errorf("attached %v: %d bytes held", attached, r.memory())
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
	if got := attachFuzzer(t, r).campaign.status(); got.Seeds != 1 || got.Picks != 0 {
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

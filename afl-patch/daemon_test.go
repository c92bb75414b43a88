package aflpatch

import (
	"bytes"
	"encoding/json"
	"path/filepath"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// These tests run the real afl-fuzz against the real daemon.

type daemon struct {
	*testenv.Daemon
	t *testing.T
}

func newDaemon(t *testing.T) daemon { return daemon{testenv.NewDaemon(t), t} }

func startDaemon(t *testing.T) daemon {
	d := newDaemon(t)
	d.Start()
	return d
}

type pick struct {
	Name, Outcome, Client, Seed string
	Cycle                       int
	Began, Ended                time.Time
}

func (d daemon) fuzzedPicks() (picks []pick) {
	for line := range bytes.Lines(read(d.t, d.PickLog)) {
		var p pick
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // it is being written
		}
		testenv.Must(d.t, json.Unmarshal(line, &p))
		if p.Outcome == "fuzzed" {
			picks = append(picks, p)
		}
	}
	return picks
}

func (d daemon) awaitPicks(f *fuzzer, more int) {
	d.t.Helper()
	want := len(d.fuzzedPicks()) + more
	f.await("picks are fuzzed", func() bool { return len(d.fuzzedPicks()) >= want })
}

func (d daemon) awaitDepartures() {
	d.t.Helper()
	testenv.Eventually(d.t, "the fuzzers have left", func() bool { return d.Campaign().Clients == 0 })
}

func TestFindsDescendFromPicks(t *testing.T) {
	testenv.Need(t, "/usr/include/stb/stb_image.h")
	eachIntegration(t, testFindsDescendFromPicks)
}

func testFindsDescendFromPicks(t *testing.T, in integration) {
	d := daemon{testenv.StartDaemon(t, "--policy=auto"), t}
	f := in.start(t, launch{
		socket: d.Socket, target: testenv.Target(t, "bench/targets/stb_image.c", "-lm"),
		seeds: testenv.Path("bench", "targets", "stb_image.seeds"), ownTimeout: true,
	})
	f.await("there are enough finds", func() bool {
		return len(f.queue()) >= testenv.Scale(150, 600) && len(d.fuzzedPicks()) >= testenv.Scale(5, 50)
	})
	f.stop()
	d.awaitDepartures()

	queue, picks := f.queue(), d.fuzzedPicks()
	var finds, descendants int
	for _, path := range queue {
		if id := parent(path); id >= 0 {
			finds++
			if slices.ContainsFunc(picks, func(p pick) bool { return p.Name == filepath.Base(queue[id]) }) {
				descendants++
			}
		}
	}
	if fallbacks := d.Campaign().Fallbacks; descendants < finds*95/100 || fallbacks > 0 {
		t.Errorf("%d of %d finds descend from %d picks, with %d fallbacks", descendants, finds, len(picks), fallbacks)
	}
}

func TestTwoFuzzersShareFindsAndNoSeed(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		d := startDaemon(t)
		first := in.start(t, launch{socket: d.Socket, role: "-M", name: "main"})
		d.awaitPicks(first, 1)
		second := in.start(t, launch{socket: d.Socket, output: first.output})
		first.await("each has fuzzed ten picks", func() bool {
			count := map[string]int{}
			for _, p := range d.fuzzedPicks() {
				count[p.Client]++
			}
			return count["main"] >= 10 && count["one"] >= 10
		})
		// This one has an output folder of its own, so only the daemon can pass its seed on.
		own := seedFolder(t, "found elsewhere, first", "a")
		third := in.start(t, launch{socket: d.Socket, role: "-S", name: "apart", seeds: own})
		third.await("the others have its seed", func() bool {
			return len(imports(first)) > 0 && len(imports(second)) > 0
		})

		picks := d.fuzzedPicks()
		for i, a := range picks {
			for _, b := range picks[:i] {
				if a.Seed == b.Seed && a.Client != b.Client && a.Began.Before(b.Ended) && b.Began.Before(a.Ended) {
					t.Errorf("held at once:\n%+v\n%+v", a, b)
				}
			}
		}
	})
}

func TestFuzzingOutlivesTheDaemon(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		d := newDaemon(t)
		f := in.start(t, launch{socket: d.Socket, impatient: true})
		f.awaitRounds(3)
		if warnings := bytes.Count(f.log(), []byte("no scheduler at "+d.Socket)); warnings != 1 {
			t.Errorf("%d warnings that there is no daemon", warnings)
		}

		catchUp := func() {
			queued := len(f.queue())
			d.Start()
			f.await("the daemon has the finds of the meantime", func() bool { return d.Campaign().Seeds >= queued })
			d.awaitPicks(f, 2)
		}
		catchUp()
		d.Signal(syscall.SIGSTOP)
		f.awaitRounds(5)
		d.Signal(syscall.SIGCONT)
		d.awaitPicks(f, 2)
		d.Stop(syscall.SIGKILL)
		unsaved := len(d.fuzzedPicks()) // the last second of history may be lost
		f.awaitRounds(3)
		catchUp()

		f.stop()
		d.awaitDepartures()
		before, queued := d.Campaign(), len(f.queue())
		if before.Seeds > queued || before.Fallbacks == 0 {
			t.Errorf("%d entries have made %+v", queued, before)
		}
		if in.patched && (f.stat("dsssched_attached") != 1 || f.stat("dsssched_picks") < 6 ||
			f.stat("dsssched_fallback") < 9) {
			t.Error("fuzzer_stats does not tell the story")
		}

		// A resumed queue is renumbered and partly trimmed, yet holds no new seed.
		d.Stop(syscall.SIGTERM)
		d.Start()
		l := f.launch
		l.seeds = "-"
		earlier := d.fuzzedPicks()
		f = in.start(t, l)
		d.awaitPicks(f, 5)
		f.stop()
		d.awaitDepartures()
		after, finds := d.Campaign(), len(f.queue())-queued
		t.Logf("%d entries and %+v; resumed with %d finds, %+v", queued, before, finds, after)
		// One entry may have been stopped in its calibration, and be sent only now.
		if after.Seeds > before.Seeds+finds+1 || after.Seeds > len(f.queue()) || after.Fuzzed < before.Fuzzed+5 {
			t.Errorf("%d finds have turned %+v into %+v", finds, before, after)
		}
		for _, p := range d.fuzzedPicks()[len(earlier):] {
			repeats := func(e pick) bool { return e.Seed == p.Seed && e.Cycle >= p.Cycle }
			if slices.ContainsFunc(earlier[unsaved:], repeats) {
				t.Errorf("a seed has forgotten its turn: %+v", p)
			}
		}
	})
}

package campaign

import (
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dsssched/dsssched/shmproto"
)

func (f *testFuzzer) expectFault(want string) {
	f.t.Helper()
	if got := string(f.status().Fuzzers[0].Fault); !strings.HasPrefix(got, want) || (want == "") != (got == "") {
		f.t.Errorf("fault %q, want %q", got, want)
	}
}

// beatFor sends a heartbeat each second.
func (f *testFuzzer) beatFor(seconds int, beat Heartbeat) {
	for range seconds {
		time.Sleep(time.Second)
		f.Beat(beat)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	working := Heartbeat{Execs: 100, Queued: 5}
	for want, provoke := range map[string]func(*testFuzzer){
		"only observes: odd layout": func(f *testFuzzer) { f.Report(0, true, "odd layout") },
		"fell back":                 func(f *testFuzzer) { f.Report(20, false, "") },
		"refuses most picks": func(f *testFuzzer) {
			for range 10 {
				f.take()
				f.end(shmproto.Refused)
			}
		},
		"is frozen":                    func(*testFuzzer) { time.Sleep(20 * time.Second) },
		"executes nothing":             func(f *testFuzzer) { f.beatFor(20, Heartbeat{Queued: 5}) },
		"has fuzzed no pick":           func(f *testFuzzer) { f.beatFor(35, working) },
		"has published less than half": func(f *testFuzzer) { f.beatFor(35, Heartbeat{Execs: 100, Queued: 500}) },
		"is far past the limit": func(f *testFuzzer) {
			f.take()
			f.beatFor(20, working)
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), figure1()...)
			f.beatFor(60, Heartbeat{Execs: 1, Queued: 5, Starting: true})
			f.expectFault("")
			f.work(1)
			f.expectFault("")
			provoke(f)
			f.expectFault(want)

			f.end(shmproto.Fuzzed)
			f.Report(0, false, "")
			f.Beat(working)
			f.work(12)
			f.expectFault("")
		})
	}
}

func TestAFuzzerThatPublishesNothingIsNamedWithinFiveSeconds(t *testing.T) {
	for _, beats := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			client, _ := mustOpen(t, configFor(t, "auto")).Attach(Hello{Build: "build", Offer: func() {}})
			f := &testFuzzer{Client: client, t: t}
			if beats {
				f.beatFor(5, Heartbeat{Execs: 100, Queued: 164})
			} else {
				_, _ = f.Next(1, false)
				time.Sleep(5 * time.Second)
			}
			f.expectFault("has published none")
		})
	}
}

func TestFallbacksFromBeforeTheDaemonAreNoFault(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), figure1()...)
	f.Report(500, false, "")
	f.Beat(Heartbeat{Execs: 1})
	f.expectFault("")
	if got := f.status().Fallbacks; got != 500 {
		t.Errorf("%d fallbacks", got)
	}
}

func TestTheShareOfTimeSteered(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), figure1()...)
		expect := func(share float64, execs uint64) {
			t.Helper()
			c := f.status()
			if math.Abs(c.SteeredShare-share) > 1e-9 || c.Execs != execs || c.Activity != c.Fuzzers[0].Activity {
				t.Errorf("campaign %+v, fuzzer %+v; want a share of %v and %d executions", c.Activity, c.Fuzzers[0].Activity, share, execs)
			}
		}
		// Without heartbeats its rounds must do: 1 s on a pick, then 3 s of its own.
		f.take()
		time.Sleep(time.Second)
		f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Execs: 10})
		time.Sleep(3 * time.Second)
		f.take()
		expect(0.25, 10)
		// Its first heartbeat covers those, and 6 s before it attached.
		f.Beat(Heartbeat{Fuzzing: 10 * time.Second, Steered: time.Second, Execs: 100})
		expect(0.1, 100)
		f.beatFor(10, Heartbeat{Fuzzing: time.Second, Steered: time.Second, Execs: 40, Crashes: 1})
		expect(0.55, 500)
		if c := f.status(); c.ExecsPerSecond != 40 || c.Crashes != 10 || !c.LastCrash.Equal(time.Now()) {
			t.Errorf("%+v", c.Activity)
		}
	})
}

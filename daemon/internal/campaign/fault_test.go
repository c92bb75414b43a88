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
	got := f.status().Fuzzers[0]
	if !strings.HasPrefix(string(got.Fault), want) || (want == "") != (got.Fault == "") ||
		(want == "") != (got.FaultCode == "") {
		f.t.Errorf("fault %q with the code %q, want %q", got.Fault, got.FaultCode, want)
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
	synctest.Test(t, func(t *testing.T) {
		client, _ := mustOpen(t, configFor(t, "auto")).Attach(Hello{Build: "build", Offer: func() {}})
		f := &testFuzzer{Client: client, t: t}
		f.beatFor(5, Heartbeat{Execs: 100, Queued: 164})
		f.expectFault("has published none")
	})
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
				t.Errorf("campaign %+v, fuzzer %+v; want a share of %v and %d executions", c.Activity,
					c.Fuzzers[0].Activity, share, execs)
			}
		}
		// The first heartbeat covers the time before the fuzzer attached.
		f.Beat(Heartbeat{Fuzzing: 10 * time.Second, Steered: time.Second, Execs: 100})
		expect(0.1, 100)
		f.beatFor(10, Heartbeat{Fuzzing: time.Second, Steered: time.Second, Execs: 40, Crashes: 1})
		expect(0.55, 500)
		if c := f.status(); c.ExecsPerSecond != 40 || c.Crashes != 10 || !c.LastCrash.Equal(time.Now()) {
			t.Errorf("%+v", c.Activity)
		}
	})
}

func TestAStallIsCountedInFuzzingTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), figure1()...)
		second := Heartbeat{Fuzzing: time.Second, Steered: time.Second, Execs: 100}
		expect := func(seconds float64, stalled bool) {
			t.Helper()
			if c := f.status(); math.Abs(c.SecondsSinceEdge-seconds) > 0.01 || c.Stalled != stalled {
				t.Errorf("%v s since an edge, and stalled is %v", c.SecondsSinceEdge, c.Stalled)
			}
		}
		f.beatFor(20, second)
		time.Sleep(time.Hour) // stopped, after which its clock tells of an hour on a pick
		f.Beat(Heartbeat{Fuzzing: time.Hour, Steered: time.Hour, Execs: 100})
		expect(21, false)
		if steered := f.status().SteeredSeconds; steered > 22 {
			t.Errorf("%v s count as steered", steered)
		}
		f.beatFor(10, second)
		expect(31, true)
		f.publish(seedRecord(9, "new", "new", 99))
		expect(0, false)
	})
}

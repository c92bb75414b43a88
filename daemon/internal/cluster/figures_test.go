package cluster

import (
	"fmt"
	"math"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// These benchmarks print the figures for many machines. Each lasts longer than the default
// -benchtime, so it runs once.

// coverage is when a queue first held each edge and hit-count class.
type coverage map[uint32]time.Time

// replayer judges queues by running them, since a fuzzer rightly drops an import
// whose coverage it has already.
type replayer struct{ *forkserver.Server }

func newReplayer(t testing.TB, target string) replayer {
	server := must(forkserver.Start(t.Context(), forkserver.Options{Command: []string{target}}))
	t.Cleanup(func() { _ = server.Close() })
	r := replayer{server}
	r.trace([]byte("the first run of a process has edges of its own"))
	return r
}

func (r replayer) trace(input []byte) dss.Trace {
	must(r.Run(input, time.Second))
	return dss.FromCounts(r.Map())
}

func (r replayer) coverage(h *host, known map[string]dss.Trace) coverage {
	c := coverage{}
	for _, q := range h.entries() {
		if known[string(q.input)] == nil {
			known[string(q.input)] = r.trace(q.input)
		}
		for _, word := range known[string(q.input)] {
			if _, earlier := c[word]; !earlier {
				c[word] = q.at
			}
		}
	}
	return c
}

// wait returns the seconds from then until all of a trace was covered.
func (c coverage) wait(trace dss.Trace, then time.Time) (seconds float64) {
	for _, word := range trace {
		at, covered := c[word]
		if !covered {
			return math.Inf(1)
		}
		seconds = max(seconds, at.Sub(then).Seconds())
	}
	return seconds
}

// edges returns when each edge was first covered, in any class.
func (c coverage) edges() coverage {
	edges := coverage{}
	for word, at := range c {
		if earlier, known := edges[word>>3]; !known || at.Before(earlier) {
			edges[word>>3] = at
		}
	}
	return edges
}

func quantile(values []float64, q float64) float64 {
	return slices.Sorted(slices.Values(values))[int(math.Ceil(q*float64(len(values))))-1]
}

func spread(seconds []float64) string {
	if len(seconds) == 0 {
		return "none"
	}
	return fmt.Sprintf("%d, median %.3f s, p95 %.3f s, most %.3f s",
		len(seconds), quantile(seconds, 0.5), quantile(seconds, 0.95), quantile(seconds, 1))
}

// overlap counts the picks whose seed another machine had at some moment of theirs.
func overlap(pickLogs []string) string {
	bySeed, picks, overlapping := map[string][]loggedPick{}, 0, 0
	var rounds []float64
	for _, path := range pickLogs {
		for _, pick := range picksIn(path) {
			bySeed[pick.Seed] = append(bySeed[pick.Seed], pick)
			rounds = append(rounds, pick.Ended.Sub(pick.Began).Seconds())
		}
	}
	for _, same := range bySeed {
		for i, a := range same {
			picks++
			overlaps := func(b loggedPick) bool { return a.Began.Before(b.Ended) && b.Began.Before(a.Ended) }
			if slices.ContainsFunc(slices.Concat(same[:i], same[i+1:]), overlaps) {
				overlapping++
			}
		}
	}
	return fmt.Sprintf("%d of %d picks overlap (%.2f%%); the median round is %.3f s",
		overlapping, picks, 100*float64(overlapping)/float64(picks), quantile(rounds, 0.5))
}

func BenchmarkThreeMachinesAndALateOne(b *testing.B) {
	build := exec.Command("make", "-C", testenv.Path("bench", "targets"), "stb_image")
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, output)
	}
	target, seeds := testenv.Path("build", "targets", "stb_image"), testenv.Path("bench", "targets", "stb_image.seeds")
	for _, fuzzer := range fuzzers(b) {
		b.Run(filepath.Base(fuzzer), func(b *testing.B) {
			server := startServer(b)
			start := func() *host { return startHost(b, server.where(), fuzzer, target, seeds) }
			three := []*host{start(), start(), start()}
			time.Sleep(20 * time.Second)
			late := start()
			time.Sleep(7 * time.Second)
			s := three[0].status()
			b.Logf("the first daemon: %d seeds, %s of a core, %+v", s.Campaigns[0].Seeds,
				status.Percent(s.CPUSeconds, time.Since(s.Started).Seconds()), s.Campaigns[0].Tally)
			var pickLogs []string
			for _, h := range append(three, late) {
				h.stop()
				pickLogs = append(pickLogs, h.path("picks"))
			}

			replay, traces := newReplayer(b, target), map[string]dss.Trace{}
			var arrivals, covered, joining []float64
			campaignEdges := map[uint32]bool{}
			for _, to := range three {
				arrived, has := map[string]time.Time{}, replay.coverage(to, traces)
				for _, q := range to.entries() {
					if !q.isFind() {
						arrived[string(q.input)] = q.at
					}
				}
				for edge, at := range has.edges() {
					campaignEdges[edge] = campaignEdges[edge] || at.Before(late.started)
				}
				for _, from := range three {
					replay.coverage(from, traces)
					for _, q := range from.entries() {
						if from == to || !q.isFind() || q.at.After(late.started) {
							continue
						}
						covered = append(covered, has.wait(traces[string(q.input)], q.at))
						if at, kept := arrived[string(q.input)]; kept {
							arrivals = append(arrivals, at.Sub(q.at).Seconds())
						}
					}
				}
			}
			lateEdges := replay.coverage(late, traces).edges()
			for edge, before := range campaignEdges {
				if before {
					joining = append(joining, lateEdges.wait(dss.Trace{edge}, late.started))
				}
			}
			b.Log("finds that another queue kept:", spread(arrivals))
			b.Log("all finds, until another queue has their coverage:", spread(covered))
			b.Log(overlap(pickLogs))
			b.Logf("the late machine has 99%% of %d edges after %.2f s", len(joining), quantile(joining, 0.99))
			if math.IsInf(quantile(covered, 0.95), 1) || math.IsInf(quantile(joining, 0.99), 1) {
				b.Error("coverage never arrived")
			}
		})
	}
}

func BenchmarkOutages(b *testing.B) {
	server, target, programs := startServer(b), lotteryTarget(b), fuzzers(b)
	var hosts []*host
	var cables []*cable
	for i := range 3 {
		cables = append(cables, server.cable())
		hosts = append(hosts,
			startHost(b, cables[i].url(), programs[i%len(programs)], target, seedFolder(b, "a first seed")))
	}
	type phase struct {
		name         string
		began, ended time.Time
		daemonCPU    float64 // of the first machine
	}
	var phases []phase
	during := func(name string, length time.Duration) {
		began, used := time.Now(), hosts[0].status().CPUSeconds
		time.Sleep(length)
		phases = append(phases, phase{name, began, time.Now(), hosts[0].status().CPUSeconds - used})
	}
	time.Sleep(3 * time.Second)
	during("connected", 10*time.Second)
	server.kill()
	during("server killed", 10*time.Second)
	server.start()
	during("server restarted", 10*time.Second)
	plug := cables[0].pull(b)
	during("first machine cut off", time.Minute)
	plug()
	mended := time.Now()
	during("connected again", 10*time.Second)

	for i, h := range hosts {
		s := h.status()
		b.Logf("%s: %d fallbacks, %d reconnections",
			filepath.Base(programs[i%len(programs)]), s.Campaigns[0].Fallbacks, s.Cluster.Reconnects)
	}
	for _, h := range hosts {
		h.stop()
	}
	for _, p := range phases {
		var rates []int
		for _, h := range hosts {
			execs := 0.0
			for _, pick := range picksIn(h.path("picks")) {
				inside := min(pick.Ended.Sub(p.began), p.ended.Sub(pick.Began),
					p.ended.Sub(p.began), pick.Ended.Sub(pick.Began))
				execs += float64(pick.Execs) * max(inside.Seconds(), 0) / pick.Ended.Sub(pick.Began).Seconds()
			}
			rates = append(rates, int(execs/p.ended.Sub(p.began).Seconds()))
		}
		b.Logf("%-22s executions a second: %v; the first daemon: %s of a core",
			p.name, rates, status.Percent(p.daemonCPU, p.ended.Sub(p.began).Seconds()))
	}

	replay, traces := newReplayer(b, target), map[string]dss.Trace{}
	var coverages []coverage
	for _, h := range hosts {
		coverages = append(coverages, replay.coverage(h, traces))
	}
	finds, slowest := 0, 0.0
	for _, from := range hosts {
		for _, q := range from.entries() {
			if q.isFind() && q.at.Before(mended) {
				finds++
				for _, c := range coverages {
					slowest = max(slowest, c.wait(traces[string(q.input)], mended))
				}
			}
		}
	}
	b.Logf("every queue has all %d finds %.2f s after the cut is mended", finds, slowest)
	if math.IsInf(slowest, 1) {
		b.Error("a find never arrived")
	}
}

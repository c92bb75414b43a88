package launch

import (
	"encoding/binary"
	"hash/fnv"
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/testdata/testenv"
)

var fourFuzzers = []string{"main", "cmplog", "variant1", "sanitizer1"}

// startFourBuilds fuzzes a plain, a CmpLog, a laf-intel and an ASan build of stb_image, each
// of which logs the inputs that it runs. Trimming is off, since after it the daemon hands over
// the shorter input, which its hash would not tie to the find.
func startFourBuilds(t testing.TB, afl testenv.AFL, environ []string, flags ...string) *job {
	const source = "clients/internal/launch/testdata/observed.c"
	testenv.Need(t, "/usr/include/stb/stb_image.h")
	build := func(settings []string, more ...string) string {
		return afl.Variant(t, source, append(settings, "AFL_DONT_OPTIMIZE=1"),
			slices.Concat(flags, more, []string{"-lm"})...)
	}
	p := newProject(t, afl)
	p.environ = slices.Concat(p.environ, environ, []string{"AFL_DISABLE_TRIM=1"})
	testenv.Must(t, os.CopyFS(p.path("corpus"), os.DirFS(testenv.Path("bench/targets/stb_image.seeds"))))
	j := p.start("--jobs=4",
		"--cmplog", build([]string{"AFL_LLVM_CMPLOG=1"}),
		"--variant", build([]string{"AFL_LLVM_LAF_SPLIT_SWITCHES=1", "AFL_LLVM_LAF_SPLIT_COMPARES=1"}, "-DSALT=1"),
		"--sanitizer", build(nil, "-fsanitize=address", "-DSALT=2"),
		"--", build(nil))
	j.awaitSteering(len(fourFuzzers))
	return j
}

// tries is what one fuzzer has run. Inputs are known by their hashes, and times are the monotonic clock's.
type tries struct {
	first map[uint64]time.Duration
	// calibrated has the inputs that ran several times in a row, as one does on entering the queue.
	calibrated map[uint64]bool
	read       int
	last       uint64
	inARow     int
}

// catchUp reads what the fuzzer's target has logged since the last call.
func (tr *tries) catchUp(t testing.TB, path string) {
	const recordSize, leastCalibration = 16, 3
	log, err := os.ReadFile(path)
	testenv.Must(t, err)
	for ; tr.read+recordSize <= len(log); tr.read += recordSize {
		hash := binary.NativeEndian.Uint64(log[tr.read:])
		if _, seen := tr.first[hash]; !seen {
			tr.first[hash] = time.Duration(binary.NativeEndian.Uint64(log[tr.read+8:]))
		}
		if hash != tr.last {
			tr.last = hash
			tr.inARow = 0
		}
		tr.inARow++
		if tr.inARow == leastCalibration {
			tr.calibrated[hash] = true
		}
	}
}

// A relay follows finds from the fuzzer that made them to the others.
type relay struct {
	*job
	tries map[string]*tries
}

func newRelay(j *job) *relay {
	r := &relay{job: j, tries: map[string]*tries{}}
	for _, name := range fourFuzzers {
		r.tries[name] = &tries{first: map[uint64]time.Duration{}, calibrated: map[uint64]bool{}}
	}
	return r
}

func (r *relay) catchUp() {
	for name, tr := range r.tries {
		tr.catchUp(r.t, r.path("out/"+name+"/tried"))
	}
}

// finds returns what a fuzzer has found first.
func (r *relay) finds(name string) (hashes []uint64) {
	entries, err := afl.Instance{Folder: r.path("out/" + name)}.Entries(afl.Queue)
	testenv.Must(r.t, err)
	for _, entry := range entries {
		input, _ := os.ReadFile(entry.Path) // one that is still being written matches no run
		sum := fnv.New64a()
		sum.Write(input)
		hash := sum.Sum64()
		found := entry.Original == "" && r.tries[name].calibrated[hash]
		for _, other := range r.tries {
			if when, tried := other.first[hash]; tried && when < r.tries[name].first[hash] {
				found = false
			}
		}
		if found {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

func (r *relay) triedByAll(hash uint64) bool {
	for _, tr := range r.tries {
		if _, tried := tr.first[hash]; !tried {
			return false
		}
	}
	return true
}

// AFL's own sync is turned off, which 4.04c cannot do, so a find can travel only through the daemon.
// Each build has edges of its own, to which one input in four leads, so no find is a matter of luck.
func TestFindOnAnyBuildIsTriedByAllOthers(t *testing.T) {
	t.Parallel()
	r := newRelay(startFourBuilds(t, testenv.TrixieAFL, []string{"AFL_NO_SYNC=1"}, "-O0", "-DHASHED"))
	var finds []uint64
	r.await("each build has a find of its own", func() bool {
		r.catchUp()
		byBuild := [][]uint64{slices.Concat(r.finds("main"), r.finds("cmplog")), r.finds("variant1"),
			r.finds("sanitizer1")}
		finds = slices.Concat(byBuild...)
		return !slices.ContainsFunc(byBuild, func(own []uint64) bool { return len(own) == 0 })
	})
	r.await("all have tried them all", func() bool {
		r.catchUp()
		finds = slices.DeleteFunc(finds, r.triedByAll)
		return len(finds) == 0
	})
}

// handOvers are the latencies of finds, to each fuzzer and to the last of them.
type handOvers struct {
	toAll []time.Duration
	to    map[string][]time.Duration
	lost  int
}

// add counts a find that never reached a fuzzer as having reached it at the end.
func (h *handOvers) add(r *relay, finder string, hash uint64, end time.Duration) {
	var longest time.Duration
	for name, tr := range r.tries {
		when, tried := tr.first[hash]
		if !tried {
			h.lost++
			when = end
		}
		if name != finder {
			latency := when - r.tries[finder].first[hash]
			h.to[name] = append(h.to[name], latency)
			longest = max(longest, latency)
		}
	}
	h.toAll = append(h.toAll, longest)
}

func percentile(latencies []time.Duration, percent int) (seconds float64) {
	return slices.Sorted(slices.Values(latencies))[(len(latencies)-1)*percent/100].Seconds()
}

// BenchmarkHandOver takes the finds of 30 s, and allows them 5 s more to arrive. Run it with -benchtime 1x.
func BenchmarkHandOver(b *testing.B) {
	const fuzzing, patience = 30 * time.Second, 5 * time.Second
	for _, afl := range []testenv.AFL{testenv.InstalledAFL, testenv.TrixieAFL, testenv.SidAFL} {
		b.Run(afl.Version(b), func(b *testing.B) {
			h := handOvers{to: map[string][]time.Duration{}}
			for b.Loop() {
				r := newRelay(startFourBuilds(b, afl, nil))
				time.Sleep(fuzzing + patience)
				end := monotonicNow(b)
				r.stop(syscall.SIGKILL)
				r.catchUp()
				for _, name := range fourFuzzers {
					for _, hash := range r.finds(name) {
						if r.tries[name].first[hash] < end-patience {
							h.add(r, name, hash, end)
						}
					}
				}
			}
			if len(h.toAll) == 0 {
				b.Fatal("nothing was found")
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(len(h.toAll)), "finds")
			b.ReportMetric(float64(h.lost), "untried")
			b.ReportMetric(percentile(h.toAll, 50), "p50-s")
			b.ReportMetric(percentile(h.toAll, 95), "p95-s")
			b.ReportMetric(percentile(h.toAll, 100), "max-s")
			for name, latencies := range h.to {
				b.ReportMetric(percentile(latencies, 95), "p95-s-to-"+name)
			}
		})
	}
}

func monotonicNow(t testing.TB) time.Duration {
	var now unix.Timespec
	testenv.Must(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	return time.Duration(now.Nano())
}

package campaign

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/daemon/policy"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestFigure1InCycles(t *testing.T) {
	for name, cycle := range map[string]string{
		"avg/none": "s5 s2 s3 s1 s4 ", "max/none": "s2 s5 s1 s4 s3 ",
		"avg/norm": "s3 s4 s5 s2 s1 ", "max/norm": "s4 s3 s2 s5 s1 ", "avg/0.125": "s3 s4 ",
	} {
		t.Run(name, func(t *testing.T) {
			attachFuzzer(t, mustOpen(t, configFor(t, name)), figure1()...).expect(strings.Repeat(cycle, 3))
		})
	}
}

// algorithm1 is the paper's ChooseNext from scratch, on dense bit strings and exact
// fractions. It returns the eligible seeds in the order of their picks.
func algorithm1(name string, strings [][]byte, lengths []int) (order []int, scores []*big.Rat) {
	n, mean, variance := len(strings), 0.0, 0.0
	for _, length := range lengths {
		mean += float64(length) / float64(n)
	}
	for _, length := range lengths {
		variance += (float64(length) - mean) * (float64(length) - mean) / float64(n)
	}
	var all []int
	for i := range strings {
		sum, farthest := 0, 0
		for j := range strings {
			distance := 0
			for k := range strings[i] {
				distance += bits.OnesCount8(strings[i][k] ^ strings[j][k])
			}
			sum, farthest = sum+distance, max(farthest, distance)
		}
		score := big.NewRat(int64(farthest), 1)
		if name[:3] == "avg" {
			score = big.NewRat(int64(sum), int64(max(n-1, 1)))
		}
		if name[4:] == "norm" {
			score.Quo(score, big.NewRat(int64(max(lengths[i], 1)), 1))
		}
		scores, all = append(scores, score), append(all, i)
		if name[4:] != "0.125" || float64(lengths[i]) < mean+0.125*math.Sqrt(variance)-1e-9 {
			order = append(order, i)
		}
	}
	if order == nil {
		order = all
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Or(scores[b].Cmp(scores[a]), a-b) })
	return order, scores
}

func TestRandomCorporaAgreeWithAlgorithm1(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		name := []string{"avg", "max"}[random.IntN(2)] + []string{"/norm", "/none", "/0.125"}[random.IntN(3)]
		config := configFor(t, name)
		config.Bits = []policy.Bits{policy.Classes, policy.Edges}[random.IntN(2)]
		var records []*shmproto.Record
		var bitStrings [][]byte
		var lengths []int
		for i := range 1 + random.IntN(40) {
			record := seedRecord(uint32(i), fmt.Sprint(i), strings.Repeat(string(rune('0'+i)), 1+random.IntN(6)))
			dense := make([]byte, 24)
			for edge := range dense {
				if class := random.IntN(24); class < 8 {
					record.Trace = append(record.Trace, uint32(edge<<3|class))
					if dense[edge] = 1; config.Bits == policy.Classes {
						dense[edge] <<= class
					}
				}
			}
			records = append(records, record)
			bitStrings = append(bitStrings, dense)
			lengths = append(lengths, len(record.Input))
		}
		f := attachFuzzer(t, mustOpen(t, config))
		for batch := range slices.Chunk(records, 1+random.IntN(8)) {
			f.publish(batch...)
		}
		order, scores := algorithm1(name, bitStrings, lengths)
		for _, want := range append(order, order[0]) {
			score, _ := scores[want].Float64()
			if pick := f.take(); int(pick.Entry) != want || math.Abs(pick.Score-score) > 1e-12*score {
				t.Fatalf("%s, %s: picked %d at %v, want %d at %v", name, config.Bits, pick.Entry, pick.Score, want,
					score)
			}
			f.end(shmproto.Fuzzed)
		}
	}
}

func TestDegenerateCorpora(t *testing.T) {
	for _, name := range []string{"avg/norm", "max/none", "avg/0.125"} {
		f := attachFuzzer(t, mustOpen(t, configFor(t, name)))
		if pick, err := f.Next(99, false); pick != nil || err != nil {
			t.Errorf("%s picked %v from nothing: %v", name, pick, err)
		}
		f.publish(seedRecord(0, "empty", ""))
		f.expect("empty empty")
	}
}

func TestNewSeedJoinsTheRunningCycle(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/none")), figure1()...)
	f.expect("s5 s2")
	f.publish(seedRecord(6, "far", "6", 10, 11, 12, 13, 14, 15, 16))
	f.expect("far s3 s1 s4 far s5")
}

func TestOutcomes(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/none")), figure1()...)
	f.take()
	f.end(shmproto.Abandoned)
	f.expect("s5")
	f.take()
	f.end(shmproto.Refused)
	f.end(shmproto.Fuzzed) // not open any more
	f.expect("s3 s1 s4 s5 s2")
	if got, want := f.status().Tally, (status.Tally{Picks: 8, Fuzzed: 6, Refused: 1}); got != want {
		t.Errorf("tally %+v, want %+v", got, want)
	}
}

func TestLeasesKeepFuzzersApart(t *testing.T) {
	r := mustOpen(t, configFor(t, "avg/0.125")) // only s3 and s4 are eligible
	var fuzzers []*testFuzzer
	var got []string
	for range 7 {
		f := attachFuzzer(t, r, figure1()...)
		fuzzers, got = append(fuzzers, f), append(got, f.take().Name)
	}
	if want := "s3 s4 s5 s2 s1 s3 s4"; strings.Join(got, " ") != want {
		t.Fatalf("picked %v, want %s", got, want)
	}
	fuzzers[3].Detach()
	fuzzers[0].end(shmproto.Fuzzed)
	fuzzers[0].expect("s2") // the only free one
}

func TestTwoFuzzersDivideEachCycle(t *testing.T) {
	r := mustOpen(t, configFor(t, "avg/none"))
	a, b := attachFuzzer(t, r, figure1()...), attachFuzzer(t, r, figure1()...)
	a.expect("s5")
	b.expect("s2 s3")
	a.expect("s1 s4 s5")
	b.expect("s2")
}

func TestFastFuzzerDoesNotStarveASlowOnesSeeds(t *testing.T) {
	r := mustOpen(t, configFor(t, "avg/none"))
	slow, fast := attachFuzzer(t, r, figure1()...), attachFuzzer(t, r, seedRecord(0, "own", "own"))
	for name := range strings.FieldsSeq("s5 s2 s3 s1 s4 s5 s2 s3 s1 s4") {
		slow.expect(name)
		fast.expect("own own own")
	}
}

func TestPartialClientDoesNotEndTheCycle(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/none")), figure1()[:1]...)
	f.expect("s1")
	if pick, err := f.Next(99, true); pick != nil || err != nil {
		t.Errorf("picked %v, %v", pick, err)
	}
}

// In a bubble, time stands still and so the tracker goes on gathering: a batch of any length.
func TestPickDoesNotWaitForTheDistances(t *testing.T) {
	for name, want := range map[string]string{"avg/none": "s5", "auto": "far"} {
		synctest.Test(t, func(t *testing.T) {
			f := attachFuzzer(t, mustOpen(t, configFor(t, name)), figure1()...)
			f.measured()
			time.Sleep(time.Second)
			testenv.Must(t, f.Apply([]*shmproto.Record{seedRecord(6, "far", "6", 10, 11, 12, 13, 14, 15, 16)}))
			f.expect(want)
			if got := f.status(); got.Seeds != 6 || got.Measured != 5 {
				t.Errorf("%s: %d of %d seeds were measured before the pick", name, got.Measured, got.Seeds)
			}
		})
	}
}

func TestLeaseLimits(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/none")), figure1()...)
	for range shmproto.MaxLeases {
		f.take()
	}
	if _, err := f.Next(1, false); !errors.Is(err, shmproto.ErrMalformed) {
		t.Errorf("a reused number: %v", err)
	}
	if _, err := f.Next(1e6, false); !errors.Is(err, shmproto.ErrLimit) {
		t.Errorf("one lease too many: %v", err)
	}
}

func TestOwnRoundsCountInASeedsHistory(t *testing.T) {
	f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")))
	if pick, err := f.Next(7, false); pick != nil || err != nil || f.OwnLimit() == 0 {
		t.Fatalf("with no seed: %v, %v, and a limit of %v", pick, err, f.OwnLimit())
	}
	f.publish(twinsAndALoner()...)
	round := Round{Outcome: shmproto.Fuzzed, Entry: 2, Time: time.Minute, Execs: 10, Crashes: 1}
	f.Done(7, round) // after "choose yourself"
	f.Done(0, round) // after a fallback
	f.Done(8, round) // of nothing
	want := store.History{OwnRounds: 2, Spent: 2 * time.Minute, Execs: 20, Crashes: 2}
	if got := f.campaign().corpus.seeds.At(2).History; got != want || f.status().OwnRounds != 2 {
		t.Errorf("history %+v, want %+v", got, want)
	}
	f.expect("twin1")
}

func TestPartnersAreTheNearestSeedsThatTheFuzzerHolds(t *testing.T) {
	var line []*shmproto.Record // seed i is at distance |i-j| from seed j
	var edges []uint32
	for i := range uint32(40) {
		edges = append(edges, i)
		line = append(line, seedRecord(100+i, fmt.Sprint(i), fmt.Sprint(i), edges...))
	}
	r := mustOpen(t, configFor(t, "auto"))
	attachFuzzer(t, r, line...).measured()
	pick := attachFuzzer(t, r, slices.Delete(slices.Clone(line), 37, 38)...).take()
	if want := []uint32{138, 136, 135, 134, 133, 132, 131}; pick.Name != "39" ||
		!slices.Equal(pick.Partners[:7], want) {
		t.Errorf("seed %s has the partners %v, want %v first", pick.Name, pick.Partners, want)
	}
	if pick := attachFuzzer(t, mustOpen(t, configFor(t, "avg/none")), line...).take(); pick.Partners != nil ||
		pick.Limit != 0 {
		t.Errorf("the paper's policy gave %+v", pick)
	}
}

func TestAFindsParentIsItsPartnerUntilItsDistancesAreKnown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := attachFuzzer(t, mustOpen(t, configFor(t, "auto")), twinsAndALoner()...)
		time.Sleep(time.Second)
		find := seedRecord(3, "find", "find", 10, 11, 12, 13, 14, 15)
		find.Parent = 1 + 2
		f.publish(find)
		if pick := f.take(); pick.Name != "find" || !slices.Equal(pick.Partners, []uint32{2, 0, 1}) {
			t.Errorf("picked %+v", pick)
		}
	})
}

// BenchmarkPick times a pick and the end of its round, among a million seeds.
func BenchmarkPick(b *testing.B) {
	const seeds = 1_000_000
	random, r := rand.New(rand.NewPCG(1, 2)), mustOpen(b, configFor(b, "auto"))
	f := attachFuzzer(b, r)
	r.Interrupt() // the distances would take a core for minutes, and a pick only looks up their results
	for entry := range uint32(seeds) {
		edge := random.Uint32N(seeds)
		testenv.Must(b, f.Apply([]*shmproto.Record{seedRecord(entry, "", fmt.Sprint(entry), edge,
			edge+1+random.Uint32N(seeds))}))
	}
	var times []time.Duration
	for b.Loop() {
		began := time.Now()
		pick, err := f.Next(1, false)
		testenv.Must(b, err)
		f.Done(1, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit, Execs: 100})
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2]), "median-ns")
}

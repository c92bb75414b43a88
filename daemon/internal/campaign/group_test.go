package campaign

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func (f *testFuzzer) expectOffered(want string) {
	f.t.Helper()
	if inputs, err := f.Fetch(); err != nil || string(bytes.Join(inputs, []byte(" "))) != want {
		f.t.Errorf("fetched %q, %v; want %q", inputs, err, want)
	}
}

func sharing(t *testing.T, policyName string) Config {
	config := configFor(t, policyName)
	config.Share = true
	return config
}

func TestFindsAreSharedAmongAttachedFuzzers(t *testing.T) {
	config := sharing(t, "avg/none")
	config.State = t.TempDir()
	r := mustOpen(t, config)
	defer r.Close()
	a, b := attachFuzzer(t, r), attachFuzzer(t, r)
	a.publish(figure1()[:3]...)
	if a.offers.Load() != 0 || b.offers.Load() == 0 {
		t.Errorf("the finder was told %d times and the other %d", a.offers.Load(), b.offers.Load())
	}
	b.publish(figure1()[1])
	testenv.Must(t, r.writer.Save()) // so that the inputs come from the store
	b.expectOffered("1111 3")
	b.expectOffered("")
	a.expectOffered("")

	a.Detach()
	late := attachFuzzer(t, r)
	late.expectOffered("222") // not what only a departed fuzzer held
	attachFuzzer(t, r, figure1()[0])
	late.expectOffered("1111")
}

func TestNothingIsSharedWhenSharingIsOff(t *testing.T) {
	r := mustOpen(t, configFor(t, "avg/none"))
	attachFuzzer(t, r, figure1()...)
	attachFuzzer(t, r).expectOffered("")
}

func TestRestartsOfAFuzzerAddNoOffers(t *testing.T) {
	r := mustOpen(t, sharing(t, "auto"))
	stayer, want := attachFuzzer(t, r), "1111 222 3 4 5555"
	for range 10 {
		restarted := attachFuzzer(t, r, figure1()...)
		stayer.expectOffered(want)
		restarted.Detach()
		stayer.expectOffered("")
		want = ""
	}
	if n := stayer.campaign().group.pool.Len(); n != 5 {
		t.Errorf("5 seeds left %d offers", n)
	}
}

func TestBuildsOfAGroupShareInputsButNotEdges(t *testing.T) {
	r := mustOpen(t, sharing(t, "auto"))
	plain := attachAs(t, r, Hello{Build: "plain", Target: "/t", Output: "/out"}, seedRecord(0, "", "found", 1, 2))
	asan := attachAs(t, r, Hello{Build: "asan", Target: "/t.asan", Output: "/out/"},
		seedRecord(0, "", "other", 7, 8, 9))
	stranger := attachAs(t, r, Hello{Build: "stranger", Output: "/out", Group: "apart"})
	asan.expectOffered("found")
	plain.expectOffered("other")
	stranger.expectOffered("")
	asan.publish(seedRecord(1, "", "found", 7, 20))
	plain.expectOffered("")

	plain.Beat(Heartbeat{Execs: 5, Crashes: 1})
	asan.Beat(Heartbeat{Execs: 2, Crashes: 2})
	testenv.Must(t, r.SetBugs("/out", status.Bugs{Count: 2}))
	campaigns, groups := r.Describe()
	if campaigns[0].Edges != 2 || campaigns[1].Edges != 4 || campaigns[1].Follows != "" {
		t.Errorf("campaigns %+v", campaigns)
	}
	if g := groups[0]; len(groups) != 2 || !slices.Equal(g.Builds, []string{"plain", "asan"}) || g.Inputs != 2 ||
		g.Execs != 7 || g.Crashes != 3 || g.Bugs.Count != 2 {
		t.Errorf("groups %+v", groups)
	}
}

func TestABuildInTwoFoldersJoinsTheirGroups(t *testing.T) {
	r := mustOpen(t, sharing(t, "auto"))
	first := attachAs(t, r, Hello{Build: "plain", Output: "/one"}, seedRecord(0, "", "a", 1))
	asan := attachAs(t, r, Hello{Build: "asan", Output: "/two"}, seedRecord(0, "", "b", 1))
	attachAs(t, r, Hello{Build: "plain", Output: "/two"}).expectOffered("a b")
	first.expectOffered("b")
	asan.expectOffered("a")
}

func TestARebuildTakesOverEachInputsHistory(t *testing.T) {
	config := sharing(t, "auto")
	config.State = t.TempDir()
	job := func(build string, rounds int, records ...*shmproto.Record) (status.Campaign, []float64) {
		config.Home = t.TempDir() // a CI job has another folder each time
		r := mustOpen(t, config)
		f := attachAs(t, r, Hello{Build: build, Target: filepath.Join(config.Home, "parser"), Output: config.Home},
			records...)
		f.work(rounds)
		defer func() {
			f.Detach()
			testenv.Must(t, r.Close())
		}()
		return f.status(), f.keys()
	}
	renumbered := func(by uint32) []*shmproto.Record {
		records := twinsAndALoner()
		for _, record := range records {
			for i := range record.Trace {
				record.Trace[i] += by << 3
			}
		}
		return records
	}
	_, learnt := job("old", 20, twinsAndALoner()...)
	job("stopped-in-its-dry-run", 0, renumbered(10)[0])
	got, keys := job("new", 0, renumbered(20)...)
	if got.Follows != "stopped-in-its-dry-run" || got.Inherited != 3 || got.NeverPicked != 0 || got.Edges != 6 ||
		!slices.Equal(keys, learnt) {
		t.Errorf("keys %v, want %v, in %+v", keys, learnt, got)
	}
}

// program returns n inputs' records from a program of 20 edges, the last 10 in a library.
func program(n int, libraryAt uint32) (records []*shmproto.Record) {
	for i := range uint32(n) {
		record := seedRecord(i, fmt.Sprint(i), fmt.Sprint("input ", i), 1, 2, 3, 4+i%6, libraryAt, libraryAt+2,
			libraryAt+4+i%6)
		record.Steady = true
		records = append(records, record)
	}
	return records
}

func TestAnotherProgramUnderOneNameGetsACampaignOfItsOwn(t *testing.T) {
	for _, inputs := range []int{1, 3, 100} {
		r := mustOpen(t, sharing(t, "auto"))
		hello := Hello{Build: "wrapper", Target: "/wrapper", Output: "/out"}
		before := attachAs(t, r, hello, program(inputs, 10)...)
		before.work(5)
		edges := before.status().Edges
		before.Detach()

		after := attachAs(t, r, hello, program(inputs+1, 31)...)
		if got := after.status(); got.Build != "v2-wrapper" || got.Follows != "wrapper" || got.Seeds != inputs+1 ||
			got.Inherited != inputs {
			t.Errorf("%d inputs: the changed program is in %+v", inputs, got)
		}
		if got := r.Status()[0]; got.Seeds != inputs || got.Edges != edges {
			t.Errorf("%d inputs: the earlier campaign became %+v", inputs, got)
		}
		time.Sleep(time.Microsecond)
		for library, want := range map[uint32]string{10: "wrapper", 31: "v2-wrapper"} {
			if got := attachAs(t, r, hello, program(inputs, library)...).status().Build; got != want {
				t.Errorf("%d inputs: a fuzzer of %s went to %s", inputs, want, got)
			}
		}
	}
}

func TestFuzzersThatStartTogetherOnAChangedProgramKeepItsHistory(t *testing.T) {
	r := mustOpen(t, sharing(t, "auto"))
	hello := Hello{Build: "wrapper", Target: "/wrapper", Output: "/out"}
	before := attachAs(t, r, hello, program(10, 10)...)
	before.work(5)
	edges := before.status().Edges
	before.Detach()

	changed := program(11, 31)
	slices.Reverse(changed) // the input that is new comes first
	first, second := attachAs(t, r, hello), attachAs(t, r, hello)
	first.publish(changed...)
	second.publish(changed...)
	if got := r.Status(); got[0].Seeds != 10 || got[0].Edges != edges || got[1].Clients != 2 || got[1].Inherited != 10 {
		t.Errorf("the campaigns are %+v", got)
	}
}

func TestAPinnedCopyIsOneProgramUntilItIsReplaced(t *testing.T) {
	r, output := mustOpen(t, sharing(t, "auto")), t.TempDir()
	hello := Hello{Build: "build", Target: output + "/.builds/main", Output: output}
	pin := func(age time.Duration) {
		when := time.Now().Add(-age)
		testenv.Must(t, errors.Join(os.MkdirAll(output+"/.builds", 0o700), os.WriteFile(hello.Target, nil, 0o700),
			os.Chtimes(hello.Target, when, when)))
	}
	buildOf := func(records []*shmproto.Record) string {
		f := attachAs(t, r, hello, records...)
		defer f.Detach()
		return f.status().Build
	}
	pin(time.Hour)
	buildOf(program(10, 10))
	if got := buildOf(program(10, 31)); got != "build" {
		t.Errorf("the whims of the same copy made it %s", got)
	}
	pin(time.Minute)
	if got := buildOf(program(10, 47)); got != "v2-build" {
		t.Errorf("a new copy with another library is %s", got)
	}
}

func TestAMergeKeepsTheNameThatTheUserChose(t *testing.T) {
	r := mustOpen(t, sharing(t, "auto"))
	attachAs(t, r, Hello{Build: "plain", Output: "/out"})
	attachAs(t, r, Hello{Build: "plain", Output: "/out", Group: "parser"})
	if groups := r.Groups(); len(groups) != 1 || groups[0].Name != "parser" {
		t.Errorf("groups %+v", groups)
	}
}

func TestTwoProgramsUnderOneNameStillShareInputs(t *testing.T) {
	r := mustOpen(t, sharing(t, "auto"))
	first, second := attachFuzzer(t, r, program(5, 10)...), attachFuzzer(t, r, program(6, 31)...)
	if got := second.status(); got.Build != "v2-build" || got.Follows != "" {
		t.Errorf("the second is in %+v", got)
	}
	first.expectOffered("input 5")
}

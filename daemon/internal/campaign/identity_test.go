package campaign

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/shmproto"
)

func resumed(r *shmproto.Record) *shmproto.Record {
	r.Resumed = true
	return r
}

func TestIdentity(t *testing.T) {
	long := seedRecord(0, "long", "aaaa", 1, 2)
	for name, c := range map[string]struct {
		first, second *shmproto.Record
		firstStays    bool
		seeds         int
		bytes         uint64
	}{
		"equal bytes":                {long, seedRecord(9, "copy", "aaaa", 7), true, 1, 4},
		"equal traces":               {long, seedRecord(9, "twin", "aa", 1, 2), false, 2, 6},
		"trimmed":                    {long, trimmed(long, "aa"), true, 1, 2},
		"trimmed form seen first":    {trimmed(long, "aa"), long, true, 1, 2},
		"trimmed unseen and resumed": {long, resumed(seedRecord(9, "r", "aa", 1, 2)), false, 1, 2},
		"resumed beside a held twin": {long, resumed(seedRecord(9, "r", "aa", 1, 2)), true, 2, 6},
		"resumed and no shorter":     {long, resumed(seedRecord(9, "r", "bbbb", 1, 2)), false, 2, 8},
		"resumed with another trace": {long, resumed(seedRecord(9, "r", "aa", 1, 3)), false, 2, 6},
	} {
		r := mustOpen(t, configFor(t, "avg/norm"))
		if first := attachFuzzer(t, r, c.first); !c.firstStays {
			first.Detach()
		}
		if got := attachFuzzer(t, r, c.second).campaign.summary; got.Seeds != c.seeds || got.SeedBytes != c.bytes {
			t.Errorf("%s: %d seeds of %d bytes, want %d of %d", name, got.Seeds, got.SeedBytes, c.seeds, c.bytes)
		}
	}
}

func TestTrimmingChangesTheOrderButNotTheHistory(t *testing.T) {
	seeds := figure1()
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/norm")), seeds...)
	f.expect("s3 s4 s5")
	f.publish(trimmed(seeds[4], "5"))
	f.expect("s2 s1 s5 s3")
}

func TestRetraction(t *testing.T) {
	retraction := func(entry uint32) *shmproto.Record { return &shmproto.Record{Entry: entry, Retracted: true} }
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/none")), append(figure1(), seedRecord(6, "copy", "5555"), seedRecord(7, "again", "5555"))...)
	f.publish(retraction(2), retraction(5), retraction(7), retraction(1000))
	f.expect("copy s3 s1 s4")
	f.publish(retraction(6), figure1()[1])
	f.expect("s2 s2 s3")
}

func TestLimitsKeepOutOnlyNewSeeds(t *testing.T) {
	for flag, limit := range map[string]func(*Config){
		"--max-seeds":  func(c *Config) { c.MaxSeeds = 5 },
		"--max-memory": func(c *Config) { c.MaxMemory = 1 },
	} {
		r := mustOpen(t, configFor(t, "avg/none"))
		attachFuzzer(t, r, figure1()...)
		limit(&r.config)
		f := attachFuzzer(t, r)
		err := f.Apply([]*shmproto.Record{seedRecord(0, "new", "new", 9), figure1()[1]})
		if !errors.Is(err, shmproto.ErrLimit) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
		f.expect("s2 s2")
	}
}

func (f *testFuzzer) expectOffered(want string) {
	f.t.Helper()
	if inputs, err := f.Fetch(); err != nil || string(bytes.Join(inputs, []byte(" "))) != want {
		f.t.Errorf("fetched %q, %v; want %q", inputs, err, want)
	}
}

func TestFindsAreSharedAmongAttachedFuzzers(t *testing.T) {
	config := configFor(t, "avg/none")
	config.Share, config.State = true, t.TempDir()
	r := mustOpen(t, config)
	defer r.Close()
	a, b := attachFuzzer(t, r), attachFuzzer(t, r)
	a.publish(figure1()[:3]...)
	if a.offers != 0 || b.offers != 1 {
		t.Errorf("the finder was told %d times and the other %d", a.offers, b.offers)
	}
	b.publish(figure1()[1])
	if err := r.saveAll(); err != nil { // so that the inputs come from the store
		t.Fatal(err)
	}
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

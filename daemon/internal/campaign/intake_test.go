package campaign

import (
	"errors"
	"fmt"
	"maps"
	"slices"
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
		if got := attachFuzzer(t, r, c.second).campaign().journal.Summary(); got.Seeds != c.seeds ||
			got.SeedBytes != c.bytes {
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
	f := attachFuzzer(t, mustOpen(t, configFor(t, "avg/none")),
		append(figure1(), seedRecord(6, "copy", "5555"), seedRecord(7, "again", "5555"))...)
	f.publish(retraction(2), retraction(5), retraction(7), retraction(1000))
	f.expect("copy s3 s1 s4")
	f.publish(retraction(6), figure1()[1])
	f.expect("s2 s2 s3")
}

func TestLimitsKeepOutOnlyNewSeeds(t *testing.T) {
	for flag, limit := range map[string]func(*Registry){
		"--max-seeds":  func(r *Registry) { r.config.MaxSeeds = 5 },
		"--max-memory": func(r *Registry) { r.budget.Share().Set(r.budget.Room()) },
	} {
		config := configFor(t, "avg/none")
		config.MaxMemory = 1 << 30
		r := mustOpen(t, config)
		attachFuzzer(t, r, figure1()...).measured()
		limit(r)
		f := attachFuzzer(t, r)
		err := errors.Join(f.Apply([]*shmproto.Record{seedRecord(0, "new", "new", 9), figure1()[1]}), f.Settle())
		if !errors.Is(err, shmproto.ErrLimit) || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: %v", flag, err)
		}
		f.expect("new s2 new s2")
		if got := f.status(); got.Seeds != 5 || got.Fuzzers[1].Unscored != 1 {
			t.Errorf("%s: %+v", flag, got)
		}
		f.publish(&shmproto.Record{Entry: 0, Retracted: true})
		f.expect("s2 s2")
	}
}

func TestRefusedSeedsGetTheirShareOfTheTime(t *testing.T) {
	config := configFor(t, "auto")
	config.MaxSeeds = 10
	f := attachFuzzer(t, mustOpen(t, config))
	for entry := range uint32(40) {
		err := f.Apply([]*shmproto.Record{seedRecord(entry, fmt.Sprint(entry), fmt.Sprint(entry), 10*entry)})
		if (err != nil) != (entry >= 10) {
			t.Fatalf("entry %d: %v", entry, err)
		}
	}
	spent := f.work(1000)
	times := slices.Sorted(maps.Values(spent))
	if len(spent) != 40 || times[39] > 2*times[0] {
		t.Errorf("time by entry: %v", spent)
	}
}

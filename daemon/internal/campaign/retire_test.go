package campaign

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/daemon/internal/store"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func bulkyCorpus(seeds uint32, size int) (records []*shmproto.Record) {
	for entry := range seeds {
		records = append(records, seedRecord(entry, "seed", fmt.Sprint(entry, strings.Repeat("x", size)), entry))
	}
	return records
}

func stateSize(t *testing.T, folder string) int64 {
	info, err := os.Stat(filepath.Join(folder, store.FileName))
	testenv.Must(t, err)
	return info.Size()
}

func TestRebuildsKeepTheirHistoryAndLeaveFewCampaigns(t *testing.T) {
	t.Parallel()
	type run = func(folder string, n int) []Hello
	at := func(target, output string) Hello { return Hello{Target: target, Output: output} }
	for name, c := range map[string]struct {
		hellos   run
		most     int
		inherits bool
	}{
		"in place": {func(out string, _ int) []Hello { return []Hello{at(os.Args[0], out)} }, 2, true},
		"in new folders": {func(out string, n int) []Hello { return []Hello{at(fmt.Sprintf("/gone/%d/t", n), out)} },
			2, true},
		"under new names": {func(out string, n int) []Hello { return []Hello{at(fmt.Sprint("/gone/t", n), out)} }, 3,
			false},
		"into new output folders": {func(out string, n int) []Hello {
			return []Hello{at(os.Args[0], fmt.Sprint(out, "/gone", n))}
		}, keptIdle + 1, false},
		"in turn with the main branch": {func(out string, n int) []Hello {
			return []Hello{{Build: []string{"main", ""}[n%2], Target: os.Args[0], Output: out}}
		}, 2, false},
		"in turn as a copy in the output folder": {func(out string, n int) []Hello {
			return []Hello{at([]string{os.Args[0], filepath.Join(out, filepath.Base(os.Args[0]))}[n%2], out)}
		}, 2, true},
		"five builds with one name": {func(out string, n int) (hellos []Hello) {
			for build := range 5 {
				hellos = append(hellos, at(fmt.Sprintf("/gone/%d/%d/t", n, build), out))
			}
			return hellos
		}, 10, true},
	} {
		t.Run(name, func(t *testing.T) {
			r, out, corpus := mustOpen(t, configFor(t, "auto")), t.TempDir(), bulkyCorpus(3, 1)
			for n := range 1000 / len(c.hellos(out, 0)) {
				var fuzzers []*testFuzzer
				for i, hello := range c.hellos(out, n) {
					hello.Build = cmp.Or(hello.Build, fmt.Sprint(n, "-", i))
					fuzzers = append(fuzzers, attachAs(t, r, hello, corpus...))
				}
				for _, f := range fuzzers {
					f.Beat(Heartbeat{Execs: 1})
					if got := f.status().Inherited; c.inherits && n > 0 && got != len(corpus) {
						t.Fatalf("in run %d, %d seeds kept their history", n, got)
					}
					f.Detach()
				}
				if got := len(r.Status()); got > c.most {
					t.Fatalf("%d campaigns after %d runs", got, n+1)
				}
			}
		})
	}
}

func TestTheStateFileDoesNotGrowWithRebuilds(t *testing.T) {
	t.Parallel()
	config, corpus := configFor(t, "auto"), bulkyCorpus(20, 100_000)
	config.State = t.TempDir()
	var first int64
	for n := range testenv.Scale(12, 1000) {
		r := mustOpen(t, config)
		attachAs(t, r, Hello{Build: fmt.Sprint(n), Target: os.Args[0], Output: config.State}, corpus...).Detach()
		testenv.Must(t, r.Close())
		if n == 0 {
			first = stateSize(t, config.State)
		}
	}
	if last := stateSize(t, config.State); last > 2*first {
		t.Errorf("%d bytes after one build, and %d in the end", first, last)
	}
}

func TestDroppingFreesTheDisk(t *testing.T) {
	t.Parallel()
	config := configFor(t, "auto")
	config.State = t.TempDir()
	r := mustOpen(t, config)
	attachAs(t, r, Hello{Build: "large"}, bulkyCorpus(40, 100_000)...).Detach()
	small := attachAs(t, r, Hello{Build: "small"}, figure1()...)
	testenv.Must(t, r.writer.Save())
	before := stateSize(t, config.State)
	testenv.Must(t, r.Drop("large"))
	if after := stateSize(t, config.State); after > before/20 {
		t.Errorf("the file has shrunk from %d bytes to %d", before, after)
	}
	small.publish(seedRecord(9, "later", "later", 9))
	small.Detach()
	testenv.Must(t, r.Close())
	r = mustOpen(t, config)
	defer r.Close()
	if left := r.Status(); len(left) != 1 || left[0].Seeds != 6 {
		t.Errorf("the other campaign is now %+v", left)
	}
}

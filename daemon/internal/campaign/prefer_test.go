package campaign

import (
	"fmt"
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// In changeCorpus every seed hits hotEdge, and every hundredth hits changedEdge.
const hotEdge, changedEdge, unreachedEdge = 1, 2, 3

var changeWeights = shmproto.Weights{hotEdge: 1, changedEdge: 1, unreachedEdge: 1}

// changeCorpus puts the seeds that reach the change at a disadvantage: they are long, and the
// only ones without an edge of their own.
func changeCorpus(seeds uint32) (records []*shmproto.Record) {
	for entry := range seeds {
		record := seedRecord(entry, "other", fmt.Sprint(entry), hotEdge, 10+entry)
		if entry%100 == 99 {
			record = seedRecord(entry, "change", fmt.Sprintf("%200d", entry), hotEdge, changedEdge)
		}
		records = append(records, record)
	}
	return records
}

// shareOnChange fuzzes in vain for a while, and returns the share of that time on the change.
func (f *testFuzzer) shareOnChange(total time.Duration) float64 {
	var spent, onChange time.Duration
	for spent < total {
		f.request++
		pick, err := f.Next(f.request, false)
		testenv.Must(f.t, err)
		f.Done(f.request, Round{Outcome: shmproto.Fuzzed, Time: pick.Limit, Execs: 100})
		spent += pick.Limit
		if pick.Name == "change" {
			onChange += pick.Limit
		}
	}
	return onChange.Seconds() / spent.Seconds()
}

func TestWeightsDrawTheTimeToAChange(t *testing.T) {
	t.Parallel()
	corpus := changeCorpus(2000)
	for _, when := range []string{"never", "before the seeds", "amid the seeds", "before a load", "withdrawn"} {
		t.Run(when, func(t *testing.T) {
			config := configFor(t, "auto")
			config.State = t.TempDir()
			r := mustOpen(t, config)
			t.Cleanup(func() { _ = r.Close() })
			preferIf := func(now string) (withdraw func()) {
				if now != when {
					return func() {}
				}
				withdraw, err := r.Prefer("build", changeWeights)
				testenv.Must(t, err)
				return withdraw
			}
			preferIf("before the seeds")
			f := attachFuzzer(t, r, corpus[:900]...)
			preferIf("amid the seeds")
			f.publish(corpus[900:]...)
			preferIf("withdrawn")()
			if when == "before a load" {
				f.Detach()
				testenv.Must(t, r.Close())
				r = mustOpen(t, config)
				preferIf(when)
				f = attachFuzzer(t, r, corpus...)
			}
			defer f.Detach()
			f.measured()

			early, late := f.shareOnChange(5*time.Second), f.shareOnChange(time.Minute)
			t.Logf("the change had %.3f of the first 5 s, and %.3f of the next minute", early, late)
			preferred := f.status().Preferred
			if when == "never" || when == "withdrawn" {
				if preferred != nil || late > 0.05 {
					t.Errorf("without weights, status has %v and the change %.2f of the time", preferred, late)
				}
				return
			}
			if want := (status.Preferred{Edges: 3, Reached: 2, Seeds: 2000}); preferred == nil || *preferred != want {
				t.Errorf("status has %v, want %v", preferred, want)
			}
			if early < 0.5 || late < 0.7 || late > 0.95 {
				t.Error("the change should have most of the time at first, and never all of it")
			}
		})
	}
}

func TestWeightsLeadACycleOfThePapersPolicies(t *testing.T) {
	r := mustOpen(t, configFor(t, "avg/norm"))
	_, err := r.Prefer("build", changeWeights)
	testenv.Must(t, err)
	attachFuzzer(t, r, changeCorpus(300)...).expect("change change change other")
}

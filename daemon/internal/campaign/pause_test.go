package campaign

import (
	"testing"
	"time"

	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestThePauseOfAHarnessIsNoFaultAndCostsItsSeedNothing(t *testing.T) {
	project := t.TempDir()
	testenv.Must(t, (&status.Summary{Targets: "fuzzers"}).Write(project))
	for output, takesTurns := range map[string]bool{status.Harness{Name: "a"}.Output(project): true, project: false} {
		client := attachAs(t, mustOpen(t, configFor(t, "auto")), Hello{Build: "a", Output: output}, figure1()...)
		client.take()
		f := client.fuzzer.Load()
		f.campaign.mu.Lock()
		f.health.lastHeard = time.Now().Add(-time.Hour)
		seed := f.leases[client.request].seed
		fault := f.fault(time.Now())
		f.campaign.mu.Unlock()

		client.Done(client.request, Round{Outcome: shmproto.Fuzzed, Time: time.Hour})
		spent := f.corpus.seeds.At(seed).Spent
		if (fault.code == status.Frozen) == takesTurns || (spent < time.Minute) != takesTurns {
			t.Errorf("%s: the fault is %q, and the seed has had %v", output, fault.code, spent)
		}
	}
}

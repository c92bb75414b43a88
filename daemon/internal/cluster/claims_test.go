package cluster

import (
	"slices"
	"testing"

	"github.com/dsssched/dsssched/shmproto/status"
)

func TestMachinesDivideACycle(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	seeds := numbered("seed", 30)
	var machines []*machine
	var picked []string
	var rounds []func()
	join := func() {
		m := startMachine(t, server.where())
		m.find(seeds...)
		machines, rounds = append(machines, m), append(rounds, func() {})
	}
	// A machine takes its next pick before it ends its last, so that the others' count
	// of claims shows when they have heard of each.
	step := func(i int) {
		awaitClaims := func(extra int) {
			for j, m := range machines {
				if j != i {
					m.until("the claims are known", claimCount(2+extra))
				}
			}
		}
		input, done := machines[i].pick()
		if slices.Contains(picked, input) {
			t.Fatalf("machine %d picked %s again, after %v", i, input, picked)
		}
		awaitClaims(1)
		rounds[i]()
		awaitClaims(0)
		picked, rounds[i] = append(picked, input), done
	}
	for i := range 3 {
		join()
		machines[i].until("it knows the claims", claimCount(i))
		input, done := machines[i].pick()
		picked, rounds[i] = append(picked, input), done
	}
	for _, m := range machines {
		m.until("all have met", claimCount(2))
	}
	for len(picked) < len(seeds) {
		step(len(picked) % 3)
	}
	slices.Sort(picked)
	if len(slices.Compact(picked)) != len(seeds) {
		t.Errorf("one cycle had the picks %v", picked)
	}
}

func TestALateMachineGoesOnWithTheCycle(t *testing.T) {
	t.Parallel()
	server := startServer(t)
	a, seeds := startMachine(t, server.where()), numbered("seed", maxTurns+100)
	a.find(seeds...)
	a.settle()
	for range len(seeds) + 1 { // the last is in cycle 2, which shows when all have been heard of
		_, done := a.pick()
		done()
	}
	a.stop()

	b := startMachine(t, server.where())
	b.await(seeds...)
	b.until("it has the turns", func(status.ClusterCampaign) bool { return b.status().Campaigns[0].Cycle == 2 })
}

func claimCount(n int) func(status.ClusterCampaign) bool {
	return func(c status.ClusterCampaign) bool { return c.Claims == n }
}

package steering

import (
	"os"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// startOnStairs fuzzes testdata/stairs.c. After the dry run the lift closes, or an explorer might draw
// it for a seed. Then the relay multiplies each round's executions, so that a stall comes at once.
func startOnStairs(t *testing.T, c client, settings ...string) *job {
	seeds, counts := []string{"a-lift...."}, []byte{1, 2, 3, 4, 8, 16, 40, 200}
	for _, first := range counts {
		for _, second := range counts[:5] {
			seeds = append(seeds, string([]byte{first, second})+"@@@@@@@@")
		}
	}
	w := newWorkspace(t, seeds...)
	w.set(settings...)
	daemon := testenv.StartDaemon(t, "--policy", "auto")
	testenv.Must(t, os.WriteFile(w.path("lift"), nil, 0o644))
	startRelay(t, w.socket, daemon.Socket, func(m *shmproto.Message) {
		if m.Op == shmproto.OpDone {
			_ = os.Remove(w.path("lift")) // it is gone after the first round
			m.Execs *= 1_000_000
		}
	})
	return w.start(fuzzing(c.fuzzer, c.runtime.Target(t, sources+"stairs.c"), "-S", "tested"))
}

func exploresInAStall(t *testing.T, c client) {
	j := startOnStairs(t, c)
	j.until("it has climbed the stairs", func() bool { return len(j.entries("tested", afl.Crashes)) > 0 })
	if crash := j.entries("tested", afl.Crashes)[0].Path; !strings.Contains(crash, "op:explorer") {
		t.Errorf("the crash is %s", crash)
	}
	j.until("status shows the explorer's time", func() bool { return j.fuzzer("tested").ExploredSeconds > 0 })
}

func exploresOnlyIfItMay(t *testing.T, c client) {
	j := startOnStairs(t, c, "DSSSCHED_NO_EXPLORERS=1")
	j.until("it has fuzzed many picks", func() bool { return j.fuzzer("tested").Fuzzed >= 20 })
	if f := j.fuzzer("tested"); f.ExploredSeconds > 0 {
		t.Errorf("status has %+v", f)
	}
}

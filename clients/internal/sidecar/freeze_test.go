package sidecar

import (
	"bufio"
	"context"
	"os/exec"
	"slices"
	"testing"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestAFuzzerWhoseTargetSpinsIsNotLeftFrozen(t *testing.T) {
	cmd := exec.Command("sh", "-c", "while :; do :; done & echo; wait")
	forkserver.Guard(cmd)
	printed, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	p, err := Start(cmd)
	testenv.Must(t, err)
	defer p.Stop(t.Context())
	_, err = bufio.NewReader(printed).ReadByte()
	testenv.Must(t, err)

	ctx, cancel := context.WithCancel(t.Context())
	cancel() // which leaves it one try
	if p.Freeze(ctx) != nil {
		t.Error("nothing would end the run")
	}
	if slices.ContainsFunc(threadsBelow(p.PID()), func(t thread) bool { return t.State == "T" }) {
		t.Error("the fuzzer is still stopped")
	}
}

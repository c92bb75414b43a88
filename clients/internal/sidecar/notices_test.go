package sidecar

import (
	"slices"
	"testing"

	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/shmproto/status"
)

func TestEachNoticeIsGivenWhenItArises(t *testing.T) {
	notices := &Notices{}
	for i, step := range []struct {
		warnings []safetext.Text
		faults   [2]safetext.Text
		want     []string
	}{
		{},
		{faults: [2]safetext.Text{"is silent for 59s"}, want: []string{"FAULT: f1 is silent for 59s"}},
		{faults: [2]safetext.Text{"is silent for 1m0s"}},
		{faults: [2]safetext.Text{"is silent for 1m1s", "is silent for 9s"},
			want: []string{"FAULT: f2 is silent for 9s"}},
		{faults: [2]safetext.Text{"", "takes no pick"},
			want: []string{"f1 is over its fault", "FAULT: f2 takes no pick"}},
		{faults: [2]safetext.Text{"is silent for 9s", "takes no pick"}, want: []string{"FAULT: f1 is silent for 9s"}},
		{warnings: []safetext.Text{"full"},
			want: []string{"warning: full", "f1 is over its fault", "f2 is over its fault"}},
		{warnings: []safetext.Text{"full"}},
	} {
		fuzzers := []status.Fuzzer{{Name: "f1", PID: 1, Fault: step.faults[0]},
			{Name: "f2", PID: 2, Fault: step.faults[1]}}
		for i, f := range fuzzers {
			fuzzers[i].FaultCode = status.FaultCode(f.Fault[:min(len(f.Fault), len("is silent"))])
		}
		document := &status.Document{Campaigns: []status.Campaign{{Fuzzers: fuzzers}}}
		for _, warning := range step.warnings {
			document.Warn("save", string(warning))
		}
		got := notices.Next(document)
		if !slices.Equal(got, step.want) {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

package main

import (
	"os/exec"
	"strings"
	"testing"
)

func TestSummariesThatDoNotCountAsSteered(t *testing.T) {
	const share = "% of the fuzzing time was spent on our picks"
	for log, want := range map[string]steering{
		"dsssched: t: 98.6" + share: {98.6, ""},
		"dsssched: t: 12.0" + share: {12, "only 12.0" + share},
		"":                          {0, "dsssched reported no fuzzing time"},
		"dsssched: t: 90.0" + share + "\ndsssched: FAULT: the fuzzer ignores picks\n": {90, "FAULT: the fuzzer ignores picks"},
		"dsssched: the fuzzer was never steered: it attached, but took no pick\n":     {0, "the fuzzer was never steered: it attached, but took no pick"},
	} {
		if got := readSteering(log); got != want {
			t.Errorf("%q: got %v, want %v", log, got, want)
		}
	}
}

// The summary is read as text, so this test holds dsssched to its words.
func TestSummariesOfRealRuns(t *testing.T) {
	enterWithMaze(t)
	write(t, "in/seed", "aaaa")
	summary := func(fuzzer ...string) steering {
		t.Helper()
		cmd := exec.Command("dsssched", append([]string{"run", "--"}, fuzzer...)...)
		cmd.Env = trial{}.environment()
		log, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("%v\n%s", err, log)
		}
		return readSteering(plainText(log))
	}
	if got := summary("afl-fuzz", "-E", "2000", "-t", "5000", "-i", "in", "-o", "out", "--", "./maze"); got.Percent == 0 {
		t.Errorf("afl-fuzz: %+v", got)
	}
	if got := summary("true"); !strings.Contains(got.Failure, "never attached") {
		t.Errorf("a program that does not attach: %+v", got)
	}
}

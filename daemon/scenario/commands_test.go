package scenario

import (
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/clients/dss"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestMistakesAreNamed(t *testing.T) {
	socket := testenv.Socket(t)
	for words, arguments := range map[string][]string{
		"--polcy":             {"serve", "--polcy", "avg/norm"},
		`"mean"`:              {"run", "--policy", "mean/norm", "--", "true"},
		`"bytes"`:             {"serve", "--bits", "bytes"},
		`"lots"`:              {"serve", "--max-memory", "lots"},
		"/no/such/folder/log": {"run", "--pick-log", "/no/such/folder/log", "--", "true"},
		"/dev/null/state":     {"serve", "--socket", socket, "--state", "/dev/null/state"},
		"no fuzzer":           {"run"},
		"no-such-fuzzer":      {"run", "--", "no-such-fuzzer"},
		"no daemon answers":   {"status", "--socket", socket},
		`"stats"`:             {"stats"},
	} {
		output, exit := dsssched(t, arguments...)
		if expectText(t, output, words); exit != 1 {
			t.Errorf("%v: exit %d", arguments, exit)
		}
	}
}

func TestStatusNamesTheKernel(t *testing.T) {
	daemon := testenv.NewDaemon(t)
	daemon.Env = []string{"DSSSCHED_KERNEL=portable"}
	daemon.Start()
	if got := daemon.Status().Kernel; got != "portable" {
		t.Errorf("kernel %q", got)
	}
	t.Setenv("DSSSCHED_KERNEL", "mmx")
	output, _ := dsssched(t, "status", "--socket", daemon.Socket)
	expectText(t, output, "DSSSCHED_KERNEL", "mmx")
}

func TestStatusText(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	client, err := dss.Attach(dss.Options{
		Socket: daemon.Socket, Build: "b", Target: "/x/parser", Name: "odd\x1b[2J", Patience: 1 << 40,
	})
	must(t, err)
	defer client.Close()
	publish(t, client, 0, 5)
	fuzz(t, client, 3)
	_, err = client.Next(t.Context())
	must(t, err)
	output, _ := dsssched(t, "status", "--socket", daemon.Socket)
	expectText(t, output, "parser (build b): steering 1 fuzzer", "5, 2 never picked",
		"4, 100.0% really fuzzed; 0 fallbacks", `"odd\x1b[2J"`)
}

func TestEachBuildHasACampaignThatCanBeDropped(t *testing.T) {
	daemon := testenv.StartDaemon(t)
	for build, seeds := range map[string]int{"old-1": 3, "old-2": 4, "new": 5} {
		client := attach(t, daemon, build)
		if publish(t, client, 0, seeds); build != "new" {
			must(t, client.Close())
		}
	}
	testenv.Eventually(t, "the old builds' clients have left", func() (left bool) {
		clients := 0
		for _, c := range daemon.Status().Campaigns {
			clients += c.Clients
		}
		return clients == 1
	})
	campaigns := func(wantExit int, words string, arguments ...string) {
		t.Helper()
		output, exit := dsssched(t, append([]string{"campaigns"}, arguments...)...)
		if expectText(t, output, words); exit != wantExit {
			t.Errorf("%v: exit %d", arguments, exit)
		}
	}
	campaigns(0, "old-2  4 ", "--socket", daemon.Socket)
	campaigns(1, "2 campaigns begin", "drop", "old", "--socket", daemon.Socket)
	campaigns(1, "in use", "drop", "n", "--socket", daemon.Socket)
	campaigns(1, "a daemon is using", "--state", daemon.State)
	campaigns(0, "dropped old-1", "drop", "old-1", "--socket", daemon.Socket)
	daemon.Stop(syscall.SIGTERM)
	campaigns(0, "dropped old-2", "drop", "old", "--state", daemon.State)
	daemon.Start()
	if got := daemon.Status().Campaigns; len(got) != 1 || got[0].Build != "new" || got[0].Seeds != 5 {
		t.Errorf("left: %+v", got)
	}
}

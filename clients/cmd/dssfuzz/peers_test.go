package main

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// In these tests "#gone" and "#grab" are inputs whose coverage no mutation finds.

func TestSyncsBothWaysWithAFL(t *testing.T) {
	testenv.Need(t, "afl-fuzz")
	for ours, theirs := range map[string]string{"-M": "-S", "-S": "-M"} {
		t.Run(ours, func(t *testing.T) {
			w := newWorkspace(t)
			w.seeds("ours", "#gone")
			w.seeds("theirs", "#grab")
			afl := "AFL_IMPORT_FIRST=1 afl-fuzz -o out -t 60000 " + theirs + " afl"
			w.expect(afl+" -i theirs -E 20 -- ./maze @@", 0)
			dssfuzz := w.start("log", "dssfuzz -i ours -o out -t 60000 "+ours+" dss -- ./maze @@")
			w.await("out/dss/queue/*sync:afl,src:000000*", "#grab")
			_ = dssfuzz.Process.Signal(syscall.SIGSTOP) // it keeps its role, and leaves the CPU to the other
			defer stop(dssfuzz, syscall.SIGKILL)
			w.start("afl.log", afl+" -i - -- ./maze @@")
			w.await("out/afl/queue/*sync:dss,src:000000*", "#gone")
		})
	}
}

func TestEitherFuzzerResumesTheOthersRun(t *testing.T) {
	testenv.Need(t, "afl-fuzz")
	w := newWorkspace(t)
	w.seeds("in", "#grab")
	w.expect("dssfuzz -i in -o out -t 60000 -E 200 -- ./loop", 0)
	w.expect("afl-fuzz -i - -o out -t 60000 -E 1000 -- ./loop", 0)
	w.expect("dssfuzz -i - -o out -E 3000 -- ./loop", 0, "stopped after")
	w.await("out/default/queue/id:*", "#grab")
}

func TestAFLsToolsReadTheOutput(t *testing.T) {
	testenv.Need(t, "afl-whatsup", "afl-plot", "gnuplot")
	w := newWorkspace(t)
	w.seeds("in", "hello", "FUZx")
	w.expect("dssfuzz -i in -o out -s 1 -t 60000 --stop-at-crash -- ./loop", 0, "crashes 1")
	w.expect("afl-whatsup -d out", 0, ">>> ./loop", "crashes saved 1 (!)", "Crashes saved : 1")
	w.expect("afl-plot out/default plots", 0, "All done")
	for _, name := range []string{"edges", "exec_speed", "high_freq", "low_freq"} {
		if !strings.HasPrefix(w.read("plots/"+name+".png"), "\x89PNG") {
			t.Errorf("no plot of %s", name)
		}
	}
}

func TestUnderDssschedRun(t *testing.T) {
	w := newWorkspace(t)
	run := w.start("log", "dsssched run --policy avg/norm --pick-log picks -- dssfuzz -i in -o out -- ./loop")
	w.await("picks", `"outcome":"fuzzed"`)
	w.await("picks", `"name":"id:000001,src:000000`)
	w.await("log", "chooses the seeds")
	if status := stop(run, syscall.SIGTERM); status != 0 || !strings.Contains(w.read("log"), "stopped after") {
		t.Errorf("status %d", status)
	}
}

func TestJoinsALateDaemonAndOutlivesIt(t *testing.T) {
	w, daemon := newWorkspace(t), testenv.NewDaemon(t)
	w.seeds("other", "#grab")
	fuzzer := w.start("log", "DSSSCHED_SOCKET="+daemon.Socket+" dssfuzz -i in -o out -- ./maze")
	w.await("log", "fuzzing alone, in plain order, until it answers")
	daemon.Start()
	w.await("log", "chooses the seeds")

	other := w.start("other.log", "DSSSCHED_SOCKET="+daemon.Socket+" dssfuzz -i other -o elsewhere -- ./maze")
	w.await("out/default/queue/*sync:dsssched*", "#grab")
	stop(other, syscall.SIGKILL)

	daemon.Stop(syscall.SIGKILL)
	testenv.Eventually(t, "it is alone again", func() bool {
		return strings.Count(w.read("log"), "until it answers") == 2
	})
	if status := stop(fuzzer, syscall.SIGINT); status != 0 {
		t.Errorf("status %d", status)
	}
}

func TestDaemonSeesAllThatTheFuzzerDoes(t *testing.T) {
	w, daemon := newWorkspace(t), testenv.StartDaemon(t, "--policy=auto")
	w.seeds("in", "hello", "FUZx", "xx")
	w.seeds("out/peer/queue", "#grab")
	w.start("log", "DSSSCHED_SOCKET="+daemon.Socket+" dssfuzz -i in -o out -t 60000 -- ./loop")
	testenv.Eventually(t, "a pick has had partners and a limit, and a round has crashed", func() bool {
		log := testenv.ReadFiles(t, daemon.PickLog)[0]
		return strings.Contains(log, `"partners":[`) && strings.Contains(log, `"limit":0.0`) &&
			strings.Contains(log, `"crashes":1`)
	})
	testenv.Eventually(t, "status has the fuzzer's counts", func() bool {
		var status struct {
			Campaigns []struct {
				Group                   string
				Execs, Imports, Crashes int
				Share                   float64 `json:"steered_share"`
			}
		}
		text, err := w.command("dsssched status --json --socket " + daemon.Socket).Output()
		testenv.Must(t, err)
		testenv.Must(t, json.Unmarshal(text, &status))
		c := status.Campaigns[0]
		return strings.HasSuffix(c.Group, "/out") && c.Execs > 0 && c.Imports == 1 && c.Crashes > 0 &&
			c.Share > 0 && c.Share <= 1
	})
}

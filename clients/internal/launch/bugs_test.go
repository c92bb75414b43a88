package launch

import (
	"os"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/clients/target"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestACrashOutlastsAFailedReplay(t *testing.T) {
	const script = "#!/bin/sh\nkill -KILL $$\n"
	w := &workshop{t: t, folder: t.TempDir()}
	w.write("target", script)
	w.write("crash", "x")
	build, err := target.Open(target.Settings{Command: []string{w.path("target"), "@@"}})
	testenv.Must(t, err)
	session, err := triage.Open(triage.Options{Builds: []*target.Build{build}, Timeout: time.Minute})
	testenv.Must(t, err)
	defer build.Close()
	h := &hunt{session: session, output: w.path("out"), cores: 1, listed: map[string]bool{}}
	h.enqueue(triage.Input{Path: w.path("crash"), Role: triage.Crash})

	testenv.Must(t, os.Remove(w.path("target")))
	if h.keepUp(t.Context(), t.Context()) == nil {
		t.Fatal("a replay without a target gives no error")
	}
	w.write("target", script)
	_, err = h.catchUp(t.Context(), 0)
	testenv.Must(t, err)
	if count := h.bugs().Count; count != 1 {
		t.Errorf("there are %d bugs, want 1", count)
	}
}

// On the plain build the files that begin with "a" have one coverage.
func TestPruneKeepsAFileThatHangsOnlyAVariant(t *testing.T) {
	const source = "clients/internal/launch/testdata/stall.c"
	afl := testenv.InstalledAFL
	w := newWorkshop(t, afl)
	w.install("target", afl.Target(t, source))
	w.install("variant", afl.Target(t, source, "-DSTALL"))
	w.write("corpus/needed", "a")
	w.write("corpus/other", "b")
	w.write("corpus/redundant", "aaaa")
	w.write("corpus/stalls", "a stall")
	j := w.start("--jobs=2", "--prune", "--variant=./variant", "--", "./target")
	j.awaitSteering(2)
	if exit := j.stop(syscall.SIGTERM); exit != 0 {
		t.Fatalf("the exit status is %d", exit)
	}
	if names := w.corpusNames(); !slices.Contains(names, "stalls") || slices.Contains(names, "redundant") {
		t.Errorf("the corpus has %q", names)
	}
}

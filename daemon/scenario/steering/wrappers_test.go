package steering

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/dsssched/dsssched/shmproto/places"
	"github.com/dsssched/dsssched/shmproto/safetext"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func (w *workspace) expectStateInTheOutput() {
	w.t.Helper()
	found, _ := filepath.Glob(w.path("*", ".dsssched", "state.db"))
	if !slices.Equal(found, []string{w.path("out", ".dsssched", "state.db")}) {
		w.t.Errorf("the state is in %q", found)
	}
}

// SIGTERM kills time and a script, and neither tells its fuzzer.
func TestWrappersHideNeitherTheOutputNorASignal(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "time")
	wrappers := []string{"stdbuf -oL", "time -o times", "env A=b nice timeout 600", "stdbuf -oL ./forward.sh"}
	for _, wrapper := range wrappers {
		t.Run(wrapper, func(t *testing.T) {
			w := newWorkspace(t, "hello")
			w.set("PAINTER_PAUSE=1000")
			w.writeScript("forward.sh", `"$@"; echo after`)
			j := w.start(append(strings.Fields(wrapper), w.paint(testenv.InstalledAFL)...))
			j.fuzzMore("default", 1)
			fuzzer := w.fuzzer("default").PID
			testenv.Must(t, j.cmd.Process.Signal(syscall.SIGTERM))
			testenv.Eventually(t, "the run ends", j.hasEnded)
			testenv.ExpectText(t, j.output(), "We're done here", "really fuzzed")
			if executable, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", fuzzer)); err == nil {
				t.Errorf("%s outlives the run", executable)
			}
			w.expectStateInTheOutput()
		})
	}
}

func TestDssfuzzWithLongFlags(t *testing.T) {
	w := newWorkspace(t, "hello")
	dssfuzz, painted := testenv.Program(t, "dssfuzz"), painter(t, testenv.InstalledAFL)
	w.start([]string{dssfuzz, "--input", "in", "--output=out", "-E", "200", painted}).wait()
	w.expectStateInTheOutput()
}

// As `cargo afl fuzz` does, the wrapper runs another version than the one on PATH. That one
// would resume without calibrating, if it were let.
func TestAWrapperWithItsOwnAFL(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]struct{ call, text string }{
		"given the options":   {"./wrapper afl fuzz -i %s -o out ./target", `shift 2; exec "$FUZZER" "$@"`},
		"holding the options": {"./wrapper %s", `exec "$FUZZER" -i "$1" -o out ./target`},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkspace(t, member('A', 0), member('B', 0), "hello")
			w.set("PAINTER_PAUSE=1000", "FUZZER="+testenv.SidAFL.Fuzz(t))
			w.writeScript("wrapper", script.text)
			testenv.Must(t, os.Symlink(painter(t, testenv.SidAFL), w.path("target")))
			for _, input := range []string{"in", "-"} {
				j := w.start(strings.Fields(fmt.Sprintf(script.call, input)))
				j.fuzzMore("default", 3)
				j.until("the daemon holds the queue", func() bool { return w.fuzzer("default").Seeds >= 3 })
				j.stop()
			}
			w.expectStateInTheOutput()
		})
	}
}

func TestScriptsThatHoldTheWholeCommandShareTheOutputsDaemon(t *testing.T) {
	w := newWorkspace(t, "hello")
	w.set("PAINTER_PAUSE=1000", "DSSSCHED_SOCKET=")
	quoted := safetext.Command(painter(t, testenv.InstalledAFL))
	w.writeScript("fuzz.sh", `OUT=out; afl-fuzz -S "$1" -i in -o "$OUT" -- `+quoted)
	var jobs []*job
	for _, name := range []string{"one", "two"} {
		j := w.start([]string{"./fuzz.sh", name})
		jobs = append(jobs, j)
		var err error
		w.socket, err = places.RunSocket(w.path("out", ".dsssched"))
		testenv.Must(t, err)
		j.until(name+" is steered by that daemon", func() bool { return w.fuzzer(name).Fuzzed > 0 })
	}
	w.expectStateInTheOutput()
	testenv.Must(t, jobs[0].cmd.Process.Signal(syscall.SIGTERM))
	testenv.Eventually(t, "the first run ends", jobs[0].hasEnded)
	testenv.ExpectText(t, jobs[0].output(), "with 1 still attached")
	jobs[1].fuzzMore("two", 2)
}

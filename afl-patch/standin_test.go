package aflpatch

import (
	"bufio"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// host is a running testdata/host.c.
type host struct {
	t        *testing.T
	cmd      *exec.Cmd
	in       io.WriteCloser
	out      *bufio.Reader
	warnings *strings.Builder
}

func startHost(t *testing.T, program, socket string, seeds ...string) *host {
	cmd := exec.CommandContext(t.Context(), program, append([]string{t.TempDir()}, seeds...)...)
	var warnings strings.Builder
	cmd.Env, cmd.Stderr = []string{"DSSSCHED_SOCKET=" + socket}, &warnings
	in, err := cmd.StdinPipe()
	testenv.Must(t, err)
	out, err := cmd.StdoutPipe()
	testenv.Must(t, err)
	testenv.Must(t, cmd.Start())
	return &host{t, cmd, in, bufio.NewReader(out), &warnings}
}

// round returns the entry that was fuzzed, and where the host's own walk stands.
func (h *host) round() (fuzzed, cursor int) {
	h.t.Helper()
	fmt.Fprintln(h.in)
	_, err := fmt.Fscanln(h.out, &fuzzed, &cursor)
	testenv.Must(h.t, err)
	return fuzzed, cursor
}

// finish returns the lines for fuzzer_stats.
func (h *host) finish() string {
	h.t.Helper()
	h.in.Close()
	stats, err := io.ReadAll(h.out)
	testenv.Must(h.t, err)
	if err := h.cmd.Wait(); err != nil || strings.Contains(h.warnings.String(), "is left to the fuzzer's own order") {
		h.t.Errorf("%v: %s", err, h.warnings)
	}
	return string(stats)
}

func TestHooksInAStandInHost(t *testing.T) {
	for name, define := range map[string]string{"AFL++": "-UCLASSIC", "AFL": "-DCLASSIC"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := scripted.Compile(t, "afl-patch/testdata/host.c", filepath.Join(t.TempDir(), "host"),
				append([]string{define}, scripted.Sanitizers...)...)
			t.Run("unconfigured", func(t *testing.T) { testOwnOrder(t, program, "", "") })
			t.Run("no daemon", func(t *testing.T) {
				counts := "dsssched_attached : 0\ndsssched_picks    : 0\ndsssched_fallback : 4\n"
				testOwnOrder(t, program, testenv.Socket(t), counts)
			})
			t.Run("steered", func(t *testing.T) { testSteering(t, program) })
		})
	}
}

func testOwnOrder(t *testing.T, program, socket, wantStats string) {
	h := startHost(t, program, socket, "a", "b", "c", "d")
	for _, want := range []int{0, 2, 0, 2} {
		if fuzzed, _ := h.round(); fuzzed != want {
			t.Errorf("fuzzed %d, want %d", fuzzed, want)
		}
	}
	if stats := h.finish(); stats != wantStats {
		t.Errorf("got %q, want %q", stats, wantStats)
	}
}

func testSteering(t *testing.T, program string) {
	var wish atomic.Uint32
	wish.Store(1)
	daemon := scripted.Start(t, testenv.Socket(t), scripted.Picking(func([]uint32) uint32 { return wish.Load() }))
	h := startHost(t, program, daemon.Socket, "a", "bbbb", "!disabled", "?uncalibrated", "e")
	roundsUntil := func(what string, done func(fuzzed int) bool) {
		t.Helper()
		testenv.Eventually(t, what, func() bool {
			fuzzed, _ := h.round()
			return done(fuzzed)
		})
	}

	// Left alone, the host would fuzz no odd entry.
	roundsUntil("the pick is fuzzed", func(fuzzed int) bool { return fuzzed == 1 })
	roundsUntil("an entry without a trace has its turn", func(fuzzed int) bool { return fuzzed == 3 })
	testenv.Eventually(t, "the host's own walk goes on beneath the picks", func() bool {
		fuzzed, cursor := h.round()
		return fuzzed == 1 && cursor == 0
	})

	daemon.Offer([]byte("a known edge"), nil, []byte(strings.Repeat("large", 100)), []byte("new"))
	roundsUntil("the new input is imported", func(int) bool { return daemon.Entries()[5] != nil })
	wish.Store(5)
	roundsUntil("the import is picked", func(fuzzed int) bool { return fuzzed == 5 })
	wish.Store(2)
	roundsUntil("the disabled entry is refused", func(int) bool { return outcomes(daemon, shmproto.Refused) > 0 })
	if stats := h.finish(); !strings.HasPrefix(stats, "dsssched_attached : 1\n") {
		t.Errorf("got %q", stats)
	}
	daemon.AwaitDeparture()

	entries := daemon.Entries()
	if len(entries) != 4 || entries[2] != nil || entries[3] != nil || entries[5].Name != "5,dsssched" {
		t.Errorf("got %v", entries)
	}
	if got := entries[1]; string(got.Input) != "b" || got.Origin != sha256.Sum256([]byte("bbbb")) ||
		!slices.Equal(got.Trace, shmproto.Trace{'b'<<3 | 2}) {
		t.Errorf("the trimmed pick is %+v", got)
	}
	for _, done := range daemon.Heard(shmproto.OpDone) {
		if done.Outcome == shmproto.Fuzzed && done.Lease != 0 && (done.Execs != 11 || done.Finds != 0) {
			t.Errorf("imports count towards a round: %+v", done)
		}
	}
}

func TestPluginOnlyObservesAnUnknownLayout(t *testing.T) {
	t.Parallel()
	binary := filepath.Join(t.TempDir(), "stranger")
	program := scripted.Compile(t, "afl-patch/testdata/stranger.c", binary, pluginPath(t))
	path := filepath.Join(t.TempDir(), "default", "queue", "id:000000")
	write(t, path, "input")
	daemon := scripted.Start(t, testenv.Socket(t), nil)
	cmd := exec.Command(program, path)
	cmd.Env = []string{"DSSSCHED_SOCKET=" + daemon.Socket}
	stdin, err := cmd.StdinPipe()
	testenv.Must(t, err)
	stranger := startProcess(t, cmd)
	stranger.await("the find arrives", func() bool { return daemon.Entries()[0] != nil })
	stdin.Close()
	<-stranger.exited
	log := string(stranger.log())
	if !strings.Contains(log, "only observing") || !strings.Contains(log, "dsssched afl patch") {
		t.Errorf("it says %q", log)
	}
	daemon.AwaitDeparture()
	reports := daemon.Heard(shmproto.OpReport)
	if !reports[len(reports)-1].Observing || daemon.Heard(shmproto.OpNext) != nil {
		t.Errorf("got %+v", reports)
	}
	if find := daemon.Entries()[0]; !slices.Equal(find.Trace, shmproto.Trace{9000<<3 | 1}) {
		t.Errorf("got %+v", find)
	}
}

func TestAnUnknownVersionIsSteeredOrNamed(t *testing.T) {
	t.Parallel()
	for change, reason := range map[string]string{
		"-DBEFORE_FLAGS":             "",
		"-DBEFORE_DISABLED":          "",
		"-DBEFORE_ID":                "the layout of this afl-fuzz is unknown",
		`-DCALIBRATION="warming up"`: "calibrated no seed",
	} {
		t.Run(change, func(t *testing.T) {
			binary := filepath.Join(t.TempDir(), "future")
			cmd := exec.Command(scripted.Compile(t, "afl-patch/testdata/future.c", binary, change, pluginPath(t)))
			queue := filepath.Join(t.TempDir(), "default", "queue")
			for _, name := range []string{"a", "b", "c"} {
				write(t, filepath.Join(queue, name), name)
				cmd.Args = append(cmd.Args, filepath.Join(queue, name))
			}
			daemon := scripted.Start(t, testenv.Socket(t), scripted.Picking(slices.Max))
			cmd.Env = []string{"DSSSCHED_SOCKET=" + daemon.Socket}
			stdin, err := cmd.StdinPipe()
			testenv.Must(t, err)
			future := startProcess(t, cmd)
			future.await("it is steered, or says why not", func() bool {
				if reason == "" {
					return strings.Contains(string(future.log()), "fuzzed 2")
				}
				return slices.ContainsFunc(daemon.Heard(shmproto.OpReport), func(m shmproto.Message) bool {
					return m.Observing && strings.Contains(m.Text, reason)
				})
			})
			stdin.Close()
			<-future.exited
			entries := daemon.Entries()
			if reason == "" &&
				(len(entries) != 2 || entries[1] != nil || !slices.Equal(entries[2].Trace, shmproto.Trace{102 << 3})) {
				t.Errorf("got %v", entries)
			}
		})
	}
}

func TestEachFileCompilesAlone(t *testing.T) {
	t.Parallel()
	sources, err := filepath.Glob(testenv.Path("afl-patch", "src", "*", "*.c"))
	testenv.Must(t, err)
	// These two are parts of AFL's own file, and the stand-in host compiles them.
	sources = slices.DeleteFunc(slices.DeleteFunc(sources, named("aflpp.c")), named("classic.c"))
	scripted.Compile(t, sources[0], os.DevNull, append(sources[1:], "-fsyntax-only")...)
}

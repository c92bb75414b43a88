package aflpatch

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// These tests give the real afl-fuzz stages that do not fit into a round. Their targets
// sleep, so that a count of executions bounds a round's length on any machine.

const shortLimit = 5 * time.Millisecond

func pickingTheFirst() scripted.Script { return within(shortLimit, scripted.Picking(slices.Min)) }

// checkBounded looks for a round that lasted over twice its limit plus a second.
func checkBounded(t *testing.T, daemon *scripted.Daemon, limit, sleep time.Duration) {
	t.Helper()
	testenv.Eventually(t, "a round has ended", func() bool { return len(daemon.Heard(shmproto.OpDone)) > 0 })
	for _, done := range daemon.Heard(shmproto.OpDone) {
		if time.Duration(done.Execs)*sleep > 2*limit+time.Second {
			t.Errorf("this round was too long: %+v", done)
		}
	}
}

func (f *fuzzer) awaitEntry(what string, matches func(path string) bool) {
	f.t.Helper()
	f.await(what, func() bool { return slices.ContainsFunc(f.queue(), matches) })
}

func named(part string) func(string) bool {
	return func(path string) bool { return strings.Contains(filepath.Base(path), part) }
}

// Debian's 4.04c is left out, for it runs the plain build in place of the CmpLog one.
func TestCmpLogIsFinishedOverSeveralRounds(t *testing.T) {
	t.Parallel()
	const source, sleep, slow = "afl-patch/testdata/colors.c", 20 * time.Millisecond, "-DSLOW=20000"
	for _, afl := range testenv.Scale([]testenv.AFL{testenv.SidAFL}, []testenv.AFL{testenv.TrixieAFL, testenv.SidAFL}) {
		t.Run(string(afl), func(t *testing.T) {
			t.Parallel()
			// Any other entry would need fewer steps, so CmpLog has the first one only.
			daemon := scripted.Start(t, testenv.Socket(t), pickingTheFirst())
			f := integration{afl: afl}.start(t, launch{
				socket: daemon.Socket, target: afl.Target(t, source, slow),
				seeds: seedFolder(t, strings.Repeat("x", 128)),
				role:  "-M", name: "main", flags: []string{"-z", "-c", afl.CmpLog(t, source, slow)},
			})
			f.awaitEntry("the word is found", func(path string) bool {
				return named("op:its")(path) && bytes.Contains(read(t, path), []byte("!UNLOCK!"))
			})
			if rounds := f.rounds(); rounds < 3 {
				t.Errorf("it took only %d rounds", rounds)
			}
			checkBounded(t, daemon, shortLimit, sleep)
		})
	}
}

// AFL++ 4.30 to 5.02 would run the CmpLog build in the target's place.
func TestTheTargetIsFuzzedBesideACmpLogBuild(t *testing.T) {
	t.Parallel()
	afl := testenv.SidAFL
	daemon := scripted.Start(t, testenv.Socket(t), pickingTheFirst())
	target, cmpLog := integration{afl: afl}.words(t), afl.CmpLog(t, "afl-patch/testdata/words.c")
	f := integration{afl: afl}.start(t, launch{socket: daemon.Socket, target: target, flags: []string{"-c", cmpLog}})
	f.awaitFuzzed(daemon, 1)
	pid := f.stat("fuzzer_pid")
	servers := strings.Fields(string(read(t, fmt.Sprintf("/proc/%d/task/%[1]d/children", pid))))
	if len(servers) != 2 {
		t.Fatalf("the fork servers are %q", servers)
	}
	for i, want := range []string{target, cmpLog} {
		if !bytes.Equal(read(t, "/proc/"+servers[i]+"/exe"), read(t, want)) {
			t.Errorf("fork server %d does not run %s", i, want)
		}
	}
}

func TestDeterministicStagesAreFinishedInLaterRounds(t *testing.T) {
	newestAndPatched(t, func(t *testing.T, in integration) {
		const sleep = 8 * time.Millisecond
		daemon := scripted.Start(t, testenv.Socket(t), pickingTheFirst())
		l := launch{
			socket: daemon.Socket, target: in.slowWords(t, int(sleep.Microseconds())), seeds: seedFolder(t, "ab--"),
			role: "-M", name: "main", environ: []string{"DSSSCHED_NO_CROSSOVER=1"},
		}
		if !in.classic {
			l.flags = []string{"-D"}
		}
		f := in.start(t, l)
		f.awaitEntry("a saved step is a find", named("op:det"))
		checkBounded(t, daemon, shortLimit, sleep)
	})
}

func TestTrimmingEndsInTime(t *testing.T) {
	newestAndPatched(t, func(t *testing.T, in integration) {
		const sleep = 8 * time.Millisecond
		// The first half can go at once. In the second each x counts, and every block is tried.
		seed := "ab" + strings.Repeat("-", 2046) + strings.Repeat("x---------------", 128)
		launches := map[string]launch{"alone": {}}
		if !in.classic {
			launches["beside post-processing"] = launch{mutator: usersMutator(t)}
		}
		for name, l := range launches {
			t.Run(name, func(t *testing.T) {
				daemon := scripted.Start(t, testenv.Socket(t), pickingTheFirst())
				l.socket, l.target, l.seeds = daemon.Socket, in.words(t, "-DSLOW=8000"), seedFolder(t, seed)
				f := in.start(t, l)
				f.awaitFuzzed(daemon, 2)
				checkBounded(t, daemon, shortLimit, sleep)
				if size := len(daemon.Entries()[0].Input); l.mutator == "" && size >= len(seed) {
					t.Errorf("the seed still has %d bytes", size)
				}
				f.await("the trimming is reported as cut short", func() bool { return daemon.Totals().CutShort > 0 })
			})
		}
	})
}

// The plug-in has to take its own trimmer out of AFL's hands for that.
func TestAFLTrimsBesidePostProcessing(t *testing.T) {
	t.Parallel()
	fixer := usersMutator(t, "-DONLY_POST_PROCESS")
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		in := integration{afl: afl}
		daemon := scripted.Start(t, testenv.Socket(t), scripted.Picking(slices.Min))
		seeds := seedFolder(t, strings.Repeat("o", 64))
		f := in.start(t, launch{socket: daemon.Socket, target: in.words(t), mutator: fixer, seeds: seeds})
		f.await("the seed is trimmed", func() bool {
			seed := daemon.Entries()[0]
			return seed != nil && len(seed.Input) < 64
		})
	})
}

func TestFallbacksAreBoundedAndReported(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		const sleep = 8 * time.Millisecond
		daemon := scripted.Start(t, testenv.Socket(t), func(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
			if m.Op == shmproto.OpNext {
				return scripted.Silence
			}
			return nil
		})
		slowTarget := in.slowWords(t, int(sleep.Microseconds()))
		f := in.start(t, launch{socket: daemon.Socket, target: slowTarget, role: "-M", name: "main",
			impatient: true})
		f.awaitFuzzed(daemon, 3)
		checkBounded(t, daemon, 250*time.Millisecond, sleep)
		if done := daemon.Heard(shmproto.OpDone)[0]; done.Lease != 0 || done.Execs == 0 {
			t.Errorf("got %+v", done)
		}
	})
}

func TestMutatorOnlyWithPostProcessingAloneStillFuzzes(t *testing.T) {
	t.Parallel()
	only := "AFL_CUSTOM_MUTATOR_ONLY=1"
	fixer := usersMutator(t, "-DONLY_POST_PROCESS")
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		launches := []launch{{mutator: fixer, environ: []string{only}}}
		// The newer ones are unpacked without Python's own library of modules.
		if afl == testenv.InstalledAFL {
			launches = append(launches, launch{environ: append(pythonMutator("fixer"), only)})
		}
		for _, l := range launches {
			daemon := scripted.Start(t, testenv.Socket(t), briefly(inTurn()))
			l.socket, l.role, l.name = daemon.Socket, "-M", "main"
			f := integration{afl: afl}.start(t, l)
			f.awaitEntry("havoc has a find", named("op:havoc"))
			f.stop()
		}
	})
}

func pythonMutator(module string) []string {
	testdata := testenv.Path("afl-patch", "testdata")
	return []string{"PYTHONPATH=" + testdata, "PYTHONDONTWRITEBYTECODE=1", "AFL_PYTHON_MODULE=" + module}
}

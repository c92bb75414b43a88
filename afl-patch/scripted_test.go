package aflpatch

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/shmproto"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// These tests run the real afl-fuzz against a scripted daemon, which shows all
// that it is sent and picks what AFL would not.

func inTurn() scripted.Script {
	turn := 0
	return scripted.Picking(func(numbers []uint32) uint32 {
		turn++
		return numbers[turn%len(numbers)]
	})
}

func choosing(m shmproto.Message, _ scripted.Entries) *shmproto.Message {
	if m.Op != shmproto.OpNext {
		return nil
	}
	return &shmproto.Message{Op: shmproto.OpChoose, ID: m.ID}
}

// within puts a limit on the rounds that a script starts.
func within(limit time.Duration, script scripted.Script) scripted.Script {
	return func(m shmproto.Message, entries scripted.Entries) *shmproto.Message {
		answer := script(m, entries)
		if answer != nil {
			answer.Micros = uint64(limit.Microseconds())
		}
		return answer
	}
}

// briefly keeps a test quick.
func briefly(script scripted.Script) scripted.Script { return within(10*time.Millisecond, script) }

func outcomes(daemon *scripted.Daemon, outcome shmproto.Outcome) int {
	differs := func(m shmproto.Message) bool { return m.Outcome != outcome }
	return len(slices.DeleteFunc(daemon.Heard(shmproto.OpDone), differs))
}

func (f *fuzzer) awaitFuzzed(daemon *scripted.Daemon, picks int) {
	f.t.Helper()
	f.await("picks are fuzzed", func() bool { return outcomes(daemon, shmproto.Fuzzed) >= picks })
}

// showmap returns the traces of a folder's inputs by name, from raw hit counts.
func showmap(t *testing.T, afl testenv.AFL, target, folder string) map[string]shmproto.Trace {
	inputs, maps := t.TempDir(), t.TempDir()
	paths, err := filepath.Glob(filepath.Join(folder, "id:*"))
	testenv.Must(t, err)
	for _, path := range paths { // leaves .state behind
		write(t, filepath.Join(inputs, filepath.Base(path)), string(read(t, path)))
	}
	cmd := exec.Command(afl.Showmap(t), "-r", "-t", "5000", "-i", inputs, "-o", maps, "--", target)
	cmd.Dir = t.TempDir()
	// Versions that load mutators into afl-showmap must not mind the plug-in.
	cmd.Env = append(os.Environ(), "AFL_CUSTOM_MUTATOR_LIBRARY="+pluginPath(t))
	log, _ := cmd.CombinedOutput() // its status only says how the last input ended

	traces := map[string]shmproto.Trace{}
	for _, path := range paths {
		name := filepath.Base(path)
		for line := range strings.Lines(string(read(t, filepath.Join(maps, name)))) {
			var edge, hits uint32
			if _, err := fmt.Sscanf(strings.TrimLeft(line, "0"), "%d:%d", &edge, &hits); err != nil {
				t.Fatalf("%q: %v\n%s", line, err, log)
			}
			class, _ := slices.BinarySearch([]uint32{1, 2, 3, 7, 15, 31, 127}, hits)
			traces[name] = append(traces[name], edge<<3|uint32(class))
		}
	}
	return traces
}

// checkEntries compares what the daemon holds with a stopped fuzzer's queue.
func checkEntries(t *testing.T, f *fuzzer, entries scripted.Entries) {
	t.Helper()
	queue := f.queue()
	traces := showmap(t, f.afl, f.target, filepath.Dir(queue[0]))
	var held []shmproto.Trace
	for number, entry := range entries {
		held = append(held, entry.Trace)
		if entry.Name != filepath.Base(queue[number]) || !slices.Equal(entry.Trace, traces[entry.Name]) ||
			entry.ExecTime == 0 {
			t.Errorf("%s:\n got %+v\nwant trace %v", queue[number], entry, traces[entry.Name])
		}
		// The fuzzer may have been stopped just after trimming.
		if !bytes.Equal(entry.Input, read(t, queue[number])) && int(number) != f.stat("cur_(?:item|path)") {
			t.Errorf("%s: the daemon has the input %q", queue[number], entry.Input)
		}
	}
	// AFL++ disables the seeds that crash or repeat a trace. The last entry may
	// have been stopped in its calibration.
	for _, path := range queue[:len(queue)-1] {
		known := slices.ContainsFunc(held, func(trace shmproto.Trace) bool {
			return slices.Equal(trace, traces[filepath.Base(path)])
		})
		if !known && !bytes.HasPrefix(read(t, path), []byte("crash")) {
			t.Errorf("%s was never published", path)
		}
	}
}

// The plug-in takes traces in one way from 4.04c, and in another from later versions.
func TestEveryKindOfEntryHasItsTrace(t *testing.T) {
	t.Parallel()
	t.Run("oldest", func(t *testing.T) { testEveryKindOfEntryHasItsTrace(t, plugIn) })
	t.Run("newest", func(t *testing.T) { newestAndPatched(t, testEveryKindOfEntryHasItsTrace) })
}

func testEveryKindOfEntryHasItsTrace(t *testing.T, in integration) {
	long := "long" + strings.Repeat("-", 200)
	l := launch{
		target: in.words(t), output: t.TempDir(),
		seeds: seedFolder(t, long, "a x", "a x, the same trace", "crash",
			"b xx", "c xxx", "d "+strings.Repeat("x", 70)),
		environ: []string{"AFL_IMPORT_FIRST=1", "AFL_SKIP_CRASHES=1"},
	}
	write(t, filepath.Join(l.output, "peer", "is_main_node"), "")
	write(t, filepath.Join(l.output, "peer", "queue", "id:000000,orig:a"), "found elsewhere, first")
	write(t, filepath.Join(l.output, "peer", "queue", "id:000001,orig:b"), "found elsewhere, second")

	withName := func(entries scripted.Entries, part string) (found []*shmproto.Record) {
		for _, entry := range entries {
			if strings.Contains(entry.Name, part) {
				found = append(found, entry)
			}
		}
		return found
	}
	socket := testenv.Socket(t)
	daemon := scripted.Start(t, socket, func(m shmproto.Message, entries scripted.Entries) *shmproto.Message {
		if first := withName(entries, "orig:seed0"); m.Op == shmproto.OpNext && first != nil {
			return &shmproto.Message{Op: shmproto.OpPick, ID: m.ID, Entry: uint64(first[0].Entry)}
		}
		return nil
	})
	l.socket = daemon.Socket
	f := in.start(t, l)
	f.await("there are finds, and a seed is trimmed", func() bool {
		first := withName(daemon.Entries(), "orig:seed0")
		return first != nil && len(daemon.Entries()) >= 20 && len(first[0].Input) < len(long)
	})
	f.stop()
	daemon.AwaitDeparture()
	entries := daemon.Entries()
	checkEntries(t, f, entries)
	if first := withName(entries, "orig:seed0")[0]; first.Origin != sha256.Sum256([]byte(long)) || first.Resumed {
		t.Errorf("the trimmed seed is %+v", first)
	}
	if synced := withName(entries, "sync:peer"); len(synced) != 2 {
		t.Errorf("%d synced entries", len(synced))
	}
	for _, entry := range entries {
		if int(entry.Parent) != parent(entry.Name)+1 || entry.Imported != strings.Contains(entry.Name, "sync:") ||
			!entry.Steady {
			t.Errorf("got %+v", entry)
		}
	}
	if disabled := withName(entries, "orig:seed2"); disabled != nil && !in.classic {
		t.Error("a disabled entry is still eligible")
	}
	hello := daemon.Heard(shmproto.OpHello)[0]
	if hello.Name != "one" || hello.Output != l.output || hello.Target != l.target ||
		hello.Build != fmt.Sprintf("%x", sha256.Sum256(read(t, l.target))) {
		t.Errorf("got %+v", hello)
	}

	resumed := len(f.queue())
	daemon = scripted.Start(t, testenv.Socket(t), nil)
	l.socket, l.seeds = daemon.Socket, "-"
	f = in.start(t, l)
	f.await("the resumed run has finds", func() bool { return daemon.Entries()[uint32(resumed+2)] != nil })
	f.stop()
	daemon.AwaitDeparture()
	checkEntries(t, f, daemon.Entries())
	for number, entry := range daemon.Entries() {
		if entry.Resumed != (int(number) < resumed) {
			t.Errorf("%s: resumed is %v", entry.Name, entry.Resumed)
		}
	}
}

// Under each of the user's options, picks are fuzzed and offers are run.
func TestUsersOptionsKeepWorking(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		folder := t.TempDir()
		write(t, filepath.Join(folder, "dictionary"), `word="xxx"`)
		launches := map[string]launch{
			"main node": {role: "-M", name: "main"},
			"dictionary": {
				flags: []string{"-x", filepath.Join(folder, "dictionary")}, environ: []string{"AFL_FAST_CAL=1"},
			},
		}
		if !in.classic {
			mutator := usersMutator(t)
			launches["in order"] = launch{flags: []string{"-Z"}}
			launches["deterministic"] = launch{flags: []string{"-D"}}
			if !in.mentions(t, "outdated CMPLOG") { // later versions refuse the older compilers' builds
				cmpLog := in.afl.CmpLog(t, "afl-patch/testdata/words.c", "-DPERSISTENT")
				launches["CmpLog"] = launch{flags: []string{"-l", "3", "-c", cmpLog}}
			}
			launches["MOpt beside havoc"] = launch{flags: []string{"-L", "-1"}}
			launches["own mutator"] = launch{mutator: mutator}
			launches["own mutator only"] = launch{mutator: mutator, environ: []string{"AFL_CUSTOM_MUTATOR_ONLY=1"}}
			launches["plug-in once more"] = launch{mutator: pluginPath(t)}
		}
		if in.patched && !in.classic {
			launches["MOpt"] = launch{flags: []string{"-L", "0"}}
		}
		if in.mentions(t, "PyImport_Import") {
			launches["Python mutator"] = launch{environ: pythonMutator("mutator")}
		}
		for name, l := range launches {
			t.Run(name, func(t *testing.T) {
				daemon := scripted.Start(t, testenv.Socket(t), briefly(inTurn()))
				l.socket = daemon.Socket
				f := in.start(t, l)
				f.awaitFuzzed(daemon, 3)
				daemon.Offer([]byte("found elsewhere, first"))
				f.await("the offer is queued", func() bool { return len(imports(f)) == 1 })
				f.await("the daemon knows the queue", func() bool {
					return daemon.Entries()[uint32(len(f.queue())-1)] != nil
				})
				hellos, refused := len(daemon.Heard(shmproto.OpHello)), outcomes(daemon, shmproto.Refused)
				if hellos != 1 || refused != 0 {
					t.Errorf("%d connections, %d refusals", hellos, refused)
				}
				if bytes.Contains(f.log(), []byte("only observing")) {
					t.Error("it only observes")
				}
			})
		}
	})
}

func usersMutator(t *testing.T, flags ...string) string {
	library := filepath.Join(t.TempDir(), "own.so")
	return scripted.Compile(t, "afl-patch/testdata/mutator.c", library, append(flags, "-shared", "-fPIC")...)
}

// imports returns the offered inputs that AFL has kept, if they are whole.
func imports(f *fuzzer) []string {
	return slices.DeleteFunc(f.queue(), func(path string) bool {
		if !strings.Contains(filepath.Base(path), "sync:dsssched") {
			return true
		}
		input, _ := os.ReadFile(path) // trimming replaces the file
		return !bytes.HasPrefix(input, []byte("found elsewhere"))
	})
}

func TestABacklogOfOffersIsJudgedByCoverage(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		daemon := scripted.Start(t, testenv.Socket(t), inTurn())
		f := in.start(t, launch{socket: daemon.Socket})
		f.awaitFuzzed(daemon, 1)
		offers := [][]byte{nil, make([]byte, 2<<20), []byte("found elsewhere, first")}
		for i := range 5000 {
			offers = append(offers, fmt.Appendf(nil, "found elsewhere, first and again %d", i))
		}
		start := time.Now()
		daemon.Offer(append(offers, []byte("found elsewhere, second"))...)
		f.await("the last offer is queued", func() bool {
			return slices.ContainsFunc(imports(f), func(path string) bool {
				return bytes.HasSuffix(read(t, path), []byte("second"))
			})
		})
		t.Logf("%d offers took %v", len(offers), time.Since(start))
		if kept := imports(f); len(kept) != 2 {
			t.Errorf("kept %q", kept)
		}
	})
}

// A fresh find has no energy in some versions, and as the last entry it ends
// AFL's cycle each time that it loses the lottery.
func TestTheNewestEntryIsFuzzedWithoutInflatingCycles(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		for _, role := range []string{"-S", "-M"} {
			daemon := scripted.Start(t, testenv.Socket(t), briefly(scripted.Picking(slices.Max)))
			f := in.start(t, launch{socket: daemon.Socket, role: role, name: "one"})
			f.awaitFuzzed(daemon, 20)
			f.stop()
			daemon.AwaitDeparture()
			asked, cycles := len(daemon.Heard(shmproto.OpNext)), f.stat("cycles_done")
			if refused := outcomes(daemon, shmproto.Refused); refused != 0 || cycles > asked {
				t.Errorf("%s: %d refusals and %d cycles in %d picks", role, refused, cycles, asked)
			}
		}
	})
}

func TestFindsComeFromThePickAlone(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		daemon := scripted.Start(t, testenv.Socket(t), briefly(scripted.Picking(func([]uint32) uint32 { return 1 })))
		f := in.start(t, launch{socket: daemon.Socket})
		f.awaitFuzzed(daemon, 10)
		f.await("there is a find", func() bool { return len(f.queue()) > 4 })
		f.stop()
		daemon.AwaitDeparture()
		var reported, fromPick uint64
		for _, done := range daemon.Heard(shmproto.OpDone) {
			reported += done.Finds
		}
		finds := f.queue()[3:]
		for _, path := range finds {
			if parent(path) == 1 {
				fromPick++
			}
		}
		if reported == 0 || reported != fromPick || fromPick != uint64(len(finds)) {
			t.Errorf("of %d finds, %d come from the pick and %d are reported", len(finds), fromPick, reported)
		}
	})
}

func TestAVetoedPickIsRefusedAndFuzzingGoesOn(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "afl-fuzz")
	veto := usersMutator(t, `-DVETO="id:000001"`)
	daemon := scripted.Start(t, testenv.Socket(t), scripted.Picking(func([]uint32) uint32 { return 1 }))
	customOnly := []string{"AFL_CUSTOM_MUTATOR_ONLY=1"}
	f := plugIn.start(t, launch{socket: daemon.Socket, mutator: veto, flags: []string{"-Z"}, environ: customOnly})
	f.await("picks are refused", func() bool { return outcomes(daemon, shmproto.Refused) >= 2 })
	f.awaitRounds(2)
	for _, done := range daemon.Heard(shmproto.OpDone) {
		if done.Outcome == shmproto.Fuzzed && (done.Lease != 0 || done.Entry == 1) {
			t.Errorf("a vetoed pick counts as fuzzed: %+v", done)
		}
	}
}

package aflpatch

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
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

func TestPartsAgreeWithObviousVersions(t *testing.T) { runChecks(t, "parts", nil) }

func TestGoldenMutants(t *testing.T) {
	runChecks(t, "mutants", read(t, testenv.Path("testdata", "golden", "mutants.txt")))
}

func runChecks(t *testing.T, name string, input []byte) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), name)
	cmd := exec.Command(scripted.Compile(t, "afl-patch/testdata/"+name+".c", program, scripted.Sanitizers...))
	cmd.Stdin = bytes.NewReader(input)
	if output, err := cmd.CombinedOutput(); err != nil || string(output) != "ok\n" {
		t.Errorf("%v: %s", err, output)
	}
}

// The token is too long for chance, and its spaces keep it from being one of the target's words.
func TestVariationWritesTheDictionarysTokens(t *testing.T) {
	newestAndPatched(t, func(t *testing.T, in integration) {
		dictionary := filepath.Join(t.TempDir(), "dictionary")
		write(t, dictionary, "\"xx\"\n\"found elsewhere, first\"\n")
		// Our stage comes first, and this limit gives it time enough to leave AFL's none.
		daemon := scripted.Start(t, testenv.Socket(t), within(time.Minute, scripted.Picking(slices.Min)))
		l := launch{socket: daemon.Socket, seeds: seedFolder(t, "ab"), flags: []string{"-x", dictionary}}
		if in.afl != testenv.InstalledAFL || in.patched && in.mentions(t, "skip the enhanced deterministic") {
			l.flags = append(l.flags, "-z")
		}
		in.start(t, l).awaitEntry("the token is written", func(path string) bool {
			input, _ := os.ReadFile(path) // trimming replaces the file
			return named("op:dsssched")(path) && bytes.HasPrefix(input, []byte("found elsewhere, first"))
		})
	})
}

// The target counts the letter x, so mutants of these seeds soon find something.
func TestVariationRunsOnlyWhereItIsWanted(t *testing.T) {
	eachIntegration(t, testVariationRunsOnlyWhereItIsWanted)
}

func testVariationRunsOnlyWhereItIsWanted(t *testing.T, in integration) {
	first := scripted.Picking(slices.Min)
	for name, c := range map[string]struct {
		script scripted.Script
		launch launch
		wanted bool
	}{
		"a pick with a limit": {script: briefly(first), wanted: true},
		"a pick without one":  {script: first},
		"its own choice":      {script: briefly(choosing)},
		"refused":             {script: briefly(first), launch: launch{environ: []string{"DSSSCHED_NO_CROSSOVER=1"}}},
		"own mutator only": {
			script: briefly(first),
			launch: launch{mutator: usersMutator(t), environ: []string{"AFL_CUSTOM_MUTATOR_ONLY=1"}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			daemon := scripted.Start(t, testenv.Socket(t), c.script)
			l := c.launch
			if in.classic && l.mutator != "" {
				l.mutator = "" // the variable alone turns the stage off
			}
			l.socket, l.seeds = daemon.Socket, seedFolder(t, "abxxx", "cdxxxxxx")
			l.environ = append(l.environ, "AFL_DISABLE_TRIM=1")
			f := in.start(t, l)
			varied := func() bool {
				return slices.ContainsFunc(f.queue(), named("op:dsssched"))
			}
			if c.wanted {
				f.await("a variation is queued", varied)
				return
			}
			f.awaitFuzzed(daemon, 4)
			if varied() {
				t.Errorf("the queue is %q", f.queue())
			}
		})
	}
}

// Only a piece of the second seed completes the word.
func TestCrossoverUsesThePicksPartners(t *testing.T) {
	eachIntegration(t, func(t *testing.T, in integration) {
		script := func(m shmproto.Message, entries scripted.Entries) *shmproto.Message {
			if m.Op != shmproto.OpNext {
				return nil
			}
			pick := &shmproto.Message{Op: shmproto.OpPick, ID: m.ID}
			for number, entry := range entries {
				if strings.HasSuffix(entry.Name, "orig:seed0") {
					pick.Entry = uint64(number)
				} else if strings.HasSuffix(entry.Name, "orig:seed1") {
					pick.Partners = shmproto.MakePartners([]uint32{number})
				}
			}
			return pick
		}
		daemon := scripted.Start(t, testenv.Socket(t), briefly(script))
		seeds := seedFolder(t, "found elsewher---------", "----------where, second")
		environ := []string{"AFL_DISABLE_TRIM=1"}
		f := in.start(t, launch{socket: daemon.Socket, seeds: seeds, role: "-M", name: "main", environ: environ})
		f.awaitEntry("the word is complete", func(path string) bool {
			return named("op:dsssched")(path) && strings.HasPrefix(string(read(t, path)), "found elsewhere, second")
		})
	})
}

// Only a lesson can write the phrase. It is added to the notes of a run, for another run to read.
func TestVariationLearnsFromNotes(t *testing.T) {
	t.Parallel()
	const file, phrase = ".dsssched-notes", "found elsewhere, first"
	start := func(t *testing.T, output string) *fuzzer {
		daemon := scripted.Start(t, testenv.Socket(t), within(time.Minute, scripted.Picking(slices.Min)))
		return plugIn.start(t, launch{socket: daemon.Socket, seeds: seedFolder(t, "ab"), output: output})
	}
	teacher := start(t, "")
	teacher.awaitEntry("a variation is queued", named("op:dsssched"))
	teacher.stop()
	notes := read(t, filepath.Join(teacher.output, teacher.name, file))
	notes = fmt.Appendf(notes, "\x00\x00\x00%c%-28s", len(phrase), phrase)
	checksum := fnv.New32a()
	checksum.Write(notes[12:])
	binary.LittleEndian.PutUint32(notes[8:], checksum.Sum32())

	for _, folder := range []string{teacher.name, "peer"} {
		t.Run(folder, func(t *testing.T) {
			output := t.TempDir()
			write(t, filepath.Join(output, folder, file), string(notes))
			write(t, filepath.Join(output, "damaged", file), string(notes[:100]))
			start(t, output).awaitEntry("the lesson is applied", func(path string) bool {
				input, _ := os.ReadFile(path) // trimming replaces the file
				return bytes.HasPrefix(input, []byte(phrase))
			})
		})
	}
}

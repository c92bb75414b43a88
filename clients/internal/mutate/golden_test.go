package mutate

import (
	"encoding/hex"
	"flag"
	"fmt"
	"hash/fnv"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

var update = flag.Bool("update", false, "rewrite the results in testdata/golden/mutants.txt")

// The file explains its lines. afl-patch/testdata/mutants.c is this test for the C mutator.
func TestGoldenMutants(t *testing.T) {
	path := testenv.Path("testdata", "golden", "mutants.txt")
	var m *Mutator
	var options Options
	var inputs []Input
	var rewritten strings.Builder
	for line := range strings.Lines(testenv.ReadFiles(t, path)[0]) {
		words := append(strings.Fields(line), "", "")
		number, _ := strconv.Atoi(words[1])
		bytes, _ := hex.DecodeString(words[1])
		got := line
		switch words[0] {
		case "new":
			m, options, inputs = nil, Options{Longest: number}, nil
		case "word":
			options.Words = append(options.Words, bytes)
		case "code":
			options.Numbers = numbersIn(bytes)
		case "token":
			options.Tokens = append(options.Tokens, bytes)
		case "input":
			inputs = append(inputs, Input{len(inputs), bytes})
		case "rounds":
			if m == nil {
				m = New(1, options)
			}
			got = fmt.Sprintln("rounds", number, goldenRounds(m, inputs, number))
		case "explore":
			got = fmt.Sprintf("explore %d %08x\n", number, goldenExploration(m.Anew(1), inputs, number))
		case "restart":
			notes := m.Notes()
			m = New(1, options)
			m.Resume(notes)
			m.Borrow([][]byte{notes, notes[1:], notes})
			got = fmt.Sprintf("restart %08x\n", checksum(notes))
		}
		if got != line && !*update {
			t.Errorf("got  %swant %s", got, line)
		}
		rewritten.WriteString(got)
	}
	if *update {
		testenv.Must(t, os.WriteFile(path, []byte(rewritten.String()), 0o644))
	}
}

func goldenRounds(m *Mutator, inputs []Input, rounds int) string {
	checksum := fnv.New32a()
	var mutant []byte
	for round := range rounds {
		pick := round % len(inputs)
		m.Aim(inputs[pick], inputs[pick+1:])
		for step := range 50 {
			m.DrawDonor(step%4 > 0)
			mutant = m.Mutate(inputs[step%len(inputs)].Bytes)
			checksum.Write(mutant)
			sum := int(checksum.Sum32() >> 8)
			m.NoteRun(time.Duration(sum%60000) * time.Microsecond)
			if sum%11 == 0 {
				m.NoteFind(sum%100, sum%3 == 0)
			}
		}
	}
	return fmt.Sprintf("%08x %.32x", checksum.Sum32(), mutant)
}

func goldenExploration(m *Mutator, inputs []Input, mutants int) uint32 {
	checksum := fnv.New32a()
	run := func(input []byte) ([]byte, time.Duration) {
		checksum.Write(input)
		counts, sum := make([]byte, 203), checksum.Sum32()>>8
		for i := 1; i < len(input); i++ {
			counts[(int(input[i-1])*31+int(input[i]))%len(counts)]++
		}
		switch sum % 101 {
		case 0:
			return nil, 0
		case 1:
			return counts, 20 * time.Millisecond
		}
		return counts, time.Duration(sum%500) * time.Microsecond
	}
	x := NewExplorer(m, 203, len(inputs)*partShare, 0)
	for i := 0; x.NeedsSeed(); i++ {
		seed := inputs[i%len(inputs)].Bytes
		counts, took := run(seed)
		x.AddSeed(seed, counts, took)
	}
	for range mutants {
		x.Advance()
		x.Judge(run(x.Mutate(x.Donor())))
	}
	return checksum.Sum32()
}

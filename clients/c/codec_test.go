package cclient

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/clients/c/testdata/scripted"
	"github.com/dsssched/dsssched/testdata/testenv"
)

func golden(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(testenv.Path("testdata", "golden", name+".hex"))
	testenv.Must(t, err)
	return regexp.MustCompile(`#.*|\s`).ReplaceAllString(string(text), "")
}

func unhex(t *testing.T, text string) []byte {
	t.Helper()
	data, err := hex.DecodeString(text)
	testenv.Must(t, err)
	return data
}

func TestWritesTheGoldenBytes(t *testing.T) {
	d := openClient(t, testenv.Socket(t))
	for _, op := range []string{"hello", "next", "done", "report", "fetch", "ring"} {
		d.want(golden(t, op), "encode %s", op)
	}

	classified := make([]byte, 70001)
	classified[0], classified[1], classified[5], classified[70000] = 1, 1, 8, 128
	d.want("1", "publish 7 %s 150 1 %s", d.write("id:000007", []byte("hello, world")), d.write("map", classified))
	d.write("id:000007", []byte("hello"))
	d.want(golden(t, "record-seed"), "record")
	d.do("retract 7")
	d.want(golden(t, "record-retraction"), "record")
}

// packets maps the hex of a packet to what the decoder must make of it.
func packets(t *testing.T) map[string]string {
	const (
		pick      = "pick id=300 version=0 entry=70000 count=0 text="
		empty     = " id=0 version=0 entry=0 count=0 text="
		malformed = "malformed"
		id        = "81a26964" // a map of one, and the key "id"
		unknown   = "81a178"
		partners  = "81a8706172746e657273"
	)
	nested := func(depth int) string { return unknown + strings.Repeat("91", depth-1) + "00" }
	cases := map[string]string{
		golden(t, "welcome"):     "welcome id=1 version=1 entry=0 count=0 text=",
		golden(t, "pick"):        pick,
		golden(t, "pick-future"): pick,
		golden(t, "choose"):      "choose id=300 version=0 entry=0 count=0 text=",
		golden(t, "inputs"):      "inputs id=4 version=0 entry=0 count=2 text=",
		golden(t, "error"):       "error id=1 version=0 entry=0 count=0 text=too old",

		"80": empty, partners + "c450" + strings.Repeat("01", 80): empty, id + "c0": empty, nested(8): empty,
		id + "cfffffffffffffffff": " id=18446744073709551615 version=0 entry=0 count=0 text=",
	}
	for _, bad := range []string{
		"", "90", "8000", "810101", nested(9), "dfffffffff", id + "ff", id + "d080", id + "a131", "81a26f7001",
		partners + "c403000000", partners + "01",
		unknown + "c1", unknown + "ddffffffff", unknown + "dbffffffff", unknown + "c9ffffffff00",
	} {
		cases[bad] = malformed
	}
	for _, value := range []string{
		"c2", "e0", "c40100", "c5000100", "c60000000100", "c7010500", "c800010500", "c9000000010500",
		"ca00000000", "cb0000000000000000", "d1ffff", "d2ffffffff", "d40500", "d5050000",
		"d705" + strings.Repeat("00", 8),
		"d805" + strings.Repeat("00", 16),
		"da000161", "db0000000161", "dc000101", "dd0000000101", "de00010101", "df000000010101",
	} {
		cases[unknown+value], cases[unknown+value[:len(value)-2]] = empty, malformed
	}
	return cases
}

func TestDecodes(t *testing.T) {
	d := startDriver(t)
	for packet, want := range packets(t) {
		if got := d.do("decode %s", d.write("packet", unhex(t, packet))); got != want {
			t.Errorf("%s: got %q, want %q", packet, got, want)
		}
	}
}

func TestFuzzHarnessPassesOnEveryPrefix(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	harness := scripted.Compile(t, "clients/c/testdata/fuzz_decode.c", filepath.Join(folder, "replay"),
		append([]string{"-DREPLAY"}, scripted.Sanitizers...)...)
	cmd := exec.Command(harness)
	cases := packets(t)
	cases["02"+"00000000"+"0100000061"] = "a file of two inputs"
	for packet := range cases {
		path := filepath.Join(folder, fmt.Sprint(len(cmd.Args)))
		testenv.Must(t, os.WriteFile(path, unhex(t, packet), 0o600))
		cmd.Args = append(cmd.Args, path)
	}
	if log, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
}

func TestSHA256(t *testing.T) {
	d := startDriver(t)
	data := make([]byte, 100_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for size := 0; size < len(data); size += 1 + size/200*size {
		d.want(fmt.Sprintf("%x", sha256.Sum256(data[:size])), "sha256 %s", d.write("data", data[:size]))
	}
}

func TestScansCountsAsAPlainLoopDoes(t *testing.T) {
	d := startDriver(t)
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		counts := make([]byte, 1+random.IntN(700))
		for range random.IntN(2 * len(counts)) {
			counts[random.IntN(len(counts))] = byte(random.UintN(256) >> random.UintN(8))
		}
		var want []byte
		for edge, hits := range counts {
			if class, _ := slices.BinarySearch([]byte{1, 2, 3, 7, 15, 31, 127}, hits); edge > 0 && hits > 0 {
				want = binary.LittleEndian.AppendUint32(want, uint32(edge<<3|class))
			}
		}
		d.want(hex.EncodeToString(want), "scan %s", d.write("counts", counts))
	}
}

func TestEachFileCompilesAlone(t *testing.T) {
	t.Parallel()
	sources, err := filepath.Glob(testenv.Path("clients", "c", "src", "dss_*.c"))
	testenv.Must(t, err)
	library := filepath.Join(t.TempDir(), "client.so")
	scripted.Compile(t, sources[0], library, append(sources[1:], "-shared", "-fPIC", "-Wl,--no-undefined")...)
}

func TestExportsOnlyItsHeader(t *testing.T) {
	t.Parallel()
	output := filepath.Join(t.TempDir(), "client.o")
	object := scripted.Compile(t, "clients/c/src/dsssched.c", output, "-c", "-O2", "-Wpedantic")
	testenv.Need(t, "nm")
	symbols, err := exec.Command("nm", "--defined-only", "--extern-only", "--format=posix", object).Output()
	testenv.Must(t, err)
	header, err := Source.ReadFile("src/dsssched.h")
	testenv.Must(t, err)
	for line := range strings.Lines(string(symbols)) {
		if name := strings.Fields(line)[0]; !bytes.Contains(header, []byte(name+"(")) {
			t.Errorf("%s is exported, but not in the header", name)
		}
	}
}

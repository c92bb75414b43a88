package corpus

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/dsssched/dsssched/shmproto"
)

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

// spellings all mean the same trace.
var spellings = map[string]string{
	"afl-showmap":     "000007:1\n000300:200\n7000000:5\n",
	"no last newline": "000007:1\n000300:200\n7000000:5",
	"CRLF":            "000007:1\r\n000300:200\r\n7000000:5\r\n",
	"CR":              "000007:1\r000300:200\r7000000:5\r",
	"byte-order mark": "\ufeff000007:1\n000300:200\n7000000:5\n",
	"blank lines":     "\n\n000007:1\n \t\n000300:200\r\n\r\n7000000:5\n\n ",
	"any order":       "7000000:5\n000007:1\n000300:200\n",
	"spaces":          " 7 : 1 \n300:\t200\n0000000000007000000:005\n",
	"repeated line":   "7:1\n7:1\n300:200\n7000000:5\n7:1\n",
	"count of zero":   "7:1\n8:0\n300:200\n7000000:5\n",
	"UTF-16LE":        inUTF16(binary.LittleEndian, "7:1\r\n300:200\r\n7000000:5\r\n"),
	"UTF-16BE":        inUTF16(binary.BigEndian, "7:1\n300:200\n7000000:5"),
}

func TestSpellings(t *testing.T) {
	want := []hit{7<<8 | 1, 300<<8 | 200, 7000000<<8 | 5}
	for name, text := range spellings {
		if got, isBinary, err := parseMap(nil, []byte(text)); !slices.Equal(got, want) || isBinary || err != nil {
			t.Errorf("%s: %v, binary %v, %v", name, got, isBinary, err)
		}
	}
}

var badLines = []struct {
	text string
	line int
	want string
}{
	{"1:1\n\nhello\n", 3, `"hello" is not EDGE:COUNT`},
	{"1:1\r\n2:\r\n", 2, `"2:" is not`},
	{":1", 1, "is not"},
	{"12", 1, "is not"},
	{"-1:1", 1, "is not"},
	{"1:1:1", 1, "is not"},
	{"1:1.5", 1, "is not"},
	{"1:1\n\x00\x00\x00\x00", 2, `"\x00\x00\x00\x00" is not`}, // as a power cut leaves a file
	{"\x1b[2J", 1, `"\x1b[2J" is not`},
	{"1:256", 1, "over 255"},
	{"1:4294967297", 1, "over 255"},
	{"16777216:1", 1, "past the limit of 16777215"},
	{"4294967297:1", 1, "past the limit"},
	{"5:2\n9:1\n5:2\n5:1\n", 4, "gives edge 5 a second value, after 2"},
}

func TestBadLines(t *testing.T) {
	for _, c := range badLines {
		_, _, err := parseMap(nil, []byte(c.text))
		if bad, ok := errors.AsType[*lineError](err); !ok || bad.line != c.line ||
			!strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: %#v; want line %d and %s", c.text, err, c.line, c.want)
		}
	}
}

func TestBinaryMapsOfEveryShape(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for size := 1; size < 200; size++ {
		data := make([]byte, size)
		for range random.IntN(size) {
			data[random.IntN(size)] = byte(random.IntN(256))
		}
		data[0] = byte(size % 2)
		if got, isBinary, err := parseMap(nil, data); !slices.Equal(got, plainBinary(data)) || !isBinary || err != nil {
			t.Fatalf("%v: %v, binary %v, %v", data, got, isBinary, err)
		}
	}
}

func TestLimits(t *testing.T) {
	var text []byte
	for edge := 1; edge <= shmproto.MaxTrace+1; edge++ {
		text = append(strconv.AppendInt(text, int64(edge), 10), ":1\n"...)
	}
	for name, data := range map[string][]byte{
		"lines": text, "bytes set": bytes.Repeat([]byte{1}, shmproto.MaxTrace+2),
		"map size": make([]byte, shmproto.MaxMapSize+1),
	} {
		if _, _, err := parseMap(nil, data); err == nil || !strings.Contains(err.Error(), "past the limit") {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestRawCountsFallIntoAFLsClasses(t *testing.T) {
	for class, bounds := range [][2]int{{1, 1}, {2, 2}, {3, 3}, {4, 7}, {8, 15}, {16, 31}, {32, 127}, {128, 255}} {
		for count := bounds[0]; count <= bounds[1]; count++ {
			if classOfCount[count] != class {
				t.Errorf("%d hits are class %d, want %d", count, classOfCount[count], class)
			}
		}
	}
}

func plainBinary(data []byte) (hits []hit) {
	for edge, value := range data {
		if value != 0 {
			hits = append(hits, hit(edge<<8)|hit(value))
		}
	}
	return hits
}

var plainLine = regexp.MustCompile(`^[ \t]*(?:([0-9]+)[ \t]*:[ \t]*([0-9]+)[ \t]*)?$`)

// plainText is the obvious reader, to check the quick one against.
func plainText(text string) (hits []hit, ok bool) {
	values := map[int]int{}
	for line := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		match := plainLine.FindStringSubmatch(line)
		if match == nil {
			return nil, false
		}
		edge, _ := strconv.Atoi(match[1]) // on overflow, the greatest int
		value, _ := strconv.Atoi(match[2])
		if edge >= shmproto.MaxMapSize || value > 255 || value != 0 && values[edge] != 0 && values[edge] != value {
			return nil, false
		}
		if value != 0 {
			values[edge] = value
		}
	}
	for _, edge := range slices.Sorted(maps.Keys(values)) {
		hits = append(hits, hit(edge<<8|values[edge]))
	}
	return hits, true
}

func FuzzParseMap(f *testing.F) {
	for _, text := range spellings {
		f.Add([]byte(text))
	}
	for _, c := range badLines {
		f.Add([]byte(c.text))
	}
	f.Add([]byte("\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x80"))
	f.Fuzz(func(t *testing.T, data []byte) {
		got, isBinary, err := parseMap(nil, data)
		want, ok := plainBinary(data), true
		if !isBinary {
			want, ok = plainText(string(asText(data)))
		}
		if ok != (err == nil) || !slices.Equal(got, want) {
			t.Fatalf("got %v, %v; want %v, accepted %v", got, err, want, ok)
		}
		if err != nil && strings.ContainsFunc(err.Error(), func(r rune) bool { return !strconv.IsPrint(r) }) {
			t.Fatalf("the error is not safe to print: %q", err)
		}
		var m mapFile
		if err := m.classify(got, Raw); err != nil || !slices.IsSorted(m.trace) || len(m.trace.Edges()) != len(got) {
			t.Fatalf("the trace is %v: %v", m.trace, err)
		}
	})
}

func BenchmarkParseMap(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	var text []byte
	for edge := 1; edge < 65536; edge += 1 + random.IntN(240) {
		text = fmt.Appendf(text, "%06d:%d\n", edge, 1+int(random.ExpFloat64()*5))
	}
	b.SetBytes(int64(len(text)))
	var hits []hit
	for b.Loop() {
		hits, _, _ = parseMap(hits[:0], text)
	}
}

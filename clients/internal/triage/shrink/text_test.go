package shrink

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"go/parser"
	"go/token"
	"math/rand/v2"
	"regexp"
	"testing"
)

func isGo(text []byte) bool {
	_, err := parser.ParseFile(token.NewFileSet(), "", "package p;func _(){"+string(text)+"}", 0)
	return err == nil
}

// freesTwice wants two calls of free with one name, which is declared before them.
func freesTwice(text []byte) bool {
	names := regexp.MustCompile(`(?s)\b(\w+) ?:=.*free\((\w+)\).*free\((\w+)\)`).FindSubmatch(text)
	return names != nil && bytes.Equal(names[1], names[2]) && bytes.Equal(names[1], names[3])
}

func TestTextShrinksThroughARealParser(t *testing.T) {
	for _, c := range []struct {
		text, smallest string
		holds          func([]byte) bool
	}{
		{
			`{"users": [{"name": "Ann", "tags": ["x", {"deep": [[1, 2], {"size": -1e999}]}]}, null], "count": 2}`,
			`-1e999`,
			func(text []byte) bool { return json.Valid(text) && bytes.Contains(text, []byte("-1e999")) },
		},
		{
			`<shelf><book id="1"><title>One</title><part><note><bad/></note></part></book><book>Two</book></shelf>`,
			`<bad/>`,
			func(text []byte) bool {
				return text[0] == '<' && xml.Unmarshal(text, new(struct{})) == nil &&
					bytes.Contains(text, []byte("<bad/>")) &&
					bytes.Count(text, []byte("<")) <= bytes.Count(text, []byte(">"))
			},
		},
		{
			"buffer := open(path, flags[2]); for i := range 10 { if ready(i) { free(buffer); log(i) } }; " +
				"defer func() { free(buffer) }()",
			`a:=0;free(a);free(a)`,
			func(text []byte) bool { return isGo(text) && freesTwice(text) },
		},
	} {
		holds := func(text []byte) bool { return len(text) > 0 && c.holds(text) }
		steps := Shrink(t.Context(), []byte(c.text), false, holds)
		if got := steps[len(steps)-1]; len(got) > len(c.smallest) {
			t.Errorf("got %s, and %s would do", got, c.smallest)
		}
	}
}

// Whatever is accepted, each pass must go on with offsets that fit the text.
func TestAnyTextOnlyGetsShorter(t *testing.T) {
	pieces := []string{"(", ")", "[", "]", "{", "}", "<a", "</a>", "/>", `"`, `\`, "word", " ", ",", "\n", "é", "\xff"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var text []byte
		for range random.IntN(60) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		s := &shrinker{ctx: t.Context(), data: text, failed: map[[32]byte]bool{}}
		s.holds = func(candidate []byte) bool {
			if len(candidate) >= len(s.data) {
				t.Fatalf("%q is tried after %q", candidate, s.data)
			}
			return random.IntN(20) == 0
		}
		s.cutPhrases()
		s.shortenNames()
	}
}

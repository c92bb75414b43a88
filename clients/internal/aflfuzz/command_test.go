package aflfuzz

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestTheFuzzersOwnOptionsAreFound(t *testing.T) {
	here := t.TempDir()
	testenv.Must(t, os.Symlink(pretend(t).newer, filepath.Join(here, "afl")))
	t.Chdir(here)

	// Each value is: the output, whether it starts afresh, the words of the wrapper, and the target.
	for line, want := range map[string]string{
		"./afl -i in -o out -- ./t @@":                        "out true 0 [./t @@]",
		"./afl -i - -oout -M main:1/2 ./t -o x -S y":          "out false 0 [./t -o x -S y]",
		"./afl -dDi in -T -o -zZoout -Stwo ./t":               "out true 0 [./t]",
		"./afl -L -i in -K gui -r 5 -w ./asan -u -o out ./t":  "out true 0 [./t]",
		"./afl -L -1 -c - -i in -o out -L ./t -S y":           "out true 0 [./t -S y]",
		"./afl -J -i in -j 4 -o out ./t":                      "out true 0 [./t]",
		"./afl --input in --output=out --secondary b -- ./t":  "out true 0 [./t]",
		"./afl --stop-at-crash --cpu 1 -i - --output out ./t": "out false 0 [./t]",
		"./afl -i in -- ./t -o x":                             " false 0 [./t -o x]",
		"time -o times -- nice -n 5 ./afl -i in -o out ./t":   "out true 7 [./t]",
		"cargo afl fuzz -i in -o out ./t":                     " false 8 []",
	} {
		c := ParseCommand(strings.Fields(line))
		output := strings.TrimPrefix(c.Output(), here+"/")
		if got := fmt.Sprintf("%s %v %d %v", output, c.StartsAfresh(nil), len(c.Wrapper), c.Target); got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
		if c.StartsAfresh([]string{"AFL_AUTORESUME=1"}) {
			t.Errorf("%s: it starts afresh although it may resume", line)
		}
	}
}

var getoptPattern = regexp.MustCompile(`\x00\+((?:[A-Za-z]:{0,2}){20,})\x00`)

// The parser's tables must agree with the list that each real afl-fuzz gives getopt.
func TestEachAFLIsRecognised(t *testing.T) {
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		program := Inspect(afl.Fuzz(t))
		version := afl.Version(t)
		if program.Kind() != PlusPlus || program.Version() != version || Inspect(afl.Showmap(t)).Kind() != Unknown {
			t.Fatalf("kind %d, version %q", program.Kind(), program.Version())
		}
		if program.Mentions(moptExcludesMutators) != (version < "5.01") {
			t.Errorf("-L is misjudged")
		}
		list := string(getoptPattern.FindSubmatch(program.strings)[1])
		for _, letter := range []byte(strings.NewReplacer(":", "", "L", "").Replace(list)) {
			option := "-" + string(letter)
			parsed, target := parseOptions([]string{option, "word", "./t"})
			takesValue := strings.Contains(list, string(letter)+":")
			if (parsed[letter] == "word") != takesValue || (len(target) == 1) != takesValue {
				t.Errorf("%s: read as %q before %q", option, parsed, target)
			}
		}
	})
}

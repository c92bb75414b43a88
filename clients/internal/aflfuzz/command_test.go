package aflfuzz

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestTheFuzzersOwnOptionsAreFound(t *testing.T) {
	testenv.Need(t, "time")
	fuzzer := pretend(t).newer
	here := t.TempDir()
	t.Chdir(here)
	testenv.Must(t, os.Symlink(fuzzer, "afl"))
	testenv.Must(t, os.WriteFile("fuzz.sh", []byte("#!/bin/sh\nexec afl-fuzz \"$@\"\n"), 0o700))
	testenv.Must(t, os.WriteFile("resume.sh", []byte("AFL_AUTORESUME=1 afl-fuzz \"$@\"\n"), 0o600))
	testenv.Must(t, os.WriteFile("times", nil, 0o600))

	// Each value is: the output, the instance, fresh or resumed, seen or hidden, and the target.
	for line, want := range map[string]string{
		"./afl -i in -o out -- ./t @@":                        "out default fresh seen ./t @@",
		"./afl -i - -oout -M main:1/2 ./t -o x -S y":          "out main resumed seen ./t -o x -S y",
		"./afl -dDi in -T -o -zZoout -Stwo ./t":               "out two fresh seen ./t",
		"./afl -L -i in -K gui -r 5 -w ./asan -u -o out ./t":  "out default fresh seen ./t",
		"./afl -L -1 -c - -i in -o out -L ./t -S y":           "out default fresh seen ./t -S y",
		"./afl -J -i in -j 4 -o out ./t":                      "out default fresh seen ./t",
		"./afl --input in --output=out --secondary b -- ./t":  "out b fresh seen ./t",
		"./afl --stop-at-crash --cpu 1 -i - --output out ./t": "out default resumed seen ./t",
		"./afl -i in -- ./t -o x":                             "none default fresh seen ./t -o x",

		"stdbuf -oL ./afl -i in -o out -- ./t":                          "out default fresh seen ./t",
		"time -o times -- nice -n 5 ./afl -i in -o out ./t":             "out default fresh seen ./t",
		"unknown-wrapper -o log ./afl -i in -o out ./t":                 "out default fresh seen ./t",
		"unknown-wrapper -- ./afl -i in -o out -- ./t":                  "out default fresh seen ./t",
		"env AFL_AUTORESUME=1 ./afl -i in -o out ./t":                   "out default resumed seen ./t",
		"env PATH=" + filepath.Dir(fuzzer) + " newer -i in -o out ./t":  "out default fresh seen ./t",
		"env -C deeper " + fuzzer + " -i in -o out ./t":                 "deeper/out default fresh seen ./t",
		"env --chdir=deeper " + fuzzer + " -i in -o " + here + "/o ./t": "o default fresh seen ./t",

		"./fuzz.sh -i in -o out -- ./t": "out default fresh hidden ./t",
		"./fuzz.sh -o out":              "out default resumed hidden ",
		"./fuzz.sh -- ./t -o x":         "none default resumed hidden ",
		"stdbuf -i0 -oL time -o times -a ./fuzz.sh -i in -o out ./t": "out default fresh hidden ./t",
		"bash -o pipefail resume.sh -i in -o out ./t":                "out default resumed hidden ./t",
		"time -o times ./fuzz.sh":                                    "none default resumed hidden ",
		"cargo afl fuzz -i in -o out -S b target/debug/x -o y":       "out b fresh hidden target/debug/x -o y",
	} {
		c := ParseCommand(strings.Fields(line))
		got := []string{"none", c.Instance(), "resumed", "seen"}
		if c.Output() != "" {
			got[0] = strings.TrimPrefix(c.Output(), here+"/")
		}
		if c.ReplacesQueue(nil) {
			got[2] = "fresh"
		}
		if c.Fuzzer.Kind() == Unknown {
			got[3] = "hidden"
		}
		if got := strings.Join(append(got, strings.Join(c.Target, " ")), " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}

// The parser's tables must agree with the list that each real afl-fuzz gives getopt.
func TestEachAFLIsRecognised(t *testing.T) {
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		program := Inspect(afl.Fuzz(t))
		version := afl.Version(t)
		if program.Kind() != PlusPlus || program.Version() != version || Inspect(afl.Showmap(t)).Kind() != Unknown {
			t.Fatalf("kind %d, version %q", program.Kind(), program.Version())
		}
		if program.Accepts('z') != (version >= "4.20") || program.Mentions(moptExcludesMutators) != (version < "5.01") {
			t.Errorf("-z or -L is misjudged")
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

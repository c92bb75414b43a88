package main

import (
	"maps"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/dsssched/dsssched/clients/fuzzer"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// documented returns the status of each thing in one table of docs/reference/compatibility.md.
func documented(t *testing.T, heading string) map[string]string {
	page := testenv.ReadFiles(t, testenv.Path("docs", "reference", "compatibility.md"))[0]
	_, section, _ := strings.Cut(page, "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	statuses := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\| (\\w+) \\|").FindAllStringSubmatch(section, -1) {
		for thing := range strings.SplitSeq(row[1], "`, `") {
			statuses[thing] = row[2]
		}
	}
	return statuses
}

// effectOf returns all that a run takes from its flags.
func effectOf(t *testing.T, flags string) []any {
	var s settings
	s.declare(pflag.NewFlagSet("dssfuzz", pflag.ContinueOnError))
	testenv.Must(t, s.flags.Parse(strings.Fields(flags)))
	return []any{s.options([]string{"./maze"}), s.seconds, s.flags.Changed("cpu")}
}

func TestFlagsAreAsTheTableSays(t *testing.T) {
	w := newWorkspace(t)
	w.seeds("in", "hello", "FUZ!")
	listed := map[rune]bool{}
	for example, status := range documented(t, "dssfuzz and afl-fuzz's flags") {
		listed[rune(example[1])] = true
		line := "dssfuzz -i in -o out -E 10 -t 60000 " + example + " -- ./maze"
		if status == "refused" {
			w.expect(line, 2, "afl-fuzz's "+example[:2]+" (", "is not supported: ")
			continue
		}
		if example == "-h" {
			w.expect(line, 0, "Usage:")
			continue
		}
		if reflect.DeepEqual(effectOf(t, example), effectOf(t, "")) {
			t.Errorf("%s changes no setting", example)
		}
		if example != "-b 0" { // which may not be ours to use; TestBindsItselfToOneCPU has it
			w.expect(strings.Replace(line, "./maze", "./maze @@", 1), 0)
		}
		testenv.Must(t, os.RemoveAll(w.path("out")))
	}
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		// Its help leaves some out, but the string that it gives to getopt has them all.
		getopt := regexp.MustCompile(`\x00\+([a-zA-Z:]{40,})\x00`)
		letters := getopt.FindStringSubmatch(testenv.ReadFiles(t, afl.Fuzz(t))[0])
		if letters == nil {
			t.Fatal("afl-fuzz holds no list of its flags")
		}
		for _, letter := range letters[1] {
			if letter != ':' && !listed[letter] {
				t.Errorf("-%c is not in the table", letter)
			}
		}
	})
}

func TestVariablesAreAsTheTableSays(t *testing.T) {
	w := newWorkspace(t)
	statuses := documented(t, "dssfuzz's variables")
	for _, name := range append(fuzzer.Variables(), ownVariables...) {
		if statuses[name] != "obeyed" {
			t.Errorf("%s is obeyed, but the table says %q", name, statuses[name])
		}
	}
	shared := documented(t, "Variables of every command that runs a target")
	help, _ := exec.Command(testenv.SidAFL.Fuzz(t), "-hh").CombinedOutput() // it may exit with 1
	for _, name := range append(regexp.MustCompile(`(?m)^AFL_\w+`).FindAllString(string(help), -1), "AFL_MISSPELT") {
		if statuses[name] == "" && shared[name] != "obeyed" {
			statuses[name] = "ignored"
		}
	}
	line := strings.Join(slices.Collect(maps.Keys(statuses)), "=1 ") +
		"=1 dssfuzz -i in -o out -E 10 -t 60000 -- ./maze"
	output, err := w.command(line).CombinedOutput()
	testenv.Must(t, err)
	_, warning, _ := strings.Cut(string(output), "warning: ignoring ")
	warning, _, _ = strings.Cut(warning, ":")
	named := strings.Split(warning, ", ")
	for name, status := range statuses {
		if slices.Contains(named, name) != (status == "ignored") {
			t.Errorf("%s is documented as %s, but the output is\n%s", name, status, output)
		}
	}
}

func TestFlagTablesAreCurrent(t *testing.T) { testenv.ExpectFlagTables(t, newCommand(nil)) }

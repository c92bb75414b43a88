package cli

import (
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// statuses returns, for each thing in the first column of a section's table, the second column.
// Of what is obeyed, it sets apart what is only "passed" to the target, and what is "needless".
func statuses(t *testing.T, heading string) map[string]string {
	t.Helper()
	page, err := os.ReadFile(testenv.Path("docs", "reference", "compatibility.md"))
	testenv.Must(t, err)
	_, section, _ := strings.Cut(string(page), "\n## "+heading+"\n")
	section, _, _ = strings.Cut(section, "\n## ")
	found := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\| (\\w+) \\|(.*)").FindAllStringSubmatch(section, -1) {
		if strings.HasPrefix(row[3], " Passed on") {
			row[2] = "passed"
		} else if strings.Contains(row[3], "checks that are never made") {
			row[2] = "needless"
		}
		for thing := range strings.SplitSeq(row[1], "`, `") {
			found[thing] = row[2]
		}
	}
	if len(found) == 0 {
		t.Fatalf("no table under %q", heading)
	}
	return found
}

// aflCminHelp returns the help of each form of afl-cmin that a version has.
func aflCminHelp(t *testing.T, afl testenv.AFL) (help []byte) {
	scripts := []string{"afl-cmin"}
	if afl != testenv.InstalledAFL {
		script := testenv.Path("build", "afl", string(afl), "root", "usr", "bin", "afl-cmin")
		scripts = []string{script, script + ".bash"}
	}
	testenv.Need(t, append(scripts, "python3")...)
	for _, script := range scripts {
		text, _ := exec.Command(script, "-h").CombinedOutput() // some exit with 1
		help = append(help, text...)
	}
	return help
}

// probe runs cmin on testdata/corpus/probe.c. A setting is a variable, as NAME=value, or else a word of
// the command line. It returns all that cmin and the target printed, and then the files that are there.
func probe(t *testing.T, settings ...string) string {
	t.Helper()
	root := t.TempDir()
	inputs := map[string]string{"in/x": "x", "in/xx": "xx", "in/abort": "a", "in/exit": "e", "more/many": "xxxxx",
		"slow/slow": "s"}
	for cpu := range runtime.NumCPU() { // so that each can have a job
		inputs[fmt.Sprint("in/z", cpu)] = fmt.Sprint("z", cpu)
	}
	for name, input := range inputs {
		path := filepath.Join(root, name)
		testenv.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		testenv.Must(t, os.WriteFile(path, []byte(input), 0o644))
	}
	// The limit on core dumps shows in the target, and is too low for one to be written.
	const line = `ulimit -S -c 1; exec "$0" cmin --inputs in --output kept --force "$@"`
	cmd := exec.Command("/bin/sh", "-c", line, testenv.Program(t, "dsssched"))
	cmd.Dir, cmd.Env = root, []string{"AFL_DEBUG_CHILD=1", "GOMAXPROCS=1"}
	for _, setting := range settings {
		if strings.HasPrefix(setting, "AFL_") {
			cmd.Env = append(cmd.Env, setting)
		} else {
			cmd.Args = append(cmd.Args, strings.Fields(setting)...)
		}
	}
	cmd.Args = append(cmd.Args, "--", testenv.Target(t, "clients/cli/testdata/corpus/probe.c", "-O0"), "@@")
	output, err := cmd.CombinedOutput()
	files, _ := filepath.Glob(filepath.Join(root, "*", "*"))
	return fmt.Sprintf("%s\nerror %v\n%s\n", output, err, strings.Join(files, "\n"))
}

// An effect shows that a setting is obeyed: a pattern that probe's result has only with it, or only without.
type effect struct {
	setting      string
	shows, hides string
	beside       string // one more setting, for both runs
}

func (e effect) check(t *testing.T, usual string) {
	if e.beside != "" {
		usual = probe(t, e.beside)
	}
	pattern := regexp.MustCompile("(?ms)" + e.shows + e.hides)
	with := probe(t, e.setting, e.beside)
	if pattern.MatchString(with) != (e.shows != "") || pattern.MatchString(usual) != (e.hides != "") ||
		strings.Contains(with, "ignoring") {
		t.Errorf("%+v does not hold. With the setting:\n%s\nWithout it:\n%s", e, with, usual)
	}
}

const hashName = `/kept/[0-9a-f]{40}$`

var flagEffects = map[string]effect{
	"-i":          {setting: "-i more", shows: `/kept/many$`},
	"-o":          {setting: "-o small", shows: `/small/xx$`},
	"-f":          {setting: "-f current.txt", shows: `^file \S*current\.txt$`},
	"-m":          {setting: "-m 500", shows: `^space 524288000$`},
	"-t":          {setting: "-t 50", beside: "-i slow", shows: `slow hangs the target`},
	"-T":          {setting: "-T 3", shows: `(^started$.*){6}`}, // for the first runs, and for the repeats
	"-C":          {setting: "-C", hides: `/kept/x$`},
	"-A":          {setting: "-A", shows: `/kept/abort$.*/kept/x$`},
	"-e":          {setting: "-e", hides: `/kept/x$.*/kept/xx$`},
	"--crash-dir": {setting: "--crash-dir crashes", shows: `/crashes/abort$`},
	"--as_queue":  {setting: "--as_queue", shows: `/kept/id:000000,orig:`},
}

func TestCorpusFlagsAreAsTheTableSays(t *testing.T) {
	usual := probe(t)
	listed := map[string]bool{"-h": true}
	for example, status := range statuses(t, "cmin and afl-cmin's flags") {
		flag := strings.Fields(example)[0]
		listed[flag] = true
		t.Run(flag, func(t *testing.T) {
			switch effect, known := flagEffects[flag]; {
			case status == "ignored":
				testenv.ExpectText(t, probe(t, example), flag+" is ignored", "error <nil>")
			case status == "refused":
				testenv.ExpectText(t, probe(t, example), flag+" is not supported; ", "error exit status 1")
			case status == "obeyed" && known:
				effect.check(t, usual)
			default:
				t.Errorf("nothing shows that it is %s", status)
			}
		})
	}
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		flags := regexp.MustCompile(`(?m)^  (--?[\w-]+)`).FindAllSubmatch(aflCminHelp(t, afl), -1)
		if len(flags) == 0 {
			t.Error("afl-cmin's help lists no flags")
		}
		for _, flag := range flags {
			if !listed[string(flag[1])] {
				t.Errorf("the table lacks %s", flag[1])
			}
		}
	})
}

var variableEffects = []effect{
	{setting: "AFL_CRASH_EXITCODE=42", shows: `exit crashes the target`},
	{setting: "AFL_TARGET_ENV=A=1 B='two words'", shows: `^variable B=two words$`},
	{setting: "AFL_PRELOAD=libm.so.6", shows: `^variable LD_PRELOAD=libm.so.6$`},
	{setting: "AFL_TMPDIR=more", shows: `^file \S*more/`},
	{setting: "AFL_INPUT_PLACEHOLDER=%%", shows: `^file @@$`},
	{setting: "AFL_NO_FORKSRV=1", shows: `^forked 0$`},
	{setting: "AFL_PERSISTENT=1", shows: `^variable __AFL_PERSISTENT=`},
	{setting: "AFL_DEFER_FORKSRV=1", shows: `^variable __AFL_DEFER_FORKSRV=`},
	{setting: "AFL_ALLOW_CORES=1", shows: `^core (512|1024)$`},
	{setting: "AFL_DEBUG_CHILD=", hides: `^started$`},
	{setting: "AFL_CMIN_CRASHES_ONLY=1", hides: `/kept/x$`},
	{setting: "AFL_CMIN_ALLOW_ANY=1", shows: `/kept/abort$.*/kept/x$`},
	{setting: "AFL_SHA1_FILENAMES=1", shows: hashName},
	{setting: "AFL_NO_AFFINITY=1", beside: "-j " + strconv.Itoa(runtime.NumCPU()), hides: `^batch 1$`},
	// What these numbers do takes a target that misbehaves, which package forkserver's tests have.
	{setting: "AFL_FORKSRV_INIT_TMOUT=soon", shows: `AFL_FORKSRV_INIT_TMOUT is "soon", but must be`},
	{setting: "AFL_KILL_SIGNAL=99", shows: `AFL_KILL_SIGNAL is "99", but must be`},
	{setting: "AFL_MAP_SIZE=0", shows: `AFL_MAP_SIZE is "0", but must be`},
	{setting: "AFL_MAPSIZE=0", shows: `AFL_MAPSIZE is "0", but must be`},
}

// testedElsewhere gives the package whose tests show the effect of a variable that probe cannot see.
var testedElsewhere = map[string]string{
	"AFL_OLD_CHILD_SYNC": "clients/forkserver",
	"AFL_NO_UI":          "clients/internal/term",
}

func TestCorpusVariablesAreAsTheTablesSay(t *testing.T) {
	rows := statuses(t, "Variables of every command that runs a target")
	maps.Copy(rows, statuses(t, "cmin's variables"))
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		fuzzHelp, _ := exec.Command(afl.Fuzz(t), "-hh").CombinedOutput() // some exit with 1
		help := append(fuzzHelp, aflCminHelp(t, afl)...)
		for _, name := range regexp.MustCompile(`\bAFL_[A-Z0-9_]+`).FindAll(help, -1) {
			if rows[string(name)] == "" {
				rows[string(name)] = "ignored"
			}
		}
	})

	usual := probe(t)
	var ignored, passedOn, needless []string
	for _, name := range slices.Sorted(maps.Keys(rows)) {
		known := slices.IndexFunc(variableEffects, func(e effect) bool {
			return strings.HasPrefix(e.setting, name+"=")
		})
		switch status := rows[name]; {
		case status == "ignored":
			ignored = append(ignored, name+"=1")
		case status == "passed":
			passedOn = append(passedOn, name+"=1")
		case status == "needless":
			needless = append(needless, name+"=1")
		case status == "obeyed" && known >= 0:
			t.Run(name, func(t *testing.T) { variableEffects[known].check(t, usual) })
		case status == "obeyed" && testedElsewhere[name] != "":
			tests := testenv.ReadFiles(t, testenv.Path(testedElsewhere[name], "*_test.go"))
			testenv.ExpectText(t, strings.Join(tests, ""), name)
		default:
			t.Errorf("nothing shows that %s is %s", name, status)
		}
	}

	// One line names all that are ignored, and no others.
	got := probe(t, slices.Concat(ignored, passedOn, needless)...)
	testenv.ExpectText(t, got, "ignoring "+strings.ReplaceAll(strings.Join(ignored, ", "), "=1", "")+": ")
	for _, setting := range passedOn {
		testenv.ExpectText(t, got, "\nvariable "+setting+"\n")
	}
}

package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// TestCorpusScripts runs the scenarios in testdata/corpus. Beside testscript's own
// commands they have:
//
//	seed NAME BYTES [LINE...]   write in/NAME, and the lines to maps/NAME
//	figure1                     write the seeds of the paper's Figure 1
//	build NAME [FLAG...]        put the instrumented testdata/targets/NAME.c at ./NAME
//	holds DIR NAME...           the folder has exactly these files
//	names NAME...               rank --json has printed exactly these, in this order
func TestCorpusScripts(t *testing.T) {
	program := testenv.Program(t, "dsssched")
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/corpus",
		RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("PATH", filepath.Dir(program)+":"+env.Getenv("PATH"))
			env.Values["t"] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"seed": func(ts *testscript.TestScript, _ bool, args []string) {
				ts.Check(writeCorpusSeed(ts.MkAbs("."), args[0], args[1], args[2:]...))
			},
			"figure1": func(ts *testscript.TestScript, _ bool, _ []string) {
				for name, seed := range map[string][]string{
					"s1": {"1111"}, "s2": {"222", "1:1"}, "s3": {"3", "2:1", "3:1"}, "s4": {"4"},
					"s5": {"5555", "2:1", "3:1", "4:1", "5:1", "6:1"},
				} {
					ts.Check(writeCorpusSeed(ts.MkAbs("."), name, seed[0], seed[1:]...))
				}
			},
			"build": func(ts *testscript.TestScript, _ bool, args []string) {
				target := testenv.Target(ts.Value("t").(testing.TB), "testdata/targets/"+args[0]+".c", args[1:]...)
				ts.Check(os.Symlink(target, ts.MkAbs(args[0])))
			},
			"holds": func(ts *testscript.TestScript, _ bool, args []string) {
				got, err := fs.Glob(os.DirFS(ts.MkAbs(args[0])), "*")
				if err != nil || !slices.Equal(got, args[1:]) {
					ts.Fatalf("%s holds %q (%v)", args[0], got, err)
				}
			},
			"names": func(ts *testscript.TestScript, _ bool, want []string) {
				got, err := rankedNames([]byte(ts.ReadFile("stdout")))
				if err != nil || !slices.Equal(got, want) {
					ts.Fatalf("ranked %q (%v), want %q", got, err, want)
				}
			},
		},
	})
}

func writeCorpusSeed(root, name, input string, lines ...string) error {
	for path, content := range map[string]string{"in/" + name: input, "maps/" + name: strings.Join(lines, "\n")} {
		path = filepath.Join(root, path)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			return err
		}
		if err := os.WriteFile(path, []byte(content), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// rankedNames returns the exact names in rank's JSON.
func rankedNames(output []byte) (names []string, err error) {
	var seeds []struct {
		Name  string
		Exact []byte `json:"name_base64"`
	}
	err = json.Unmarshal(output, &seeds)
	for _, seed := range seeds {
		if seed.Exact != nil {
			seed.Name = string(seed.Exact)
		}
		names = append(names, seed.Name)
	}
	return names, err
}

// A script cannot spell these names.
func TestCorpusCommandsWithOddNames(t *testing.T) {
	program, root := testenv.Program(t, "dsssched"), t.TempDir()
	names := []string{"\x1b]0;title\a", " a b ", `"q'`, "*", "-n", "<&>", "line\nbreak", "\u009b2J\u202e", "\xff\xfe"}
	for i, name := range names {
		if err := writeCorpusSeed(root, name, strconv.Itoa(i), fmt.Sprintf("%d:1", i+1)); err != nil {
			t.Fatal(err)
		}
	}
	run := func(args ...string) []byte {
		t.Helper()
		var stdout, stderr bytes.Buffer
		cmd := exec.Command(program, append(args, "--inputs", "in", "--maps", "maps")...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = root, &stdout, &stderr
		_ = cmd.Run() // the callers check the output
		all := stdout.String() + stderr.String()
		isUnsafe := func(r rune) bool { return r != '\n' && !strconv.IsPrint(r) }
		if !utf8.ValidString(all) || strings.ContainsFunc(all, isUnsafe) {
			t.Errorf("%q printed something unsafe: %q", args, all)
		}
		return append(stdout.Bytes(), stderr.Bytes()...)
	}

	if got, err := rankedNames(run("rank", "--json")); err != nil || !slices.Equal(got, names) {
		t.Errorf("rank --json lists %q, %v", got, err)
	}
	if table := run("rank"); bytes.Count(table, []byte("\n")) != 1+len(names) {
		t.Errorf("the table does not have a line for each seed:\n%s", table)
	}
	run("cmin", "--output", "one", "--keep", "1")
	run("cmin", "--output", "all")
	for i, name := range names {
		if input, err := os.ReadFile(filepath.Join(root, "all", name)); string(input) != strconv.Itoa(i) {
			t.Errorf("cmin wrote %q as %q, %v", name, input, err)
		}
		text := run("explain", "in/"+name, "--neighbours", "9")
		if !bytes.Contains(text, fmt.Appendf(nil, "rank      %d of 9", i+1)) {
			t.Errorf("explain %q:\n%s", name, text)
		}
	}

	if err := writeCorpusSeed(root, "line\nbreak", "6", "\x1b[2J"); err != nil {
		t.Fatal(err)
	}
	if text := run("rank"); !bytes.HasPrefix(text, []byte(`dsssched: "maps/line\nbreak":1: "\x1b[2J" is not`)) {
		t.Errorf("a bad line in an oddly named file gives %q", text)
	}
}

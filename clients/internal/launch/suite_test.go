package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/coverage"
	"github.com/dsssched/dsssched/clients/internal/triage"
	"github.com/dsssched/dsssched/shmproto/status"
	"github.com/dsssched/dsssched/testdata/testenv"
)

const harnessSource = "clients/internal/launch/testdata/harnesses.c"

// installHarness builds the one that takes inputs which begin with its name. That of "b" goes deeper.
func (p *project) installHarness(name string, flags ...string) {
	flags = append(flags, "-g", "-O0", "-fsanitize=fuzzer", "-DLETTER='"+name+"'")
	if name == "b" {
		flags = append(flags, "-DDEEP")
	}
	p.install("fuzzers/"+name, testenv.Target(p.t, harnessSource, flags...))
}

// dsssched returns what another command prints in the project.
func (p *project) dsssched(arguments ...string) []byte {
	p.t.Helper()
	cmd := exec.Command(testenv.Program(p.t, "dsssched"), arguments...)
	cmd.Dir, cmd.Env, cmd.Stderr = p.folder, p.environ, p.t.Output()
	printed, err := cmd.Output()
	testenv.Must(p.t, err)
	return printed
}

type harnessReport struct {
	Bugs, Fixed, Unchecked []triage.Record
	Coverage               coverage.Summary
}

func decodeReport(t *testing.T, text []byte) (r harnessReport) {
	t.Helper()
	testenv.Must(t, json.Unmarshal(text, &r))
	return r
}

func TestHarnessesShareOneReport(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.SidAFL)
	p.installHarness("a")
	p.installHarness("b")
	p.installHarness("c")
	testenv.Must(t, os.Chmod(p.path("fuzzers/c"), 0o600))
	p.write("fuzzers/README", "no harness")
	p.write("fuzzers/a.options", "[libfuzzer]\nclose_fd_mask = 3\n")
	p.write("fuzzers/b_seed_corpus.zip", zipOf(t, "../../crash", "bthe password", "fine", "bee"))
	p.write("corpus/a/crash", "athe password")

	j := p.fuzzBriefly(triage.ExitFindings, "--targets=fuzzers", "--fail-on-new")
	testenv.ExpectText(t, j.printed(), "1 of 3 harnesses failed",
		"a: close_fd_mask in [libfuzzer] of a.options is ignored")
	known := p.read("out/report/report.json")
	first := decodeReport(t, []byte(known))
	if len(first.Bugs) != 1 || !slices.Equal(first.Bugs[0].Harnesses, []string{"a", "b"}) {
		t.Fatalf("the bugs are %+v", first.Bugs)
	}
	if len(testenv.ReadFiles(t, p.path("corpus/b/*"))) == 0 {
		t.Error("the corpus of b has not been made and filled")
	}
	testenv.ExpectText(t, string(p.dsssched("status", "out")), "HARNESS", "FAILED")
	var measured coverage.Report
	testenv.Must(t, json.Unmarshal(p.dsssched("coverage", "--inputs=out", "--json"), &measured))
	if len(measured.Files) != 1 || len(measured.Unentered) > 0 || measured.Lines.Total != first.Coverage.Lines.Total {
		t.Errorf("the coverage is %+v, and the report's %+v", measured, first.Coverage)
	}

	// The bug is fixed only once both harnesses have passed their own inputs.
	p.write("known.json", known)
	retriage := func(arguments ...string) harnessReport {
		return decodeReport(t, p.dsssched(append([]string{"triage", "--known=known.json", "--json", "--cause-time=0"},
			arguments...)...))
	}
	p.installHarness("a", "-DFIXED")
	if r := retriage("--inputs=out"); len(r.Bugs) != 1 || r.Bugs[0].New || r.Bugs[0].ID != first.Bugs[0].ID ||
		!slices.Equal(r.Bugs[0].Harnesses, []string{"b"}) || len(r.Fixed)+len(r.Unchecked) > 0 {
		t.Errorf("with one harness mended: %+v", r)
	}
	if r := retriage("--inputs=corpus/a", "--", "fuzzers/a"); len(r.Fixed) > 0 || len(r.Unchecked) != 1 {
		t.Errorf("on the mended harness alone: %+v", r)
	}
	testenv.Must(t, os.Remove(p.path("fuzzers/b")))
	if r := retriage("--inputs=out"); len(r.Fixed) > 0 || len(r.Unchecked) != 1 || len(r.Unchecked[0].Others) != 1 {
		t.Errorf("with the other harness gone: %+v", r)
	}
	p.installHarness("b", "-DFIXED")
	p.fuzzBriefly(1, "--targets=fuzzers", "--fail-on-new", "--known=known.json") // c still fails the job
	if r := p.report(); len(r.Fixed) != 1 || len(r.Bugs) > 0 {
		t.Errorf("with both mended: %+v", r)
	}
	for _, h := range p.summary().Harnesses[:2] {
		if h.Turns != 1 || h.TotalSeconds <= h.Seconds {
			t.Errorf("the history is lost: %+v", h)
		}
	}
	j = p.fuzzBriefly(1, "--", "fuzzers/a")
	testenv.ExpectText(t, j.printed(), "holds a campaign of the harnesses in fuzzers")
}

func TestHarnessesOfClangAloneNeedNoAFL(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.InstalledAFL)
	for _, name := range []string{"a", "b"} {
		p.install("fuzzers/"+name, testenv.LibFuzzer(t, harnessSource, "-g", "-DLETTER='"+name+"'"))
		p.write("corpus/"+name+"/crash", name+"the password")
		p.write("fuzzers/"+name+".options",
			"[libfuzzer]\nrss_limit_mb = 1000\n[env]\nTheme = dark\n[ubsan]\nverbosity = 0")
	}
	p.environ = append(p.environ, "PATH="+pathWithoutAFL(t))
	p.fuzzBriefly(0, "--targets=fuzzers")
	r := decodeReport(t, []byte(p.read("out/report/report.json")))
	if len(r.Bugs) != 1 || len(r.Bugs[0].Harnesses) != 2 || r.Coverage.Lines.Reached == 0 ||
		p.summary().Fuzzer != "dssfuzz" {
		t.Errorf("the report is %+v", r)
	}
	testenv.ExpectText(t, p.read("out/harnesses/a/summary.json"), "-rss_limit_mb=1000")
	for _, report := range []string{
		p.read("out/report/report.json"),
		string(p.dsssched("triage", "--inputs=out", "--json", "--cause-time=0")),
	} {
		testenv.ExpectText(t, report, "Theme=dark ", "verbosity=0")
	}
}

func TestFuzzersOfBothKindsOutlastTheirTurnsButNotTheCommand(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.SidAFL)
	p.install("fuzzers/a", testenv.SidAFL.Target(t, maze, "-g", "-DPERSISTENT"))
	p.install("fuzzers/b", testenv.LibFuzzer(t, harnessSource, "-g", "-DLETTER='b'"))
	folder := filepath.Dir(testenv.Program(t, "dssfuzz"))
	p.environ = append(p.environ, "PATH="+folder+":"+afl.Environment(p.environ).Get("PATH"))
	j := p.start("--targets=fuzzers", "--jobs=1")

	execsWhenFrozen := map[int]uint64{}
	j.await("a fuzzer that was frozen is at work again", func() bool {
		for _, c := range j.status().Campaigns {
			for _, f := range c.Fuzzers {
				process, err := procfs.NewProc(f.PID)
				if err != nil {
					continue
				}
				if stat, _ := process.Stat(); stat.State == "T" {
					execsWhenFrozen[f.PID] = f.Execs
				} else if execs, was := execsWhenFrozen[f.PID]; was && f.Execs > execs && len(execsWhenFrozen) > 1 {
					return true
				}
			}
		}
		return false
	})
	j.stop(syscall.SIGKILL) // which waits until no process is left
}

// pathWithoutAFL returns a folder that has dssfuzz, and every program on PATH but AFL++'s.
func pathWithoutAFL(t *testing.T) string {
	folder := t.TempDir()
	testenv.Must(t, os.Symlink(testenv.Program(t, "dssfuzz"), filepath.Join(folder, "dssfuzz")))
	for _, from := range filepath.SplitList(os.Getenv("PATH")) {
		programs, _ := os.ReadDir(from)
		for _, program := range programs {
			if !strings.HasPrefix(program.Name(), "afl-") {
				// The first of a name counts.
				_ = os.Symlink(filepath.Join(from, program.Name()), filepath.Join(folder, program.Name()))
			}
		}
	}
	return folder
}

func TestAChangeGetsTheTimeAndAPausedHarnessNoProcess(t *testing.T) {
	t.Parallel()
	p := newProject(t, testenv.InstalledAFL)
	p.installHarness("a")
	p.installHarness("b")
	p.write("corpus/b/seed", "bee")
	lines := strings.Split(testenv.ReadFiles(t, testenv.Path(harnessSource))[0], "\n")
	changed := slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, "the changed line") })
	p.write("change.patch", fmt.Sprintf("--- a/%s\n+++ b/%[1]s\n@@ -%d +%[2]d @@\n-old\n+%s\n", harnessSource,
		changed+1, lines[changed]))

	j := p.start("--targets=fuzzers", "--jobs=1", "--fuzzer="+testenv.Program(t, "dssfuzz"), "--diff=change.patch",
		"--fail-on-unreached")
	j.awaitSteering(1)
	for _, command := range p.processes() {
		if strings.Contains(strings.Join(command, " "), "harnesses/a/") {
			t.Errorf("the waiting harness has the process %q", command)
		}
	}
	j.await("the turn has begun", func() bool { return p.summary().Harnesses[1].Seconds > 0 })
	if exit := j.stop(syscall.SIGINT); exit != 0 {
		t.Fatalf("the exit status is %d", exit)
	}
	a, b := p.summary().Harnesses[0], p.summary().Harnesses[1]
	if a.AtChange || !b.AtChange || a.Turns >= b.Turns || b.State != status.HarnessPaused || b.Execs == 0 {
		t.Errorf("the harnesses are %+v and %+v", a, b)
	}
	if change := p.report().Coverage.Change; change.Lines != (coverage.Count{Reached: 1, Total: 1}) {
		t.Errorf("the change is %+v", change)
	}
}

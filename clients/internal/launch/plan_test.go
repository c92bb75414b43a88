package launch

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// kernel makes a /proc and a /sys from pairs of name and content, with four CPUs.
func kernel(pairs ...string) fstest.MapFS {
	root := fstest.MapFS{}
	for cpu := range 4 {
		root[fmt.Sprintf("sys/devices/system/cpu/cpu%d/online", cpu)] = &fstest.MapFile{}
	}
	for pair := range slices.Chunk(pairs, 2) {
		root[pair[0]] = &fstest.MapFile{Data: []byte(pair[1] + "\n")}
	}
	return root
}

var fourCPUs = []int{0, 1, 2, 3}

func usualOptions(t *testing.T, afl testenv.AFL) *Options {
	target := testenv.InstalledAFL.Target(t, maze, "-DPERSISTENT")
	t.Chdir(t.TempDir())
	return &Options{Corpus: "corpus", Output: "out", Target: []string{target, "@@"}, Fuzzer: afl.Fuzz(t)}
}

// dryRun returns the notices and the commands.
func dryRun(t *testing.T, o *Options, root fstest.MapFS, cpus []int) string {
	t.Helper()
	c, written := quietConsole(0)
	p, err := newPlan(o, machine{root, cpus}, c.say, c.say)
	testenv.Must(t, err)
	defer p.close()
	testenv.Must(t, p.print(written))
	return written.String()
}

func TestMixGivesCoresToTheMostUsefulFuzzers(t *testing.T) {
	all := &builds{
		plain:      &build{name: "main"},
		cmpLog:     &build{},
		variants:   []*build{{name: "variant1"}},
		sanitizers: []*build{{name: "sanitizer1"}, {name: "sanitizer2", instrumented: true}},
	}
	for jobs, want := range map[int]string{
		1: "main+c, and 1 unused",
		2: "main+c variant1, and 0 unused",
		3: "main cmplog+c variant1, and 0 unused",
		5: "main cmplog+c variant1 sanitizer2 plain1, and 0 unused",
		8: "main cmplog+c variant1 sanitizer2 cmplog2+c plain1 plain2 plain3, and 0 unused",
	} {
		roles, unused := mix(all, jobs, &engine{version: "4.21c"})
		var names []string
		for _, r := range roles {
			if r.cmpLog != nil {
				r.name += "+c"
			}
			names = append(names, r.name)
		}
		if got := fmt.Sprintf("%s, and %d unused", strings.Join(names, " "), len(unused)); got != want {
			t.Errorf("%d jobs: got %s, want %s", jobs, got, want)
		}
	}
}

func TestEveryAFLFollowsItsGuideAndTakesEveryCommand(t *testing.T) {
	testenv.EachAFL(t, func(t *testing.T, afl testenv.AFL) {
		o := usualOptions(t, afl)
		o.Jobs = 11
		script := dryRun(t, o, kernel(), fourCPUs)
		want := map[string]int{" -M ": 1, " -S ": 10, " -p ": 10, "-P explore": 4, "-P exploit": 2, "-a text": 3,
			"-a binary": 3, "DISABLE_TRIM": 6, " -L ": 1}
		for words, count := range want {
			isForAll := slices.Contains([]string{" -M ", " -S ", " -p "}, words)
			if version := afl.Version(t); !isForAll && version < "4.09" || words == " -L " && version < "5" {
				count = 0
			}
			if got := strings.Count(script, words); got != count {
				t.Errorf("%d times %q, want %d, in\n%s", got, words, count, script)
			}
		}
		// afl-fuzz reads its options before it misses its folders.
		for line := range strings.Lines(script) {
			if strings.HasPrefix(line, "AFL_") {
				complaint, _ := exec.Command("env", append(testenv.QuietAFL(), "sh", "-c", line)...).CombinedOutput()
				testenv.ExpectText(t, string(complaint), "Unable to open 'corpus'")
			}
		}
	})
}

func TestUsersFlagsReachEveryFuzzerAndReplaceOurs(t *testing.T) {
	o := usualOptions(t, testenv.InstalledAFL)
	o.Jobs = 2
	o.Output = "my out"
	testenv.Must(t, os.WriteFile("words", []byte(`a="word"`), 0o600))
	o.Dictionaries = []string{"words@2"}
	o.Timeout = 250 * time.Millisecond
	o.FuzzerFlags = []string{"-p", "seek", "-xwords"}
	script := dryRun(t, o, kernel(), fourCPUs)
	want := fmt.Sprintf("-x words@2 -x words -t 250 -p seek -- %s @@\n", o.Target[0])
	if strings.Count(script, want) != 2 || strings.Count(script, " -p ") != 2 {
		t.Errorf("both commands should end with %s\n%s", want, script)
	}
	if made, _ := filepath.Glob("*"); len(made) > 1 {
		t.Errorf("a dry run made %q", made)
	}

	o.DryRun, o.JSON = true, true
	var printed struct{ Fuzzers []commandLine }
	testenv.Must(t, json.Unmarshal([]byte(dryRun(t, o, kernel(), fourCPUs)), &printed))
	if f := printed.Fuzzers; len(f) != 2 || f[1].Name != "plain1" || !slices.Contains(f[1].Command, "my out") {
		t.Errorf("the JSON has %q", f)
	}
}

func TestResumedFuzzerGetsTimeForItsSlowestSeed(t *testing.T) {
	p := &project{t: t, folder: t.TempDir()}
	p.write("main/fuzzer_stats", "exec_timeout      : 20\n")
	const ms = time.Millisecond
	for _, c := range []struct {
		name                 string
		given, slowest, want time.Duration
	}{
		{"main", 0, 5 * ms, 0}, {"main", 0, 30 * ms, 60 * ms}, {"main", 0, 900 * ms, 1000 * ms},
		{"main", 50 * ms, 30 * ms, 50 * ms}, {"new", 0, 30 * ms, 0},
	} {
		planned := &plan{options: &Options{Timeout: c.given}, output: outputFolder(p.folder)}
		if got := planned.timeoutOf(&instance{name: c.name, build: &build{slowest: c.slowest}}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestJobsFollowTheCoresThatMayBeUsed(t *testing.T) {
	const groups, mount = "proc/self/cgroup", "sys/fs/cgroup/"
	for _, c := range []struct {
		name    string
		root    fstest.MapFS
		allowed []int
		jobs    int
		want    int
		each    string
	}{
		{"a whole machine", kernel(groups, "0::/", mount+"cpu.max", "max 100000"), fourCPUs, 0, 4, " -b "},
		{"part of it", kernel(), fourCPUs, 2, 2, "AFL_TRY_AFFINITY=1"},
		{"more than it has", kernel(), fourCPUs, 5, 5, "AFL_NO_AFFINITY=1"},
		{"taskset", kernel(), []int{3}, 0, 1, " -b 3 "},
		{"part of a taskset", kernel(), []int{2, 3}, 1, 1, "AFL_NO_AFFINITY=1"},
		{"2.5 cores", kernel(groups, "0::/", mount+"cpu.max", "250000 100000"), fourCPUs, 0, 2, "AFL_NO_AFFINITY=1"},
		{"half a core", kernel(groups, "0::/", mount+"cpu.max", "50000 100000"), fourCPUs, 0, 1, "AFL_NO_AFFINITY=1"},
		{
			"a limit further up",
			kernel(groups, "0::/a/b", mount+"a/b/cpu.max", "max 100000", mount+"a/cpu.max", "300000 100000"),
			fourCPUs, 0, 3, "AFL_NO_AFFINITY=1",
		},
		{
			"version 1", kernel(groups, "5:memory:/docker/x\n3:cpu,cpuacct:/docker/x",
				mount+"cpu,cpuacct/cpu.cfs_quota_us", "100000", mount+"cpu,cpuacct/cpu.cfs_period_us", "100000"),
			fourCPUs, 0, 1, "AFL_NO_AFFINITY=1",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			o := usualOptions(t, testenv.InstalledAFL)
			o.Jobs = c.jobs
			script := dryRun(t, o, c.root, c.allowed)
			if strings.Count(script, " -o out ") != c.want || strings.Count(script, c.each) != c.want {
				t.Errorf("want %d fuzzers with %q:\n%s", c.want, c.each, script)
			}
		})
	}
}

func TestKernelSettingsAreExplainedAndWaived(t *testing.T) {
	const pattern, cpu = "proc/sys/kernel/core_pattern", "sys/devices/system/cpu/cpu2/cpufreq/scaling_"
	o := usualOptions(t, testenv.InstalledAFL)
	desktop := kernel(pattern, "|/usr/share/apport/apport", cpu+"governor", "powersave", cpu+"min_freq", "400",
		cpu+"max_freq", "4000")
	testenv.ExpectText(t, dryRun(t, o, desktop, fourCPUs), "sudo sysctl kernel.core_pattern=core",
		"echo performance | sudo tee",
		"AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_SKIP_CPUFREQ=1 ")

	fixedSpeed := kernel(pattern, "core", cpu+"governor", "powersave", cpu+"min_freq", "400", cpu+"max_freq", "400")
	quiet := dryRun(t, o, fixedSpeed, fourCPUs)
	o.Environ = []string{"AFL_SKIP_CPUFREQ=1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1"}
	if quiet += dryRun(t, o, desktop, fourCPUs); strings.Contains(quiet, "warning") {
		t.Errorf("a warning that nobody needs:\n%s", quiet)
	}
}

func TestRefusalsNameTheRemedy(t *testing.T) {
	testenv.Need(t, "clang")
	usual := usualOptions(t, testenv.InstalledAFL)
	compile := exec.Command("clang", "-fsanitize=fuzzer", "-xc", "-", "-o", "harness")
	compile.Stdin = strings.NewReader("int LLVMFuzzerTestOneInput(const char *data, unsigned long size) { return 0; }")
	if log, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	aflFuzz, _ := exec.LookPath("afl-fuzz") // without it the case fails
	for want, spoil := range map[string]func(*Options){
		"name the target":                func(o *Options) { o.Target = nil },
		"with --corpus":                  func(o *Options) { o.Corpus = "" },
		"with --output":                  func(o *Options) { o.Output = "" },
		"--corpus harness is a file":     func(o *Options) { o.Corpus = "harness" },
		"side by side":                   func(o *Options) { o.Output = "corpus/../corpus/out" },
		"such as 10m":                    func(o *Options) { o.Time = -1 },
		"rebuild it with afl-clang-fast": func(o *Options) { o.Variants = []string{"true"} },
		"only dssfuzz can fuzz":          func(o *Options) { o.Target, o.Fuzzer = []string{"./harness"}, aflFuzz },
		"--cmplog: ":                     func(o *Options) { o.CmpLog = "./absent" },
		"--dict: ":                       func(o *Options) { o.Dictionaries = []string{"absent"} },
		"has no sanitizer in it":         func(o *Options) { o.Sanitizers = o.Target[:1] },
		"must be at least 5s":            func(o *Options) { o.Deadline = time.Second },
		"name one with --diff":           func(o *Options) { o.FailOnUnreached = true },
		"--json goes with --dry-run":     func(o *Options) { o.JSON = true },
		"-m in --fuzzer-flags":           func(o *Options) { o.FuzzerFlags = []string{"-m", "lots"} },
		"--fuzzer honggfuzz cannot be":   func(o *Options) { o.Fuzzer = "honggfuzz" },
		"`dsssched run` takes other":     func(o *Options) { o.Fuzzer = "true" },
		"give the limit with --timeout":  func(o *Options) { o.FuzzerFlags = []string{"-Dt50"} },
		"belongs to no flag":             func(o *Options) { o.FuzzerFlags = []string{"-D", "stray"} },
	} {
		o := *usual
		spoil(&o)
		if _, err := newPlan(&o, machine{kernel(), fourCPUs}, func(string) {}, nil); err == nil ||
			!strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

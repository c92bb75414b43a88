package afl

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/dsssched/dsssched/testdata/testenv"
)

// tree makes a fresh working directory that holds the files.
func tree(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		testenv.Must(t, os.MkdirAll(filepath.Dir(name), 0o755))
		testenv.Must(t, os.WriteFile(name, []byte(content), 0o644))
	}
}

func TestParseName(t *testing.T) {
	for file, want := range map[string]Name{
		"id:000007,sig:11,src:000002+000005,time:8110,execs:20417,op:splice,rep:4": {
			ID: 7, Signal: syscall.SIGSEGV, Parents: []int{2, 5},
			Time: 8110 * time.Millisecond, Timed: true, Execs: 20417, Operation: "splice",
		},
		"id:000000,time:0,execs:0,orig:id:000009,sig:06": {Timed: true, Original: "id:000009,sig:06"},
		"id:000012,sync:main,src:000040,+cov.png":        {ID: 12, Peer: "main", Parents: []int{40}, NewEdge: true},
		"id:000003,sync:foreign_0,src:seed.txt":          {ID: 3, Peer: "foreign_0"},
		"id_000003_06.png":                               {ID: 3},
		"id_000004":                                      {ID: 4},
		"id_rsa":                                         {ID: -1},
		"id:,sig:11":                                     {ID: -1},
		HashName(nil):                                    {ID: -1},
	} {
		if got := ParseName(file); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", file, got, want)
		}
	}
	if got := HashName([]byte("abc")); got != "a9993e364706816aba3e25717850c26c9cd0d89d" {
		t.Errorf("the hash name of abc is %s", got)
	}
}

func TestLayout(t *testing.T) {
	tree(t, map[string]string{
		"out/.dsssched/queue/id:000000":                  "",
		"out/report/bugs/a":                              "",
		"out/hashed/fuzzer_stats":                        "",
		"out/hashed/queue/" + HashName(nil):              "",
		"out/main/_resume/id:000000":                     "",
		"out/main/queue/.state/auto_extras/a":            "",
		"out/main/crashes/README.txt":                    "",
		"out/main/crashes/id:000001":                     "",
		"out/main/crashes.2026-01-31-12:00:00/id:000000": "",
		"out/main/crashes.txt/a":                         "",
		"plain/queue/a":                                  "",
		"plain/README.txt":                               "",
	})
	instances := Instances("out/")
	if want := []Instance{{"hashed", "out/hashed"}, {"main", "out/main"}}; !slices.Equal(instances, want) {
		t.Fatalf("found %v", instances)
	}
	if one, none := Instances("out/main"), Instances("plain"); !slices.Equal(one, instances[1:]) || none != nil {
		t.Errorf("one fuzzer's folder gives %v, and a plain one %v", one, none)
	}
	for kind, want := range map[Kind][]Entry{
		Queue: {{Path: "out/main/_resume/id:000000", Instance: "main"}},
		Crashes: {
			{Path: "out/main/crashes.2026-01-31-12:00:00/id:000000", Instance: "main"},
			{Name: Name{ID: 1}, Path: "out/main/crashes/id:000001", Instance: "main"},
		},
		Hangs: nil,
	} {
		if got, err := instances[1].Entries(kind); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %+v, %v", kind, got, err)
		}
	}
	owner, kind, found := Owner("out/main/crashes.2026-01-31-12:00:00/")
	if !found || owner.Name != "main" || kind != Crashes {
		t.Errorf("the old crashes are %s of %v", kind, owner)
	}
	if _, _, found := Owner("plain/queue"); found || isReadme("plain/README.txt", nil) ||
		!isReadme("out/main/crashes/README.txt", nil) {
		t.Error("a plain folder is taken for a fuzzer's, or the reverse")
	}
}

func TestTimeOfAFind(t *testing.T) {
	tree(t, map[string]string{
		"f/fuzzer_stats": "start_time : 5000\r\nlast_update : 5100\nrun_time : 300\n" +
			"corpus_count : 7\nstability : 99.50%\nlast_crash : 0\ntorn",
		"f/crashes/id:000000,time:9000": "",
	})
	fuzzer := Instances("f")[0]
	stats, err := fuzzer.Stats()
	testenv.Must(t, err)
	if stats.Int("corpus_count") != 7 || !stats.Time("last_crash").IsZero() || stats.Time("start_time").Unix() != 5000 {
		t.Errorf("read %v", stats)
	}
	crashes, err := fuzzer.Entries(Crashes)
	testenv.Must(t, err)
	if got := crashes[0].Found(stats).Unix(); got != 4809 {
		t.Errorf("in a copied folder, it was found at %d", got)
	}
	testenv.Must(t, os.Chtimes(crashes[0].Path, time.Time{}, time.Unix(1234, 0)))
	if got := crashes[0].Found(stats).Unix(); got != 1234 {
		t.Errorf("with its own time, it was found at %d", got)
	}
}

func TestFolderOfARealFuzzerThatResumed(t *testing.T) {
	testenv.SidAFL.Run(t, func(t *testing.T, afl testenv.AFL) {
		target := afl.Target(t, "testdata/targets/maze.c")
		t.Parallel() // afl-fuzz sleeps for seconds as it starts
		in, out := t.TempDir(), t.TempDir()
		testenv.Must(t, os.WriteFile(in+"/seed", []byte("hello"), 0o644))
		started := time.Now().Truncate(time.Second)
		for _, inputs := range []string{in, "-"} {
			fuzz := exec.Command(afl.Fuzz(t), "-i", inputs, "-o", out, "-S", "one",
				"-E", "50", "-t", "60000", "--", target)
			fuzz.Env = append(append(os.Environ(), testenv.QuietAFL()...), "AFL_NO_FASTRESUME=1")
			if log, err := fuzz.CombinedOutput(); err != nil {
				t.Fatalf("%v\n%s", err, log)
			}
			if inputs == in { // so few runs find no crash of their own
				testenv.Must(t, os.WriteFile(out+"/one/crashes/id:000099,sig:06", []byte("FUZ!"), 0o644))
			}
		}
		fuzzer := Instances(out)[0]
		stats, err := fuzzer.Stats()
		testenv.Must(t, err)
		queue, err := fuzzer.Entries(Queue)
		testenv.Must(t, err)
		crashes, err := fuzzer.Entries(Crashes)
		testenv.Must(t, err)
		if fuzzer.Name != "one" || int64(len(queue)) != stats.Int("corpus_count") ||
			stats.Time("start_time").Before(started) {
			t.Errorf("%v has %d entries, and says %v", fuzzer, len(queue), stats)
		}
		for id, entry := range queue {
			if entry.ID != id {
				t.Errorf("entry %d is %+v", id, entry)
			}
		}
		if !slices.ContainsFunc(crashes, func(e Entry) bool { return e.ID == 99 && e.Signal == syscall.SIGABRT }) {
			t.Errorf("the crash from before the resume is not among %+v", crashes)
		}
	})
}

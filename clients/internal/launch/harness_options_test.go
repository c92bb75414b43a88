package launch

import (
	"archive/zip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dsssched/dsssched/clients/forkserver"
	"github.com/dsssched/dsssched/clients/internal/ossfuzz"
	"github.com/dsssched/dsssched/testdata/testenv"
)

// zipOf takes names and contents by turns.
func zipOf(t *testing.T, entries ...string) string {
	var archive strings.Builder
	writer := zip.NewWriter(&archive)
	for entry := range slices.Chunk(entries, 2) {
		file, err := writer.Create(entry[0])
		testenv.Must(t, err)
		_, err = file.Write([]byte(entry[1]))
		testenv.Must(t, err)
	}
	testenv.Must(t, writer.Close())
	return archive.String()
}

func TestZipNamesAndSizesAreNotTrusted(t *testing.T) {
	p := &project{t: t, folder: t.TempDir()}
	long := strings.Repeat("x", 3*forkserver.MaxInput)
	p.write("in/seeds.zip", zipOf(t, "../up", "1", p.path("absolute"), "2", "same", "3", "same", "4", "copy", "4",
		"folder/", "", "__MACOSX/._same", "litter", "long", long))
	var notes []string
	unzip := func() ([]string, error) {
		return ossfuzz.UnzipSeeds(t.Context(), p.path("in/seeds.zip"), p.path("in/seeds"), func(text string) {
			notes = append(notes, text)
		})
	}
	paths, err := unzip()
	testenv.Must(t, err)
	seeds := slices.Sorted(slices.Values(testenv.ReadFiles(t, p.path("in/seeds/*"))))
	if len(paths) != 5 || !slices.Equal(seeds, []string{"1", "2", "3", "4", long[:forkserver.MaxInput]}) {
		t.Errorf("the seeds are %.10q", seeds)
	}
	if exists(p.path("in/up")) || exists(p.path("absolute")) {
		t.Error("a name was used as a path")
	}
	testenv.ExpectText(t, strings.Join(notes, "\n"), "1 file of over 1 MiB")
	p.write("in/seeds.zip", "no zip")
	if _, err := unzip(); err == nil {
		t.Error("a damaged zip passes for an empty one")
	}
}

func TestAnOptionIsObeyedOrNamed(t *testing.T) {
	p := &project{t: t, folder: t.TempDir()}
	p.write("h.dict", `"a"`)
	read := func(o Options, text string) (*Options, string, error) {
		p.write("h.options", text)
		o.Targets = p.folder
		var notes strings.Builder
		own, err := o.forHarness("h", func(text string) { notes.WriteString(text + "\n") })
		return own, notes.String(), err
	}
	const options = "\ufeff[libfuzzer]\r\n# why\r\nmax_len = 64\r\ntimeout=2\r\ndict = h.dict\r\ndict: more.dict\r\n" +
		"only_ascii = 1\r\n[asan]\r\ndetect_leaks=0\r\nlog_path = a b\r\n[env]\r\nTheme=dark\r\nAFL_NO_UI=1\r\n"
	own, notes, err := read(Options{}, options)
	testenv.Must(t, err)
	if own.Timeout != 2*time.Second || !slices.Equal(own.FuzzerFlags, []string{"-G", "64"}) ||
		!slices.Equal(own.Dictionaries, []string{p.path("h.dict"), p.path("more.dict")}) {
		t.Errorf("the options are %+v", own)
	}
	testenv.ExpectText(t, notes, "only_ascii in [libfuzzer] of h.options is ignored", "AFL_NO_UI in [env]")
	if !slices.Equal(own.targetEnv, []string{"Theme=dark", "ASAN_OPTIONS=detect_leaks=0:log_path='a b'"}) {
		t.Errorf("the environment is %q", own.targetEnv)
	}

	own, notes, err = read(Options{Environ: []string{"ASAN_OPTIONS=detect_leaks=1", "Theme=light"}}, options)
	testenv.Must(t, err)
	if !slices.Equal(own.targetEnv, []string{"ASAN_OPTIONS=detect_leaks=0:log_path='a b':detect_leaks=1"}) {
		t.Errorf("the user's environment has lost to %q", own.targetEnv)
	}
	testenv.ExpectText(t, notes, "Theme in [env]")

	own, notes, err = read(Options{Timeout: time.Second, FuzzerFlags: []string{"-G9"},
		Sanitizers: []string{t.TempDir()}}, options)
	testenv.Must(t, err)
	if own.Timeout != time.Second || len(own.FuzzerFlags) != 1 || len(own.Sanitizers) > 0 {
		t.Errorf("the command line has lost: %+v", own)
	}
	testenv.ExpectText(t, notes, "--timeout is given", "--fuzzer-flags has -G", "has no build of it")
	for _, bad := range []string{"max_len=1", "[libfuzzer]\nmax_len=big", "[libfuzzer]\ndict=../secret",
		"[libfuzzer]\nwords"} {
		if _, _, err := read(Options{}, bad); err == nil || !strings.Contains(err.Error(), "h.options: line ") {
			t.Errorf("%q gives %v", bad, err)
		}
	}
}

func TestOnlyHarnessesAreFound(t *testing.T) {
	p := &project{t: t, folder: t.TempDir()}
	p.installHarness("a")
	for _, name := range []string{"afl-showmap", "liba.so.1", "a.debug", "sub/a"} {
		testenv.Must(t, os.MkdirAll(p.path("fuzzers/sub"), 0o700))
		testenv.Must(t, os.Link(p.path("fuzzers/a"), p.path("fuzzers/"+name)))
	}
	p.install("fuzzers/llvm-symbolizer", "/bin/true")
	p.write("fuzzers/build.sh", "#!/bin/sh\n")
	p.write("fuzzers/empty", "")
	p.write("fuzzers/wrapper", "#!/bin/sh\n")
	p.write("fuzzers/wrapper.options", "")
	if names, err := ossfuzz.Harnesses(p.path("fuzzers")); err != nil ||
		!slices.Equal(names, []string{"a", "wrapper"}) {
		t.Errorf("found %q, %v", names, err)
	}
}

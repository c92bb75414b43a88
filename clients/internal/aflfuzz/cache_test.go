package aflfuzz

import (
	"debug/elf"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dsssched/dsssched/testdata/testenv"
)

func TestPluginIsBuiltOnceAndWhole(t *testing.T) {
	testenv.Need(t, "cc")
	t.Setenv("XDG_CACHE_HOME", filepath.Join(t.TempDir(), "a cache"))
	t.Setenv("CC", "afl-clang-fast")
	var paths [3]string
	var users sync.WaitGroup
	for i := range paths {
		users.Go(func() {
			var err error
			if paths[i], err = Plugin(); err != nil || !exports(paths[i], "afl_custom_init") {
				t.Errorf("%s: %v", paths[i], err)
			}
		})
	}
	users.Wait()
	if left, err := os.ReadDir(filepath.Dir(paths[0])); err != nil || len(left) != 1 ||
		paths[0] != paths[1] || paths[0] != paths[2] {
		t.Errorf("%q, beside %v: %v", paths, left, err)
	}
	if exports(paths[0], "dss_open") {
		t.Error("the client's names could clash with another mutator's")
	}

	t.Setenv("PATH", "")
	if again, err := Plugin(); again != paths[0] || err != nil {
		t.Errorf("a second use needs a compiler: %v", err)
	}
}

func TestPluginErrorsNameTheRemedy(t *testing.T) {
	broken := files{"bin/cc": "#!/bin/sh\necho no stdio.h; exit 1", "file": "in the way"}.plant(t)
	testenv.Must(t, os.Chmod(filepath.Join(broken, "bin", "cc"), 0o700))
	for _, c := range []struct{ cache, path, want string }{
		{t.TempDir(), "", "apt install gcc"},
		{t.TempDir(), filepath.Join(broken, "bin"), "libc6-dev)\nno stdio.h"},
		{filepath.Join(broken, "file"), filepath.Join(broken, "bin"), "set XDG_CACHE_HOME"},
		{filepath.Join(broken, "a,b"), "", "would split"},
	} {
		t.Setenv("XDG_CACHE_HOME", c.cache)
		t.Setenv("PATH", c.path)
		if _, err := Plugin(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func exports(library, name string) bool {
	names, _ := dynamicSymbols(library) // none, if it is not a whole library
	return slices.Contains(names, name)
}

func dynamicSymbols(library string) ([]string, error) {
	file, err := elf.Open(library)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	symbols, err := file.DynamicSymbols()
	var names []string
	for _, symbol := range symbols {
		names = append(names, symbol.Name)
	}
	return names, err
}

// standInCompiler puts a cc on PATH that takes no time.
func standInCompiler(t *testing.T) {
	folder := t.TempDir()
	compiler := []byte("#!/bin/sh\necho the whole library >" + pluginName)
	testenv.Must(t, os.WriteFile(filepath.Join(folder, "cc"), compiler, 0o700))
	t.Setenv("PATH", folder)
}

func TestADamagedPluginIsBuiltAgain(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	standInCompiler(t)
	var said string
	say := func(line string) { said += line + "\n" }
	path, err := cachedPlugin(say)
	testenv.Must(t, err)
	testenv.ExpectText(t, said, "compiling")
	whole := testenv.ReadFiles(t, path)[0]

	for _, damaged := range []string{"", whole[:5], whole[:len(whole)-1], "\x00" + whole[1:], whole} {
		testenv.Must(t, os.WriteFile(path, []byte(damaged), 0o700))
		said = ""
		_, err := cachedPlugin(say)
		testenv.Must(t, err)
		got := testenv.ReadFiles(t, path)[0]
		if got != whole || strings.Contains(said, "is damaged") == (damaged == whole) {
			t.Errorf("%q became %q, with the words %q", damaged, got, said)
		}
	}
}

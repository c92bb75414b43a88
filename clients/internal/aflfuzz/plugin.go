// Package aflfuzz connects afl-fuzz to the scheduler: it builds the plug-in, patches
// source trees, reads a fuzzer's command line and prepares its environment.
package aflfuzz

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"

	aflpatch "github.com/dsssched/dsssched/afl-patch"
	cclient "github.com/dsssched/dsssched/clients/c"
)

const (
	// pluginName also appears in the names of the inputs that the plug-in imports.
	pluginName = "dsssched.so"
	// librarySeparators split AFL_CUSTOM_MUTATOR_LIBRARY.
	librarySeparators = ";:,"
)

const pluginFolder = "afl-patch/src/plugin/"

var pluginFlags = []string{
	"-std=gnu11", "-O2", "-g", "-shared", "-fPIC", "-fvisibility=hidden", "-o", pluginName, pluginFolder + "plugin.c",
}

// sources returns the C files of the client, the plug-in and the hooks. They keep the paths that
// they have in the checkout, by which they include each other.
func sources() map[string][]byte {
	files := folderOf(cclient.Source, "src", "clients/c/")
	maps.Copy(files, folderOf(aflpatch.Source, "src", "afl-patch/"))
	return files
}

// folderOf reads a folder that is compiled into the program, which cannot fail. Each path gets the prefix.
func folderOf(embedded fs.FS, folder, prefix string) map[string][]byte {
	files := map[string][]byte{}
	_ = fs.WalkDir(embedded, folder, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			files[prefix+path], _ = fs.ReadFile(embedded, path)
		}
		return nil
	})
	return files
}

// compile builds the plug-in in an empty folder, and returns the library's bytes.
func compile(files map[string][]byte, folder string) ([]byte, error) {
	compiler, err := findCompiler()
	if err != nil {
		return nil, err
	}
	for name, text := range files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600)); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(compiler, pluginFlags...)
	cmd.Dir = folder
	if log, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w; it needs libc's headers (Debian: libc6-dev)\n%s", compiler, err, log)
	}
	return os.ReadFile(filepath.Join(folder, pluginName))
}

// findCompiler ignores CC: in a fuzzing shell that names an instrumenting
// compiler, whose output afl-fuzz cannot load.
func findCompiler() (string, error) {
	for _, name := range []string{"cc", "gcc", "clang"} {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", errors.New("none of cc, gcc and clang is on PATH; install one (Debian: apt install gcc)")
}

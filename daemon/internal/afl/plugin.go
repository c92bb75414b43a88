// Package afl connects afl-fuzz to the scheduler: it builds the plug-in, patches
// source trees, and prepares the environment of a fuzzer's command.
package afl

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	aflpatch "github.com/dsssched/dsssched/afl-patch"
	cclient "github.com/dsssched/dsssched/clients/c"
)

const (
	// pluginName also appears in the names of the inputs that the plug-in imports.
	pluginName = "dsssched.so"
	// librarySeparators split AFL_CUSTOM_MUTATOR_LIBRARY.
	librarySeparators = ";:,"
)

var pluginFlags = []string{"-std=gnu11", "-O2", "-g", "-shared", "-fPIC", "-fvisibility=hidden", "-o", pluginName, "plugin.c"}

// sources returns the C files of the client, the plug-in and the hooks, which
// compile side by side in one folder.
func sources() map[string][]byte {
	files := folderOf(cclient.Source, "src")
	maps.Copy(files, folderOf(aflpatch.Source, "src"))
	return files
}

// folderOf reads a folder that is compiled into the program, which cannot fail.
func folderOf(embedded fs.FS, folder string) map[string][]byte {
	files := map[string][]byte{}
	entries, _ := fs.ReadDir(embedded, folder)
	for _, entry := range entries {
		files[entry.Name()], _ = fs.ReadFile(embedded, folder+"/"+entry.Name())
	}
	return files
}

// Plugin returns the path of the AFL++ plug-in. On first use it compiles it into
// the user's cache, under a name that changes with its source.
func Plugin() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("nowhere to keep the plug-in: %w; set XDG_CACHE_HOME to a folder of yours", err)
	}
	files := sources()
	// fmt prints a map in the order of its keys.
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", runtime.GOARCH, pluginFlags, files))
	path := filepath.Join(cache, "dsssched", fmt.Sprintf("plugin-%x", key[:8]), pluginName)
	if strings.ContainsAny(path, librarySeparators) {
		return "", fmt.Errorf("afl-fuzz would split the plug-in's path %s at any of %q; set XDG_CACHE_HOME to another folder",
			path, librarySeparators)
	}
	if info, err := os.Stat(path); err == nil && info.Size() > 0 {
		return path, nil
	}
	if err := compile(files, path); err != nil {
		return "", fmt.Errorf("building the AFL++ plug-in: %w", err)
	}
	return path, nil
}

// compile builds in a private folder and renames the result into place, so that
// fuzzers started together never load half a file.
func compile(files map[string][]byte, path string) error {
	compiler, err := findCompiler()
	if err != nil {
		return err
	}
	var work string
	if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
		work, err = os.MkdirTemp(filepath.Dir(path), "build")
	}
	if err != nil {
		return fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that you can write to", err)
	}
	defer os.RemoveAll(work)
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(work, name), text, 0o600); err != nil {
			return err
		}
	}
	cmd := exec.Command(compiler, pluginFlags...)
	cmd.Dir = work
	if log, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w; it needs libc's headers (Debian: libc6-dev)\n%s", compiler, err, log)
	}
	built, err := os.Open(filepath.Join(work, pluginName))
	if err != nil {
		return err
	}
	if err := errors.Join(built.Sync(), built.Close()); err != nil {
		return err
	}
	return os.Rename(built.Name(), path)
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

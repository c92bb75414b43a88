package aflfuzz

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// Plugin returns the path of the AFL++ plug-in. On first use it compiles it into
// the user's cache, under a name that changes with its source.
func Plugin() (string, error) { return cachedPlugin(func(string) {}) }

func cachedPlugin(say func(string)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("nowhere to keep the plug-in: %w; set XDG_CACHE_HOME to a folder of yours", err)
	}
	files := sources()
	// fmt prints a map in the order of its keys.
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %q", runtime.GOARCH, pluginFlags, files))
	path := filepath.Join(cache, "dsssched", fmt.Sprintf("plugin-%x", key[:8]), pluginName)
	if strings.ContainsAny(path, librarySeparators) {
		return "", fmt.Errorf("afl-fuzz would split the plug-in's path %s at any of %q; "+
			"set XDG_CACHE_HOME to another folder",
			path, librarySeparators)
	}

	library, err := os.ReadFile(path)
	if !isSealed(library) {
		if err == nil {
			say(fmt.Sprintf("the cached plug-in %s is damaged", path))
		}
		say("compiling the AFL++ plug-in, which later runs will find in " + cache)
		if err := install(files, path); err != nil {
			return "", fmt.Errorf("building the AFL++ plug-in: %w", err)
		}
	}
	return path, checkLoadable(path)
}

// seal appends a library's digest to it, where the dynamic loader never looks. A library
// that a full disk or a power cut has damaged would kill afl-fuzz with SIGBUS.
func seal(library []byte) []byte {
	digest := sha256.Sum256(library)
	return append(library, digest[:]...)
}

func isSealed(file []byte) bool {
	digest := sha256.Sum256(file[:max(len(file)-sha256.Size, 0)])
	return bytes.HasSuffix(file, digest[:])
}

// install has one of the fuzzers that start together compile the library, and none load half of it.
func install(files map[string][]byte, path string) error {
	folder := filepath.Dir(path)
	lock := flock.New(folder, flock.SetFlag(os.O_RDONLY))
	var work string
	err := os.MkdirAll(folder, 0o700)
	if err == nil {
		_ = lock.Lock() // where that fails, as on NFS, each compiles it
		defer lock.Close()
		work, err = os.MkdirTemp(folder, "build")
	}
	if err != nil {
		return fmt.Errorf("%w; set XDG_CACHE_HOME to a folder that you can write to", err)
	}
	defer os.RemoveAll(work)
	if library, _ := os.ReadFile(path); isSealed(library) {
		return nil
	}
	library, err := compile(files, work)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, seal(library), 0o700, renameio.WithTempDir(work))
}

// checkLoadable maps the library as the dynamic loader will, whose own error names no cause.
func checkLoadable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("afl-fuzz could not load the plug-in %s (%w): its file system is probably mounted noexec; "+
			"set XDG_CACHE_HOME to a folder on another one", path, err)
	}
	return unix.Munmap(page)
}

// Package clibrary compiles the shared libraries whose C source is part of this program, and keeps
// them in the user's cache.
package clibrary

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/renameio/v2"
	"golang.org/x/sys/unix"
)

// A Library says how one is built, and who loads it.
type Library struct {
	Title      string // for messages, such as "the AFL++ plug-in"
	Name       string // of its file
	Files      map[string][]byte
	Arguments  []string // for the compiler
	Loader     string   // for messages
	Separators string   // at which the loader would split its path
}

var commonFlags = []string{"-std=gnu11", "-O2", "-g", "-shared", "-fPIC", "-fvisibility=hidden"}

// Path returns the library's file. On first use it compiles it, into a folder whose name changes
// with its source.
func (l Library) Path(say func(string)) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", fmt.Errorf("nowhere to keep %s: %w; set XDG_CACHE_HOME to a folder of yours", l.Title, err)
	}
	// fmt prints a map in the order of its keys.
	key := sha256.Sum256(fmt.Appendf(nil, "%s %q %q %q", runtime.GOARCH, commonFlags, l.Arguments, l.Files))
	path := filepath.Join(cache, "dsssched", fmt.Sprintf("plugin-%x", key[:8]), l.Name)
	if strings.ContainsAny(path, l.Separators) {
		return "", fmt.Errorf("%s would split the path of %s, %s, at any of %q; set XDG_CACHE_HOME to another folder",
			l.Loader, l.Title, path, l.Separators)
	}

	library, err := os.ReadFile(path)
	if !isSealed(library) {
		if err == nil {
			say(fmt.Sprintf("the cached plug-in %s is damaged", path))
		}
		say(fmt.Sprintf("compiling %s, which later runs will find in %s", l.Title, cache))
		if err := l.install(path); err != nil {
			return "", fmt.Errorf("building %s: %w", l.Title, err)
		}
	}
	return path, l.checkLoadable(path)
}

// seal appends a library's digest to it, where the dynamic loader never looks. A library
// that a full disk or a power cut has damaged would kill its loader with SIGBUS.
func seal(library []byte) []byte {
	digest := sha256.Sum256(library)
	return append(library, digest[:]...)
}

func isSealed(file []byte) bool {
	digest := sha256.Sum256(file[:max(len(file)-sha256.Size, 0)])
	return bytes.HasSuffix(file, digest[:])
}

// install has one of the fuzzers that start together compile the library, and none load half of it.
func (l Library) install(path string) error {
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
	library, err := l.compile(work)
	if err != nil {
		return err
	}
	return renameio.WriteFile(path, seal(library), 0o700, renameio.WithTempDir(work))
}

// checkLoadable maps the library as the dynamic loader will, whose own error names no cause.
func (l Library) checkLoadable(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	page, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_EXEC, unix.MAP_PRIVATE)
	if err != nil {
		return fmt.Errorf("%s could not load %s (%w): its file system is probably mounted noexec; "+
			"set XDG_CACHE_HOME to a folder on another one", l.Loader, path, err)
	}
	return unix.Munmap(page)
}

// FolderOf reads a folder that is compiled into the program, which cannot fail. Each path gets the prefix.
func FolderOf(embedded fs.FS, folder, prefix string) map[string][]byte {
	files := map[string][]byte{}
	_ = fs.WalkDir(embedded, folder, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			files[prefix+path], _ = fs.ReadFile(embedded, path)
		}
		return nil
	})
	return files
}

// compile builds the library in an empty folder, and returns its bytes.
func (l Library) compile(folder string) ([]byte, error) {
	compiler, err := findCompiler()
	if err != nil {
		return nil, err
	}
	for name, text := range l.Files {
		path := filepath.Join(folder, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, text, 0o600)); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(compiler, slices.Concat(commonFlags, []string{"-o", l.Name}, l.Arguments)...)
	cmd.Dir = folder
	if log, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("%s: %w; it needs libc's headers (Debian: libc6-dev)\n%s", compiler, err, log)
	}
	return os.ReadFile(filepath.Join(folder, l.Name))
}

// findCompiler ignores CC: in a fuzzing shell that names an instrumenting
// compiler, whose output could not be loaded.
func findCompiler() (string, error) {
	for _, name := range []string{"cc", "gcc", "clang"} {
		if path, err := exec.LookPath(name); err == nil {
			return filepath.Abs(path)
		}
	}
	return "", errors.New("none of cc, gcc and clang is on PATH; install one (Debian: apt install gcc)")
}

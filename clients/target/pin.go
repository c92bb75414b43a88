package target

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/target/stack"
	"github.com/dsssched/dsssched/shmproto/places"
)

// A pinned build is laid out so that the program still finds what lies around the original:
//
//	FOLDER/bin/PROGRAM       the copy
//	FOLDER/bin/.libraries/   copies of its own libraries
//	FOLDER/bin/*             links to the original's neighbours
//	FOLDER/share, lib, ...   links to the neighbours of the original's folder
const (
	pinnedLibraries = ".libraries"
	// pinnedSearchPath serves any pinned program, which matters because afl-fuzz gives its target
	// and its CmpLog build one environment.
	pinnedSearchPath = "$ORIGIN/" + pinnedLibraries
)

var (
	systemFolder = regexp.MustCompile(`^(/usr)?/lib(32|64)?/|^/(nix|gnu)/store/`)
	dataFolders  = []string{"data", "etc", "lib", "lib64", "libexec", "share"}
)

// ownLibraries returns the libraries that a build of the user's could replace.
func (b *Build) ownLibraries() []binary.Library {
	preloads := b.users.Get("AFL_PRELOAD") + " " + b.users.Get("LD_PRELOAD")
	preloaded := map[string]bool{}
	for path := range strings.FieldsSeq(strings.ReplaceAll(preloads, ":", " ")) {
		preloaded[filepath.Base(path)] = true
	}
	libraries := inFile(b, func(f *binary.File) []binary.Library { return f.Libraries(b.environment(nil)) })
	return slices.DeleteFunc(libraries, func(library binary.Library) bool {
		return preloaded[library.Name] || systemFolder.MatchString(library.Path) || stack.IsRuntimeModule(library.Name)
	})
}

// files returns the program and its own libraries.
func (b *Build) files() []string {
	paths := []string{b.path}
	for _, library := range b.ownLibraries() {
		paths = append(paths, library.Path)
	}
	return paths
}

// DebugFolders returns the folders in which the debug information of a pinned build may lie, if
// it was split from the program or a library.
func (b *Build) DebugFolders() []string { return b.origins }

// Pin copies the program and its own libraries into a folder, whose content it replaces. The copies
// run from then on, so that a rebuild changes nothing. Call it before the first run. Opening Path
// later gives the same build. A script stays where it is, since what it runs is not known.
func (b *Build) Pin(folder string) error {
	if b.Program.Script {
		b.note(b.Name() + " is a script, so what it runs cannot be pinned; do not rebuild that while it is in use")
		return nil
	}
	if err := b.pin(folder); err != nil {
		return fmt.Errorf("keeping a copy of %s: %w", b.Name(), err)
	}
	b.symbolizer.LookIn(b.origins...)
	return nil
}

func (b *Build) pin(folder string) error {
	original, folder := places.Real(b.path), places.Real(folder)
	if isWithin(original, folder) { // it is the copy
		return nil
	}
	libraries := b.ownLibraries()
	bin := filepath.Join(folder, "bin")
	if err := errors.Join(os.RemoveAll(folder), os.MkdirAll(bin, 0o755)); err != nil {
		return err
	}
	var moved func(name string) bool // nil leaves a copy as it is
	if len(libraries) > 0 {
		moved = func(name string) bool {
			return slices.ContainsFunc(libraries, func(l binary.Library) bool { return l.Name == name })
		}
	}
	origins := []string{filepath.Dir(original)}
	for _, library := range libraries {
		if err := copyProgram(library.Path, filepath.Join(bin, pinnedLibraries, library.Name), moved); err != nil {
			return err
		}
		origins = append(origins, filepath.Dir(library.Path))
	}
	// A program that has several names may go by the one under which it was called.
	pinned := filepath.Join(bin, filepath.Base(b.path))
	if err := copyProgram(original, pinned, moved); err != nil {
		return err
	}
	linkNeighbours(filepath.Dir(original), bin, func(name string) bool { return name[0] != '.' })
	linkNeighbours(filepath.Dir(filepath.Dir(original)), folder, func(name string) bool {
		return slices.Contains(dataFolders, name)
	})
	b.path, b.origins = pinned, origins
	// A place that the original knew by $ORIGIN is still searched, for the plug-ins that it loads.
	return os.WriteFile(filepath.Join(bin, searchPathFile), []byte(searchPathOf(original, len(libraries) > 0)), 0o644)
}

// searchPathFile lies beside a pinned program, and holds the folders to add to LD_LIBRARY_PATH.
const searchPathFile = ".library-path"

func searchPathOf(original string, hasCopies bool) string {
	var folders []string
	if hasCopies {
		folders = []string{pinnedSearchPath}
	}
	if file, err := binary.Open(original); err == nil {
		defer file.Close()
		origin := filepath.Dir(original)
		expander := strings.NewReplacer("$ORIGIN", origin, "${ORIGIN}", origin)
		for _, folder := range file.SearchPath() {
			if expanded := expander.Replace(folder); expanded != folder {
				folders = append(folders, expanded)
			}
		}
	}
	return strings.Join(folders, ":")
}

// libraryPath returns the LD_LIBRARY_PATH that a pinned program needs, or "".
func (b *Build) libraryPath() string {
	ours, _ := os.ReadFile(filepath.Join(filepath.Dir(b.path), searchPathFile)) // only a pinned one has it
	if len(ours) == 0 {
		return ""
	}
	first, rest, _ := strings.Cut(string(ours), ":")
	folders := []string{first, b.users.Get("LD_LIBRARY_PATH"), rest}
	return strings.Join(slices.DeleteFunc(folders, func(folder string) bool { return folder == "" }), ":")
}

func copyProgram(from, to string, moved func(name string) bool) error {
	file, err := binary.Open(from)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	// A process that is forked meanwhile would hold the copy open for writing, and so keep it from running.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	copied, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o755)
	if err != nil {
		return err
	}
	return errors.Join(file.CopyRedirected(copied, moved), copied.Close())
}

// linkNeighbours links the wanted entries of one folder into another. It makes no link that leads to
// a pinned build, since that build's own links would close a circle.
func linkNeighbours(from, to string, wanted func(name string) bool) {
	const most = 2000 // more than that is a folder such as /usr/bin, which holds no program's data
	entries, _ := os.ReadDir(from)
	if len(entries) > most {
		return
	}
	for _, entry := range entries {
		path := places.Real(filepath.Join(from, entry.Name()))
		if _, err := os.Stat(path); err == nil && wanted(entry.Name()) && !isWithin(to, path) && !holdsPinned(path) {
			_ = os.Symlink(path, filepath.Join(to, entry.Name())) // the program's own name is taken
		}
	}
}

// holdsPinned is true of the output folder of any campaign.
func holdsPinned(folder string) bool {
	found, _ := fs.Glob(os.DirFS(folder), ".*/*/bin/"+searchPathFile) // the pattern is well formed
	return len(found) > 0
}

func isWithin(path, folder string) bool { return strings.HasPrefix(path+"/", folder+"/") }

package aflfuzz

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"syscall"
)

// hooksFolder, at the top of a patched tree, holds what the inserted lines include.
const hooksFolder = "dsssched"

// Change is what Patch or Revert did.
type Change struct {
	Version string // such as "AFL++ 4.04c"
	Changed bool   // false if the tree was already as wanted
}

// Patch adds the scheduler's hooks to an AFL or AFL++ source tree. After an
// error the tree is as it was.
func Patch(tree string) (Change, error) { return withKnownPatches(tree, patchTree) }

// Revert undoes Patch.
func Revert(tree string) (Change, error) { return withKnownPatches(tree, revertTree) }

func withKnownPatches(tree string, action func(string, []patch) (Change, error)) (Change, error) {
	patches, err := knownPatches()
	if err != nil {
		return Change{}, err
	}
	return action(tree, patches)
}

func hookSources() map[string][]byte {
	files := sources()
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return strings.HasPrefix(name, pluginFolder) })
	return files
}

func patchTree(tree string, patches []patch) (Change, error) {
	p, originals, err := recogniseTree(tree, patches)
	if err != nil {
		return Change{}, err
	}
	// The hooks come first, so that the tree builds even if the machine stops halfway.
	var edits []edit
	for name, text := range hookSources() {
		edits = append(edits, edit{filepath.Join(tree, hooksFolder, name), text})
	}
	edits = slices.DeleteFunc(edits, edit.isDone)
	newHooks := len(edits) > 0
	for _, file := range p.files {
		// AFL's Makefile does not know the hooks, so new ones need fresh times on their callers.
		if e := (edit{filepath.Join(tree, file.path), file.apply(originals[file.path])}); newHooks || !e.isDone() {
			edits = append(edits, e)
		}
	}

	if err := commit(edits); err != nil {
		removeEmptyFolders(filepath.Join(tree, hooksFolder))
		return Change{}, err
	}
	return Change{p.version, len(edits) > 0}, nil
}

func revertTree(tree string, patches []patch) (Change, error) {
	p, originals, err := recogniseTree(tree, patches)
	if err != nil {
		return Change{}, err
	}
	var edits []edit
	for path, original := range originals {
		edits = append(edits, edit{filepath.Join(tree, path), original})
	}
	edits = slices.DeleteFunc(edits, edit.isDone)
	if err := commit(edits); err != nil {
		return Change{}, err
	}
	for name := range hookSources() {
		if err := os.Remove(filepath.Join(tree, hooksFolder, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return Change{}, err
		}
	}
	removeEmptyFolders(filepath.Join(tree, hooksFolder))
	return Change{p.version, len(edits) > 0}, nil
}

// removeEmptyFolders leaves those in which the user keeps files.
func removeEmptyFolders(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if entry.IsDir() {
			removeEmptyFolders(filepath.Join(folder, entry.Name()))
		}
	}
	_ = syscall.Rmdir(folder)
}

// recogniseTree returns the patch that fits, and the original text of its files.
func recogniseTree(tree string, patches []patch) (patch, map[string][]byte, error) {
	const usePlugin = "AFL++ needs no patch: `dsssched run` and `dsssched afl plugin` use the plug-in"
	if _, err := os.ReadDir(tree); err != nil {
		return patch{}, nil, err
	}
	var versions []string
	var unknownFile string
	var edited error
	for _, p := range patches {
		versions = append(versions, p.version)
		originals := map[string][]byte{}
		var strangers []string
		for _, file := range p.files {
			path := filepath.Join(tree, file.path)
			text, err := os.ReadFile(path)
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return patch{}, nil, err
			}
			if original := withoutInsertions(text); file.fits(original) {
				originals[file.path] = original
			} else if strangers = append(strangers, path); err == nil && unknownFile == "" {
				unknownFile = path
			}
		}
		if len(strangers) == 0 {
			return p, originals, nil
		}
		if len(originals) > 0 {
			edited = fmt.Errorf("%s: not as in %s, which the rest of the tree is; restore it. %s",
				strings.Join(strangers, ", "), p.version, usePlugin)
		}
	}
	switch {
	case edited != nil:
		return patch{}, nil, edited
	case unknownFile != "":
		return patch{}, nil, fmt.Errorf("%s is edited, or of a version other than %s. %s",
			unknownFile, strings.Join(versions, ", "), usePlugin)
	}
	return patch{}, nil, fmt.Errorf("%s holds no afl-fuzz.c or src/afl-fuzz.c; name the top folder of the source. %s",
		tree, usePlugin)
}

// An edit gives a file its whole text.
type edit struct {
	path string
	text []byte
}

func (e edit) isDone() bool {
	text, err := os.ReadFile(e.path)
	return err == nil && bytes.Equal(text, e.text)
}

// stage writes the text beside its place. The caller cleans up the result, unless it is nil.
func (e edit) stage() (*renameio.PendingFile, error) {
	if info, err := os.Stat(e.path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%s is in the way", e.path)
	}
	if err := os.MkdirAll(filepath.Dir(e.path), 0o777); err != nil {
		return nil, err
	}
	file, err := renameio.NewPendingFile(e.path, renameio.WithTempDir(filepath.Dir(e.path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err == nil {
		_, err = file.Write(e.text)
	}
	return file, err
}

// commit writes every file beside its place before it renames any, so a full
// disk or a read-only folder changes nothing.
func commit(edits []edit) error {
	var staged []*renameio.PendingFile
	for _, e := range edits {
		file, err := e.stage()
		if file != nil {
			defer func() { _ = file.Cleanup() }()
		}
		if err != nil {
			return fmt.Errorf("%w; nothing was changed", err)
		}
		staged = append(staged, file)
	}
	for _, file := range staged {
		if err := file.CloseAtomicallyReplace(); err != nil {
			return fmt.Errorf("%w; run the command again to finish", err)
		}
	}
	return nil
}

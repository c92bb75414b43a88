// Package aflfuzz connects afl-fuzz to the scheduler: it builds the plug-in, patches
// source trees, reads a fuzzer's command line and prepares its environment.
package aflfuzz

import (
	"maps"

	aflpatch "github.com/dsssched/dsssched/afl-patch"
	cclient "github.com/dsssched/dsssched/clients/c"
	"github.com/dsssched/dsssched/clients/internal/clibrary"
)

const (
	// pluginName also appears in the names of the inputs that the plug-in imports.
	pluginName = "dsssched.so"
	// librarySeparators split AFL_CUSTOM_MUTATOR_LIBRARY.
	librarySeparators = ";:,"
)

const pluginFolder = "afl-patch/src/plugin/"

// Plugin returns the path of the AFL++ plug-in, which it compiles on first use.
func Plugin() (string, error) { return cachedPlugin(func(string) {}) }

func cachedPlugin(say func(string)) (string, error) {
	return clibrary.Library{
		Title: "the AFL++ plug-in", Name: pluginName, Loader: "afl-fuzz", Separators: librarySeparators,
		Files: sources(), Arguments: []string{pluginFolder + "plugin.c"},
	}.Path(say)
}

// sources returns the C files of the client, the plug-in and the hooks. They keep the paths that
// they have in the checkout, by which they include each other.
func sources() map[string][]byte {
	files := clibrary.FolderOf(cclient.Source, "src", "clients/c/")
	maps.Copy(files, clibrary.FolderOf(aflpatch.Source, "src", "afl-patch/"))
	return files
}

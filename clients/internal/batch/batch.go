// Package batch holds the C by which a persistent target runs several inputs in one turn. Package
// forkserver has the other side.
package batch

import (
	"embed"

	"github.com/dsssched/dsssched/clients/internal/clibrary"
)

//go:embed src
var source embed.FS

// Files returns the C, under "batch/".
func Files() map[string][]byte { return clibrary.FolderOf(source, "src", "batch/") }

// Library returns the path of the library that is preloaded into a target with AFL++'s runtime.
func Library() (string, error) {
	return clibrary.Library{
		Title: "the library that runs batches", Name: "libdsssched-batch.so",
		Loader: "the dynamic loader", Separators: " :",
		Files: Files(), Arguments: []string{"batch/src/preload.c", "-ldl"},
	}.Path(func(string) {})
}

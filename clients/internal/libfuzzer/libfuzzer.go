// Package libfuzzer makes a fork server of an unchanged libFuzzer binary. It holds the library that
// is preloaded for that, and knows libFuzzer's flags. src/server.c says how the library works.
package libfuzzer

import (
	"embed"
	"fmt"
	"maps"
	"slices"

	"github.com/dsssched/dsssched/clients/afl"
	"github.com/dsssched/dsssched/clients/internal/batch"
	"github.com/dsssched/dsssched/clients/internal/clibrary"
)

//go:embed src
var source embed.FS

// CrashExits are the statuses with which libFuzzer ends after a report of its own.
var CrashExits = []int{71, 77}

// InitialiseEachChild is the setting for a harness that starts threads as it is initialised. A fork
// would leave those behind. So the server forks before the program begins. It takes the size of
// the map from the mailbox, where an ordinary server must have left it.
const InitialiseEachChild = "__DSSSCHED_INITIALISE_EACH_CHILD=1"

func driver() clibrary.Library {
	// A builtin could become a call of memcpy, which a sanitizer intercepts.
	arguments := []string{"-fno-builtin", "-fno-omit-frame-pointer"}
	for _, name := range []string{"server", "harness", "counters", "compare", "fault", "image"} {
		arguments = append(arguments, "libfuzzer/src/"+name+".c")
	}
	files := batch.Files()
	maps.Copy(files, clibrary.FolderOf(source, "src", "libfuzzer/"))
	return clibrary.Library{
		Title: "the driver for libFuzzer binaries", Name: "libdsssched-driver.so",
		Loader: "the dynamic loader", Separators: " :",
		Files: files, Arguments: append(arguments, "-ldl", "-pthread"),
	}
}

// Serving returns the arguments and the environment under which a binary is a fork server.
func Serving(args []string, env afl.Environment, flags Flags) (_ []string, _ afl.Environment, err error) {
	library, err := driver().Path(func(string) {})
	if err != nil {
		return nil, nil, err
	}
	// The fuzzer sees to signals and to time, and the driver to resident memory.
	ours := []string{
		"-timeout=0", "-rss_limit_mb=0", fmt.Sprint("-malloc_limit_mb=", flags.mallocLimit), "-error_exitcode=77",
	}
	for _, signal := range []string{"segv", "bus", "abrt", "ill", "fpe", "int", "term", "xfsz", "usr1", "usr2"} {
		ours = append(ours, "-handle_"+signal+"=0")
	}
	detectLeaks := "1"
	if flags.IgnoreLeaks {
		detectLeaks = "0"
	}
	// Given any file, libFuzzer calls the harness at once, and saves no artifacts.
	return Insert(args, append(ours, library)...), slices.Concat(env, []string{
		env.Preloading(library),
		fmt.Sprint("__DSSSCHED_RSS_LIMIT_MB=", flags.RSSLimit),
		"__DSSSCHED_DETECT_LEAKS=" + detectLeaks,
	}), nil
}

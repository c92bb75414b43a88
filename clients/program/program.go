// Package program is what dsssched, dssfuzz and dssbench share as commands: the version, the manual
// pages, the signals that end them, and the treatment of repeated flags.
package program

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// version is set by the linker in a packaged build.
var version string

// Version returns the release, or else what Go has derived from the checkout.
func Version() string {
	if info, known := debug.ReadBuildInfo(); version == "" && known {
		return info.Main.Version
	}
	return version
}

// Endings returns the signals at which a command should tidy up and end. SIGHUP is left out if the
// process ignores it, as under nohup, because asking for a signal would undo that.
func Endings() []os.Signal {
	if signal.Ignored(syscall.SIGHUP) {
		return []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	}
	return []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP}
}

// Execute runs a program's root command on the process's arguments, and leaves it to the caller to
// print the error.
//
// `PROGRAM __manual FOLDER` writes a page for each command, dated by SOURCE_DATE_EPOCH. It is for
// packagers, and hidden like cobra's own __complete.
func Execute(ctx context.Context, root *cobra.Command) error {
	root.Version = Version()
	root.SilenceErrors = true
	root.SilenceUsage = true
	if len(os.Args) != 3 || os.Args[1] != "__manual" {
		return root.ExecuteContext(ctx)
	}
	root.DisableAutoGenTag = true
	root.InitDefaultVersionFlag()
	release, _, _ := strings.Cut(Version(), "-") // a commit's date and hash would overrun the footer
	return doc.GenManTree(root, &doc.GenManHeader{Source: "dsssched " + release, Manual: "User Commands"}, os.Args[2])
}

// Package aflpatch carries the source of the AFL++ plug-in, the patches for AFL
// and AFL++, and the hooks that they call, for `dsssched afl` to install.
// docs/guide/own-setup.md is the manual.
package aflpatch

import "embed"

// Source holds the folders src and patches.
//
//go:embed src patches
var Source embed.FS

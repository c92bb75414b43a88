// Package cclient carries the source of the C client, so that dsssched can
// compile it into the AFL++ plug-in and copy it into a patched tree. To use the
// client in a fuzzer of your own, see docs/reference/c-client.md.
package cclient

import "embed"

// Source holds the folder src.
//
//go:embed src
var Source embed.FS

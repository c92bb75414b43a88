package target

import (
	"cmp"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/dsssched/dsssched/clients/target/stack"
)

// libraries lists where a run has loaded each of its libraries. LeakSanitizer reports at exit, and has
// no module for a frame in a library that was unloaded before.
type libraries []library

type library struct {
	path       string
	base, size uint64
}

var (
	loadedLibrary = regexp.MustCompile(`file=(.+) \[\d+\];  generating link map\n.*base: 0x(\w+) +size: 0x(\w+)`)
	libraryPath   = regexp.MustCompile(`calling init: (.+)`)
)

// parseLoaderLog reads what glibc writes under LD_DEBUG=files.
func parseLoaderLog(log string) (loaded libraries) {
	paths := map[string]string{}
	for _, match := range libraryPath.FindAllStringSubmatch(log, -1) {
		paths[filepath.Base(match[1])] = match[1]
	}
	for _, match := range loadedLibrary.FindAllStringSubmatch(log, -1) {
		l := library{path: cmp.Or(paths[filepath.Base(match[1])], match[1])}
		l.base, _ = strconv.ParseUint(match[2], 16, 64)
		l.size, _ = strconv.ParseUint(match[3], 16, 64)
		loaded = append(loaded, l)
	}
	return loaded
}

// place gives a frame its module if it has none, unless several have lain at its address in turn.
func (loaded libraries) place(frame stack.Frame) stack.Frame {
	placed := frame
	for _, l := range loaded {
		if frame.Module != "" || frame.Offset-l.base >= l.size {
			continue
		}
		address := stack.Address{Module: l.path, Offset: frame.Offset - l.base}
		if placed.Module != "" && placed.Address != address {
			return frame
		}
		placed.Address = address
	}
	return placed
}

package binary

import (
	"bytes"
	"debug/elf"
	"io"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/dsssched/dsssched/shmproto/places"
)

// A Library is a shared library that a program loads at its start.
type Library struct {
	Name string // as the program asks for it, without any folder
	Path string
}

// listedLibrary matches a line of ldd's. A library that is asked for by its path has no arrow.
var listedLibrary = regexp.MustCompile(`(?m)^\s*(?:(\S+) => )?(.*/.*) \(0x[0-9a-f]+\)$`)

// Libraries asks the program's loader, as ldd does, what it would load under an environment.
// None of the program's code runs. A library that is missing shows when the program is started.
func (f *File) Libraries(environment []string) []Library {
	interpreter, _ := f.section(".interp")
	loader := string(bytes.TrimRight(interpreter, "\x00"))
	if loader == "" {
		return nil
	}
	program := places.Real(f.path) // $ORIGIN is the folder of the file itself
	list := exec.Command(loader, "--list", program)
	list.Env = environment
	listing, _ := list.Output()
	var libraries []Library
	for _, line := range listedLibrary.FindAllStringSubmatch(string(listing), -1) {
		library := Library{Name: filepath.Base(line[1]), Path: line[2]}
		if line[1] == "" {
			library.Name = filepath.Base(library.Path)
		}
		if library.Name != filepath.Base(loader) {
			libraries = append(libraries, library)
		}
	}
	return libraries
}

// SearchPath returns the folders in which the file has its libraries looked for.
func (f *File) SearchPath() (folders []string) {
	if !f.IsELF() {
		return nil
	}
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := f.elf.DynString(tag) // a static program has none
		for _, list := range lists {
			folders = append(folders, filepath.SplitList(list)...)
		}
	}
	return folders
}

// A Destination is a file that is being written.
type Destination interface {
	io.Writer
	io.WriterAt
}

// CopyRedirected writes a copy in which LD_LIBRARY_PATH decides where the libraries for which
// moved is true come from. The loader would put two things ahead of that variable: a DT_RPATH,
// which becomes a DT_RUNPATH, and a folder in a library's name, which is cut off.
func (f *File) CopyRedirected(to Destination, moved func(name string) bool) error {
	if _, err := to.Write(f.image); err != nil {
		return err
	}
	entries, _ := f.section(".dynamic")
	names, _ := f.section(".dynstr")
	if entries == nil || moved == nil {
		return nil
	}
	order := f.elf.ByteOrder
	word, read, write := 8, order.Uint64, order.PutUint64
	if f.elf.Class == elf.ELFCLASS32 {
		word = 4
		read = func(from []byte) uint64 { return uint64(order.Uint32(from)) }
		write = func(to []byte, value uint64) { order.PutUint32(to, uint32(value)) }
	}
	entries = bytes.Clone(entries)
	for entry := entries; len(entry) >= 2*word; entry = entry[2*word:] {
		tag, value := elf.DynTag(read(entry)), read(entry[word:])
		switch {
		case tag == elf.DT_RPATH:
			write(entry, uint64(elf.DT_RUNPATH))
		case tag == elf.DT_NEEDED && value < uint64(len(names)):
			name, _, _ := strings.Cut(string(names[value:min(value+4096, uint64(len(names)))]), "\x00")
			if base := filepath.Base(name); moved(base) {
				write(entry[word:], value+uint64(len(name)-len(base)))
			}
		}
	}
	_, err := to.WriteAt(entries, int64(f.elf.Section(".dynamic").Offset))
	return err
}

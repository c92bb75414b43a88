// Package binary says what an executable is, without running it: its instrumentation, its
// sanitizer, its kind of harness, its libraries and its strings.
package binary

import (
	"bytes"
	"crypto/sha256"
	"debug/elf"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"

	"golang.org/x/sys/unix"
)

// A Harness is what gives a program its input.
type Harness int

// The kinds of harness.
const (
	OwnMain   Harness = iota // the program's own main function
	Driver                   // AFL++'s driver for libFuzzer harnesses, which outside a fuzzer reads named files
	LibFuzzer                // libFuzzer, which fuzzes by itself unless it is given files
)

// A Runtime is a sanitizer's library. Each of them can serve UBSan's checks too.
type Runtime string

// The runtimes, by the first part of their variable's name, as in ASAN_OPTIONS.
const (
	ASan  Runtime = "ASAN"
	MSan  Runtime = "MSAN"
	TSan  Runtime = "TSAN"
	LSan  Runtime = "LSAN"
	UBSan Runtime = "UBSAN"
)

// ReservesAddressSpace reports whether the runtime maps terabytes at its start.
func (r Runtime) ReservesAddressSpace() bool { return r != "" && r != UBSan }

// A Program is what an executable says about itself, even a stripped one.
type Program struct {
	Path   string
	Script bool // it starts with "#!", so anything may be true of what it runs

	Instrumented bool // by one of AFL's compilers
	Persistent   bool // it can run many inputs in one process
	Deferred     bool // it starts its fork server itself, with __AFL_INIT
	Harness      Harness

	Runtime Runtime // "" if it has none
	Traps   bool    // it has UBSan's checks in the form that needs no runtime

	// Obstacle says why a libFuzzer binary can be replayed but not fuzzed, and what to do. It
	// follows the program's name in a sentence.
	Obstacle string
	// Foreign says the same of a harness in a language whose crashes cannot even be replayed.
	Foreign string
}

// IsLibFuzzer reports whether libFuzzer is linked in, and AFL's fork server is not.
func (p Program) IsLibFuzzer() bool { return p.Harness == LibFuzzer && !p.Instrumented }

// GivesCoverage reports whether the program can be run under a fork server.
func (p Program) GivesCoverage() bool {
	if p.Harness == LibFuzzer {
		return !p.Instrumented && p.Obstacle == ""
	}
	return p.Instrumented
}

// Find looks a program up as a shell would.
func Find(name string) (path string, err error) {
	path, err = exec.LookPath(name)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return "", fmt.Errorf("target %s is not in $PATH; for a program in this folder write ./%[1]s", name)
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("target %s does not exist; check the path, or build it first", name)
	case err != nil:
		return "", fmt.Errorf("target %s is not an executable file: %w", name, errors.Unwrap(err))
	}
	return path, nil
}

// Inspect finds a program and reads it.
func Inspect(name string) (Program, error) {
	path, err := Find(name)
	if err != nil {
		return Program{}, err
	}
	file, err := Open(path)
	if err != nil {
		return Program{}, fmt.Errorf("reading the target %s: %w", path, err)
	}
	defer file.Close()
	return file.Program(), nil
}

// A File is an open executable or library. One that is no ELF file, or a damaged one, has no
// symbols, constants or libraries.
type File struct {
	path  string
	image []byte    // mapped, because a sanitizer build can take gigabytes
	elf   *elf.File // nil if it is none
}

// Open maps a file. The caller must Close it.
func Open(path string) (*File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	f := &File{path: path}
	info, err := file.Stat()
	if err != nil || info.Size() == 0 {
		return f, err
	}
	f.image, err = unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, &fs.PathError{Op: "map", Path: path, Err: err}
	}
	f.elf, _ = elf.NewFile(bytes.NewReader(f.image))
	return f, nil
}

// FromMemory reads an image that has no file, such as the vDSO.
func FromMemory(image []byte) *File {
	f := &File{image: image}
	f.elf, _ = elf.NewFile(bytes.NewReader(image))
	return f
}

// Close releases the file. What its methods have returned stays valid.
func (f *File) Close() {
	_ = unix.Munmap(f.image) // fails only if nothing was mapped
	*f = File{}
}

// IsELF is false of a script, and of a file whose headers are damaged.
func (f *File) IsELF() bool { return f.elf != nil }

// Program describes the file. It knows the fuzzers' and the sanitizers' runtimes by their strings, which
// survive stripping.
func (f *File) Program() Program {
	p := Program{Path: f.path, Script: bytes.HasPrefix(f.image, []byte("#!"))}
	p.Instrumented = f.Mentions("__AFL_SHM_ID\x00")
	p.Persistent = f.Mentions("##SIG_AFL_PERSISTENT##\x00")
	p.Deferred = f.Mentions("##SIG_AFL_DEFER_FORKSRV##\x00")
	if !p.Instrumented {
		p.Foreign = f.foreign()
	}
	if !f.IsELF() {
		return p
	}
	switch {
	case f.HasLibFuzzer():
		p.Harness, p.Obstacle = LibFuzzer, f.obstacle()
		p.Persistent = p.Persistent || !p.Instrumented
	case f.Mentions("AFL_DRIVER_STDERR_DUPLICATE_FILENAME"):
		p.Harness = Driver
	}
	switch {
	case f.Mentions("__asan_init"):
		p.Runtime = ASan
	case f.Mentions("__msan_init"):
		p.Runtime = MSan
	case f.Mentions("__tsan_init"):
		p.Runtime = TSan
	case f.Mentions("__lsan_init"), f.Mentions("liblsan.so"):
		p.Runtime = LSan
	case f.Mentions("__ubsan_handle_"):
		p.Runtime = UBSan
	}
	p.Traps = f.hasTraps()
	return p
}

// HasLibFuzzer reports whether libFuzzer is linked in.
func (f *File) HasLibFuzzer() bool { return f.Mentions("ERROR: libFuzzer: ") }

// Mentions reports whether a text occurs in what the program loads, or anywhere in a script.
// Debug information is left out: it is most of a file, and names things that are not there.
func (f *File) Mentions(text string) bool {
	if !f.IsELF() {
		return bytes.Contains(f.image, []byte(text))
	}
	return slices.ContainsFunc(f.elf.Progs, func(segment *elf.Prog) bool {
		return segment.Type == elf.PT_LOAD && bytes.Contains(f.part(segment.Off, segment.Filesz), []byte(text))
	})
}

// Constants returns a copy of the read-only data, which holds the program's strings.
func (f *File) Constants() []byte {
	constants, _ := f.section(".rodata")
	return bytes.Clone(constants)
}

// UnwindTable returns a copy of .eh_frame, and its address.
func (f *File) UnwindTable() (table []byte, address uint64) {
	table, address = f.section(".eh_frame")
	return bytes.Clone(table), address
}

// CodeShift is what to add to the offset of code in the file to get its address.
func (f *File) CodeShift() uint64 {
	if f.IsELF() {
		for _, segment := range f.elf.Progs {
			if segment.Type == elf.PT_LOAD && segment.Flags&elf.PF_X != 0 {
				return segment.Vaddr - segment.Off
			}
		}
	}
	return 0
}

// section returns the bytes of a section and their address, or nil.
func (f *File) section(name string) (data []byte, address uint64) {
	if !f.IsELF() {
		return nil, 0
	}
	section := f.elf.Section(name)
	if section == nil || section.Type == elf.SHT_NOBITS {
		return nil, 0
	}
	return f.part(section.Offset, section.FileSize), section.Addr
}

// part returns as much of a range as the file has.
func (f *File) part(offset, size uint64) []byte {
	rest := f.image[min(offset, uint64(len(f.image))):]
	return rest[:min(size, uint64(len(rest)))]
}

// Digest returns the SHA-256 of the files' contents, in hexadecimal. That of a program alone is
// the id under which the daemon knows the build.
func Digest(paths ...string) (string, error) {
	hash := sha256.New()
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return "", err
		}
		_, err = io.Copy(hash, file)
		file.Close()
		if err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

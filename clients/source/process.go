package source

import (
	"debug/elf"
	"os"

	"github.com/prometheus/procfs"
)

// A Mapping is an ELF file whose code a process has loaded.
type Mapping struct {
	Path string
	// Start is where the file's first byte lies in the process.
	Start uint64
}

// Mappings lists the program and the libraries of a process.
func Mappings(pid int) ([]Mapping, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return nil, err
	}
	maps, err := process.ProcMaps()
	if err != nil {
		return nil, err
	}
	var mappings []Mapping
	var latest Mapping
	for _, m := range maps {
		// In a small file several segments begin on the first page.
		if m.Offset == 0 && m.Pathname != latest.Path {
			latest = Mapping{m.Pathname, uint64(m.StartAddr)}
		}
		listed := len(mappings) > 0 && mappings[len(mappings)-1] == latest
		if m.Perms.Execute && m.Inode != 0 && m.Pathname == latest.Path && !listed {
			mappings = append(mappings, latest)
		}
	}
	return mappings, nil
}

// Bias is what to add to the module's addresses in a process that has loaded it at start.
func (m *Module) Bias(start uint64) uint64 {
	for _, p := range m.file.Progs {
		if p.Type == elf.PT_LOAD {
			return start - p.Vaddr&^uint64(os.Getpagesize()-1)
		}
	}
	return start
}

// HasGuards reports whether a file has edges that can be placed. It is much quicker than Open.
func HasGuards(path string) bool {
	defer func() { _ = recover() }() // see explain
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return file.Section(guardSection) != nil || file.Section(placeSection) != nil
}

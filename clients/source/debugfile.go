package source

import (
	"bytes"
	"debug/dwarf"
	"debug/elf"
	"encoding/hex"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/dsssched/dsssched/shmproto/places"
)

const systemDebugFolder = "/usr/lib/debug"

func hasDWARF(file *elf.File) bool { return debugSection(file, "info") != nil }

func debugSection(file *elf.File, name string) *elf.Section {
	for _, prefix := range []string{".debug_", ".zdebug_"} {
		if s := file.Section(prefix + name); s != nil && s.Type != elf.SHT_NOBITS {
			return s
		}
	}
	return nil
}

// readDWARF is File.DWARF without the locations of variables, which are a third of the bytes.
func readDWARF(file *elf.File) (*dwarf.Data, lineTables, error) {
	first := []string{"abbrev", "info", "line", "ranges", "str"}
	added := []string{"addr", "line_str", "rnglists", "str_offsets"} // by DWARF 5
	data := map[string][]byte{}
	for _, name := range slices.Concat(first, added) {
		if s := debugSection(file, name); s != nil {
			var err error
			if data[name], err = s.Data(); err != nil {
				return nil, lineTables{}, err
			}
		}
	}
	d, err := dwarf.New(data["abbrev"], nil, nil, data["info"], data["line"], nil, data["ranges"], data["str"])
	if err != nil {
		return nil, lineTables{}, err
	}
	for _, name := range added {
		if err := d.AddSection(".debug_"+name, data[name]); err != nil {
			return nil, lineTables{}, err
		}
	}
	return d, lineTables{data["line"], data["line_str"]}, nil
}

// findDebugFile follows gdb's rules. It passes over a file that belongs to another build, whose
// lines would be wrong.
func findDebugFile(program *elf.File, path string, folders []string) *elf.File {
	folders = append([]string{filepath.Dir(places.Real(path))}, folders...)
	id := buildID(program)
	name, checksum := debugLink(program)

	isOfThisBuild := func(file *elf.File, path string) bool {
		if id != "" {
			return buildID(file) == id
		}
		return hasChecksum(path, checksum)
	}

	var candidates []string
	if len(id) > 2 {
		for _, root := range append(slices.Clone(folders), systemDebugFolder) {
			candidates = append(candidates, filepath.Join(root, ".build-id", id[:2], id[2:]+".debug"))
		}
	}
	if name != "" {
		for _, folder := range folders {
			candidates = append(candidates, filepath.Join(folder, name), filepath.Join(folder, ".debug", name),
				filepath.Join(systemDebugFolder, folder, name))
		}
	}
	for _, candidate := range candidates {
		if info, err := os.Stat(candidate); err != nil || !info.Mode().IsRegular() {
			continue
		}
		file, err := elf.Open(candidate)
		if err != nil {
			continue
		}
		if hasDWARF(file) && isOfThisBuild(file, candidate) {
			return file
		}
		file.Close()
	}
	return nil
}

func sectionData(file *elf.File, name string) []byte {
	s := file.Section(name)
	if s == nil {
		return nil
	}
	data, _ := s.Data() // a section that cannot be read leads to no debug file
	return data
}

func buildID(file *elf.File) string {
	const header = 16 // three words and "GNU\0"
	note := sectionData(file, ".note.gnu.build-id")
	return hex.EncodeToString(note[min(header, len(note)):])
}

func debugLink(file *elf.File) (name string, checksum uint32) {
	text, rest, _ := bytes.Cut(sectionData(file, ".gnu_debuglink"), []byte{0})
	if len(rest) < crc32.Size {
		return "", 0
	}
	return filepath.Base(string(text)), file.ByteOrder.Uint32(rest[len(rest)-crc32.Size:])
}

func hasChecksum(path string, want uint32) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	_, err = io.Copy(sum, file)
	return err == nil && sum.Sum32() == want
}

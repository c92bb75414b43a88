package aflfuzz

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"

	aflpatch "github.com/dsssched/dsssched/afl-patch"
	"github.com/dsssched/dsssched/clients/internal/clibrary"
)

// mark ends every line that a patch inserts. Taking those lines out gives back
// the original, whichever release of dsssched put them in.
const mark = " /* dsssched */\n"

// A patch only inserts lines, and holds no context: the digests alone say that
// they will land in the right place.
type patch struct {
	version string
	files   []filePatch
}

type filePatch struct {
	path    string
	digest  string           // of the original
	inserts map[int][]string // by the number of original lines before them
}

func knownPatches() ([]patch, error) {
	var patches []patch
	texts := clibrary.FolderOf(aflpatch.Source, "patches", "")
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		p, err := parsePatch(string(texts[name]))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		patches = append(patches, p)
	}
	return patches, nil
}

// parsePatch reads a unified diff whose first line names the version, and which
// has a line "sha256 DIGEST" ahead of each file.
func parsePatch(text string) (patch, error) {
	sections := strings.Split(text, "\nsha256 ")
	version, _, _ := strings.Cut(sections[0], "\n")
	p := patch{version: version}
	for _, section := range sections[1:] {
		digest, diff, _ := strings.Cut(section, "\n")
		file := filePatch{digest: digest, inserts: map[int][]string{}}
		after := 0
		for line := range strings.Lines(diff) {
			if path, ok := strings.CutPrefix(line, "+++ b/"); ok {
				file.path = strings.TrimSpace(path)
			} else if strings.HasPrefix(line, "+") && strings.HasSuffix(line, mark) {
				file.inserts[after] = append(file.inserts[after], line[1:])
			} else if _, err := fmt.Sscanf(line, "@@ -%d,0 ", &after); err != nil &&
				!strings.HasPrefix(line, "--- a/") {
				return p, fmt.Errorf("%q is not a marked insertion", line)
			}
		}
		p.files = append(p.files, file)
	}
	return p, nil
}

func withoutInsertions(text []byte) []byte {
	var original []byte
	for line := range bytes.Lines(text) {
		if !bytes.HasSuffix(line, []byte(mark)) {
			original = append(original, line...)
		}
	}
	return original
}

func (f filePatch) fits(original []byte) bool {
	return fmt.Sprintf("%x", sha256.Sum256(original)) == f.digest
}

func (f filePatch) apply(original []byte) []byte {
	patched := []byte(strings.Join(f.inserts[0], ""))
	number := 0
	for line := range bytes.Lines(original) {
		number++
		patched = append(patched, line...)
		patched = append(patched, strings.Join(f.inserts[number], "")...)
	}
	return patched
}

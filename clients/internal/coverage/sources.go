package coverage

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/dsssched/dsssched/clients/afl"
)

const maxSource = 32 << 20

// A text is a source file as it was when it was first read.
type text struct {
	path  string   // where it is now
	lines []string // nil if it cannot be read
	// stale is set if it has been changed since the build.
	stale bool
}

var (
	compiledEndings = []string{".c", ".cc", ".cpp", ".cxx", ".c++", ".C", ".rs"}
	includedEndings = []string{".h", ".hh", ".hpp", ".hxx", ".h++", ".inc", ".inl", ".ipp", ".tcc"}
)

func isCompiled(name string) bool { return slices.Contains(compiledEndings, path.Ext(name)) }
func isSource(name string) bool {
	return isCompiled(name) || slices.Contains(includedEndings, path.Ext(name))
}

// locate returns where a file that the debug information names is now. The longest match counts.
func (m *Meter) locate(name string) string {
	for old := name; ; old = path.Dir(old) {
		if folder, moved := m.options.Moved[old]; moved && old == "." {
			return filepath.Join(folder, name)
		} else if moved {
			return filepath.Join(folder, name[len(old):])
		}
		if old == path.Dir(old) {
			return name
		}
	}
}

func (m *Meter) textOf(f *file) *text {
	if f.text != nil {
		return f.text
	}
	f.text = &text{path: m.locate(f.name)}
	f.text.read(f)
	return f.text
}

func (t *text) read(f *file) {
	data, err := afl.ReadInput(t.path, maxSource)
	if err != nil {
		return // notes tells
	}
	// A compiler takes a lone CR for the end of a line too.
	whole := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(string(data), "\ufeff"))
	t.lines = strings.Split(strings.ToValidUTF8(whole, "\ufffd"), "\n")
	info, err := os.Stat(t.path)
	t.stale = err == nil && !f.built.IsZero() && info.ModTime().After(f.built) && !f.module.BuiltFrom(data)
}

// isPunctuation reports whether a line has no statement. A compiler puts jumps and destructors there,
// so that "} else {" would count as missed whenever only the else has run.
func (t *text) isPunctuation(number int) bool {
	if t.stale || number < 1 || number > len(t.lines) {
		return false
	}
	code, _, _ := strings.Cut(t.lines[number-1], "//")
	rest := strings.Trim(code, " \t{});,")
	return strings.Contains(code, "}") && (rest == "" || rest == "else")
}

// sourceOf returns the text of a line, or "" if that may not be what was compiled.
func (m *Meter) sourceOf(l *line) string {
	const longest = 160
	t := m.textOf(l.file)
	if t.stale || l.number < 1 || l.number > len(t.lines) {
		return ""
	}
	source := []rune(strings.Join(strings.Fields(t.lines[l.number-1]), " "))
	if len(source) > longest {
		return string(source[:longest]) + "…"
	}
	return string(source)
}

// allNotes adds what is wrong with the sources and the inputs to the notes about the build.
func (m *Meter) allNotes() []string {
	var missing, stale []string
	for _, f := range m.sortedFiles() {
		if t := m.textOf(f); t.lines == nil {
			missing = append(missing, t.path)
		} else if t.stale {
			stale = append(stale, t.path)
		}
	}
	notes := slices.Clone(m.notes)
	if len(missing) > 0 {
		notes = append(notes, fmt.Sprintf("the text of %s cannot be read; if the source has moved, "+
			"give `dsssched coverage` --source-map OLD=NEW", andOthers(missing[0], len(missing))))
	}
	if len(stale) > 0 {
		notes = append(notes, fmt.Sprintf("%s changed after the build, so line numbers may not fit; build it again",
			andOthers(stale[0], len(stale))))
	}
	if m.unreadable > 0 {
		notes = append(notes, fmt.Sprintf("%s could not be read (%s)",
			counted(m.unreadable, "input"), m.firstUnreadable))
	}
	return notes
}

func andOthers(first string, count int) string {
	if count == 1 {
		return first
	}
	return fmt.Sprintf("%s and %s", first, counted(count-1, "other file"))
}

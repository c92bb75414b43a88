package coverage

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dsssched/dsssched/clients/internal/coverage/breakpoint"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/shmproto/places"
)

// A program is the code of a target and its libraries, and the source that it comes from.
type program struct {
	modules   map[string]*breakpoint.Module // by path
	blocksOf  map[*breakpoint.Module][]block
	blocks    []*block
	files     map[string]*file // the user's, by their name in the debug information
	functions map[Place]*function

	exports map[string]*block
	imports map[string][]*block // the callers of each function that no module has exported so far
	sited   int                 // how many of the blocks have been given their edges
}

func newProgram() program {
	return program{
		modules: map[string]*breakpoint.Module{}, blocksOf: map[*breakpoint.Module][]block{}, files: map[string]*file{},
		functions: map[Place]*function{}, exports: map[string]*block{}, imports: map[string][]*block{},
	}
}

// A block is as in package source. It is the unit that runs or does not.
type block struct {
	index      int // in program.blocks
	next, uses []*block
	mentions   []mention
	branch     *line // of its last instruction
	edges      []uint32

	// input is the shortest that has run the block whole.
	input *input
	// faulted is set if a run has died within it.
	faulted bool
}

// A mention ties a block, from an address on, to a line. Inlined code belongs to the line of its call too.
type mention struct {
	address  uint64
	line     *line
	function *function
}

type file struct {
	name   string
	module *source.Module // one that has code from it
	built  time.Time
	lines  map[int]*line
	text   *text // nil until it is read
	// hasOwnCode is set unless all its code has been inlined into functions of other files.
	hasOwnCode bool
}

type line struct {
	file     *file
	number   int
	function *function
	input    *input // the shortest that reaches it, or nil
}

// A function is one in the source. Its inlined copies and a template's instances are not told apart.
type function struct {
	Place
	entered bool
}

func (l *line) place() Place {
	return Place{File: l.file.name, Line: l.number, Function: l.function.Function}
}

func byPlace(a, b Place) int {
	return cmp.Or(cmp.Compare(a.File, b.File), a.Line-b.Line, cmp.Compare(a.Function, b.Function))
}

func (f *file) sortedLines() []*line {
	lines := make([]*line, 0, len(f.lines))
	for _, l := range f.lines {
		lines = append(lines, l)
	}
	slices.SortFunc(lines, func(a, b *line) int { return a.number - b.number })
	return lines
}

func (p *program) sortedFiles() []*file {
	files := make([]*file, 0, len(p.files))
	for _, f := range p.files {
		files = append(files, f)
	}
	slices.SortFunc(files, func(a, b *file) int { return cmp.Compare(a.name, b.name) })
	return files
}

func (b *block) isReached() bool { return b.input != nil || b.faulted }

// record notes that an input has run a block, whole or up to the address of a fault.
func (b *block) record(in *input, faultAt uint64) {
	if faultAt == 0 {
		b.input = shorter(b.input, in)
	} else {
		b.faulted = true
	}
	for _, m := range b.mentions {
		if faultAt == 0 || m.address <= faultAt {
			m.line.input, m.function.entered = shorter(m.line.input, in), true
		}
	}
}

func shorter(a, b *input) *input {
	if a == nil || byLength(b, a) < 0 {
		return b
	}
	return a
}

var (
	systemLibrary = regexp.MustCompile(`^(/usr)?/lib(32|64)?/`)
	systemProgram = regexp.MustCompile(`^(/usr)?/s?bin/`)
	loader        = regexp.MustCompile(`/ld(-linux|-musl|-[\d.]+\.so)[^/]*$`)
	// generated matches the functions that a compiler writes.
	generated = regexp.MustCompile(`^(__cxx_global_|_GLOBAL__|__static_initialization|__clang_call_terminate|__tcf_|$)`)
)

// load reads a file that the target has mapped, the first time that it is seen.
func (m *Meter) load(path string) (*breakpoint.Module, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if module := m.modules[path]; module != nil {
		return module, nil
	}
	module := &breakpoint.Module{}
	m.modules[path] = module
	own := places.Real(m.build.Path())
	system := path != own && (systemLibrary.MatchString(path) || systemProgram.MatchString(path))
	if system && !loader.MatchString(path) && !source.HasGuards(path) {
		return module, nil
	}
	var err error
	if module.Source, err = source.Open(path, m.build.DebugFolders()...); errors.Is(err, fs.ErrNotExist) {
		return module, nil // code that was made at run time
	} else if err != nil || loader.MatchString(path) {
		return module, err
	}
	if err := m.addModule(module, m.builtAt(path)); err != nil {
		return nil, err
	}
	names := slices.DeleteFunc(module.Source.Lineless(), generated.MatchString)
	if name := filepath.Base(path); len(module.Blocks) == 0 && source.HasGuards(path) {
		m.note(name + " has no debug information, so its lines are left out; build it with -g")
	} else if len(names) > 0 {
		m.note(fmt.Sprintf("%s has %s without debug information, such as %s, whose lines are left out; "+
			"build all of it with -g", name, counted(len(names), "instrumented function"), names[0]))
	}
	return module, nil
}

// builtAt returns when a module was linked, which for a pinned copy is before it was written.
func (m *Meter) builtAt(path string) (built time.Time) {
	for _, folder := range append([]string{filepath.Dir(path)}, m.build.DebugFolders()...) {
		info, err := os.Stat(filepath.Join(folder, filepath.Base(path)))
		if err == nil && (built.IsZero() || info.ModTime().Before(built)) {
			built = info.ModTime()
		}
	}
	return built
}

func (m *Meter) addModule(module *breakpoint.Module, built time.Time) error {
	code, err := module.Source.Blocks()
	if err != nil {
		return err
	}
	exports, err := module.Source.Exports()
	if err != nil {
		return err
	}
	blocks := make([]block, len(code))
	module.Blocks, m.blocksOf[module] = code, blocks
	find := func(addresses ...uint64) (found []*block) {
		for _, address := range addresses {
			if i := source.BlockAt(code, address); i >= 0 && !slices.Contains(found, &blocks[i]) {
				found = append(found, &blocks[i])
			}
		}
		return found
	}
	for i := range code {
		blocks[i] = block{index: len(m.blocks), next: find(code[i].Next...), uses: find(code[i].Uses...)}
		m.blocks = append(m.blocks, &blocks[i])
		for _, name := range code[i].Imports {
			m.imports[name] = append(m.imports[name], &blocks[i])
		}
		code[i] = source.Block{Low: code[i].Low, High: code[i].High}
	}
	for name, address := range exports {
		if found := find(address); found != nil && m.exports[name] == nil {
			m.exports[name] = found[0]
		}
	}
	m.link()
	if err := m.addLines(module, built); err != nil {
		return err
	}
	for i := 1; i < len(blocks); i++ {
		if blocks[i].branch == nil && slices.Contains(blocks[i-1].next, &blocks[i]) {
			blocks[i].branch = blocks[i-1].branch
		}
	}
	return nil
}

func (p *program) link() {
	for name, callers := range p.imports {
		if callee := p.exports[name]; callee != nil {
			for _, caller := range callers {
				caller.uses = append(caller.uses, callee)
			}
			delete(p.imports, name)
		}
	}
}

func (m *Meter) addLines(module *breakpoint.Module, built time.Time) error {
	files := map[string]*file{} // nil for one that is not the user's
	code, blocks := module.Blocks, m.blocksOf[module]
	return module.Source.EachRow(func(row source.Row) {
		first := source.BlockAt(code, row.Low)
		if first < 0 || row.Low == row.High && !row.Statement {
			return
		}
		end := first + 1
		for end < len(code) && code[end].Low < row.High {
			end++
		}
		var innermost *line
		for depth, frame := range slices.Backward(row.Frames) {
			f, known := files[frame.File]
			if !known {
				f = m.fileNamed(frame.File, module.Source, built)
				files[frame.File] = f
			}
			if f == nil {
				continue
			}
			f.hasOwnCode = f.hasOwnCode || depth == len(row.Frames)-1
			if frame.Line == 0 || m.textOf(f).isPunctuation(frame.Line) {
				innermost = nil
				continue
			}
			at := mention{row.Low, f.lines[frame.Line], m.functionOf(frame)}
			if at.line == nil {
				at.line = &line{file: f, number: frame.Line, function: at.function}
				f.lines[frame.Line] = at.line
			}
			innermost = at.line
			for i := first; i < end; i++ {
				blocks[i].mention(at)
			}
		}
		for i := first; i < end; i++ {
			blocks[i].branch = cmp.Or(innermost, blocks[i].branch)
		}
	})
}

func (b *block) mention(at mention) {
	same := func(m mention) bool { return m.line == at.line && m.function == at.function }
	if !slices.ContainsFunc(b.mentions, same) {
		b.mentions = append(b.mentions, at)
	}
}

// fileNamed returns nil for a file that is not the user's.
func (m *Meter) fileNamed(name string, module *source.Module, built time.Time) *file {
	system := !m.options.SystemHeaders && strings.HasPrefix(name, "/usr/include/")
	if name == "" || system || source.IsRuntimeFile(name) {
		return nil
	}
	if m.files[name] == nil {
		m.files[name] = &file{name: name, module: module, built: built, lines: map[int]*line{}}
	}
	return m.files[name]
}

func (p *program) functionOf(frame source.Frame) *function {
	key := Place{File: cmp.Or(frame.StartFile, frame.File), Line: frame.Start, Function: frame.Function}
	f := p.functions[key]
	if f == nil {
		f = &function{Place: key}
		p.functions[key] = f
	}
	if key.Line == 0 && (f.Line == 0 || frame.Line < f.Line) { // as with -gline-tables-only
		f.Line = frame.Line
	}
	return f
}

// counts reports whether the user has written the function.
func (p *program) counts(f *function) bool {
	return p.files[f.File] != nil && !generated.MatchString(f.Function)
}

package source

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/arch/x86/x86asm"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// afl-clang-fast gives each edge a guard: a word in this section, into which the runtime writes
// the edge's number when the process starts. The code that loads a guard is the edge's place.
const (
	guardSection = "__sancov_guards"
	guardSize    = 4
)

// A libFuzzer build has a table in this section: for each edge its address, and a word of flags.
// Our driver writes the number of a module's first edge into the upper half of that edge's flags.
const (
	placeSection    = "__sancov_pcs"
	placeSize       = 16
	firstEdgeOffset = 12
)

// ErrNoGuards is the error for a build whose edges have no place that can be found.
var ErrNoGuards = errors.New("its edges cannot be placed in the source, as in builds by afl-clang-lto, " +
	"afl-gcc-fast or with AFL_LLVM_INSTRUMENT=CLASSIC; build it with `afl-clang-fast -g` to see their lines")

// Edges knows where the edges of a build lie. It is safe for concurrent use. A nil *Edges is valid,
// and places no edge.
type Edges struct {
	modules []*guarded
	guards  map[uint32]guard
}

type guard struct {
	module *guarded
	index  int
}

// ReadEdges reads the numbers of the edges from a fork server that has answered. They differ
// between versions of AFL++, and depend on the order in which libraries are loaded. The process
// may end afterwards. The folders are as for Open.
func ReadEdges(pid int, folders ...string) (_ *Edges, err error) {
	mappings, err := Mappings(pid)
	if err != nil {
		return nil, err
	}
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", pid))
	if err != nil {
		return nil, fmt.Errorf("its edges cannot be read: %w; allow ptrace to see their lines", err)
	}
	defer memory.Close()
	e := &Edges{guards: map[uint32]guard{}}
	for _, mapping := range mappings {
		if !HasGuards(mapping.Path) {
			continue
		}
		if err := e.add(mapping, memory, folders); err != nil {
			e.Close()
			return nil, err
		}
	}
	if len(e.guards) == 0 {
		e.Close()
		return nil, ErrNoGuards
	}
	return e, nil
}

func (e *Edges) add(mapping Mapping, memory *os.File, folders []string) error {
	m, err := Open(mapping.Path, folders...)
	if err != nil {
		return err
	}
	section := m.file.Section(guardSection)
	if section == nil {
		return e.addTable(m, mapping, memory)
	}
	g := &guarded{Module: m, low: section.Addr}
	g.uses = sync.OnceValue(g.scan)
	e.modules = append(e.modules, g)
	words := m.read(section.Addr, section.Size)
	if _, err := memory.ReadAt(words, int64(m.Bias(mapping.Start)+section.Addr)); err != nil {
		return fmt.Errorf("reading the edges of %s: %w", safetext.Terminal(mapping.Path), err)
	}
	g.count = uint64(len(words) / guardSize)
	for i := range int(g.count) {
		if edge := binary.LittleEndian.Uint32(words[i*guardSize:]); edge != 0 {
			e.guards[edge] = guard{g, i}
		}
	}
	return nil
}

// addTable adds a module that was built for libFuzzer, whose table gives each edge's address.
func (e *Edges) addTable(m *Module, mapping Mapping, memory *os.File) error {
	section, bias := m.file.Section(placeSection), m.Bias(mapping.Start)
	table := m.read(section.Addr, section.Size)
	uses := make([]use, len(table)/placeSize)
	g := &guarded{Module: m, uses: func() []use { return uses }}
	e.modules = append(e.modules, g)
	if _, err := memory.ReadAt(table, int64(bias+section.Addr)); err != nil {
		return fmt.Errorf("reading the edges of %s: %w", safetext.Terminal(mapping.Path), err)
	}
	for i := range uses {
		uses[i] = use{loaded, []uint64{binary.LittleEndian.Uint64(table[i*placeSize:]) - bias}}
		if first := binary.LittleEndian.Uint32(table[firstEdgeOffset:]); first != 0 {
			e.guards[first+uint32(i)] = guard{g, i}
		}
	}
	return nil
}

// Close releases the files.
func (e *Edges) Close() {
	if e == nil {
		return
	}
	for _, g := range e.modules {
		g.Close()
	}
}

// Total is the number of edges, reached or not.
func (e *Edges) Total() int {
	if e == nil {
		return 0
	}
	return len(e.guards)
}

func (e *Edges) use(edge uint32) (*Module, use) {
	if e == nil || e.guards[edge].module == nil {
		return nil, use{}
	}
	g := e.guards[edge]
	return g.module.Module, g.module.uses()[g.index]
}

// A Site is an instruction that has run if its edge was hit, or a copy of it has.
type Site struct {
	Edge    uint32
	Module  string // as in Mapping.Path
	Address uint64
}

// Sites returns the sites of all edges, in the order of the edges.
func (e *Edges) Sites() (sites []Site) {
	if e == nil {
		return nil
	}
	for edge := range e.guards {
		if m, u := e.use(edge); u.evidence > neighbour {
			for _, address := range u.addresses {
				sites = append(sites, Site{edge, m.path, address})
			}
		}
	}
	slices.SortStableFunc(sites, func(a, b Site) int { return cmp.Compare(a.Edge, b.Edge) })
	return sites
}

// Frames returns the calls at an edge, the innermost first, or nil if it has no place. A frame has
// no line if only the function is known.
func (e *Edges) Frames(edge uint32) []Frame {
	m, u := e.use(edge)
	if u.evidence == unused {
		return nil
	}
	if u.evidence > neighbour {
		for _, address := range u.addresses {
			if frames := m.firstLine(address); frames != nil {
				return frames
			}
		}
	}
	frames, _ := m.Frames(u.addresses[0]) // damaged debug information gives no place
	if u.evidence == neighbour && len(frames) > 0 {
		frames = frames[len(frames)-1:]
		frames[0].Line, frames[0].Column = 0, 0
	}
	return frames
}

// Place returns the innermost frame of an edge that is not in a standard library.
func (e *Edges) Place(edge uint32) (Frame, bool) {
	frames := e.Frames(edge)
	if len(frames) == 0 {
		return Frame{}, false
	}
	return UserFrame(frames), true
}

// UserFrame returns the innermost of the frames that is not in a standard library, or else the outermost.
func UserFrame(frames []Frame) Frame {
	for _, f := range frames {
		if !IsRuntimeFile(f.File) {
			return f
		}
	}
	return frames[len(frames)-1]
}

// Describe returns "parse at lexer.c:12", as much of that as is known, or "". It is safe to print.
func (e *Edges) Describe(edge uint32) string {
	f, _ := e.Place(edge)
	if f.Line == 0 {
		return safetext.Line(f.Function)
	}
	return safetext.Line(fmt.Sprintf("%s at %s:%d", f.Function, filepath.Base(f.File), f.Line))
}

// Functions returns the names of the functions that hold the edges, those with the most first.
func (e *Edges) Functions(edges []uint32) []string {
	counts := map[string]int{}
	var names []string
	for _, edge := range edges {
		if f, _ := e.Place(edge); f.Function != "" {
			counts[f.Function]++
			if counts[f.Function] == 1 {
				names = append(names, f.Function)
			}
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return counts[b] - counts[a] })
	return names
}

// firstLine returns the frames of the first instruction with a line that runs from an address on.
// The instrumentation itself often has none. If none follows, it takes the last line before.
func (m *Module) firstLine(address uint64) []Frame {
	const jumps = 4
	at := address
	for range jumps {
		next := uint64(0)
		for i := range decode(m.read(at, nearby), at) {
			if frames, _ := m.Frames(i.address); len(frames) == 0 || frames[0].File == "" {
				return nil
			} else if frames[0].Line > 0 {
				return frames
			}
			target, direct := i.target()
			if i.Op == x86asm.JMP && direct {
				next = target
			}
			if i.Op == x86asm.JMP || i.Op == x86asm.RET {
				break
			}
		}
		if next == 0 {
			break
		}
		at = next
	}
	return m.lastLine(address)
}

// nearby is how many bytes away a line is looked for.
const nearby = 256

// lastLine returns the frames of the last code with a line before an address.
func (m *Module) lastLine(address uint64) []Frame {
	function, _ := m.symbols.at(address - 1)
	for at := address; at > function.low && address-at < nearby; at-- {
		if frames, _ := m.Frames(at - 1); len(frames) > 0 && frames[0].Line > 0 {
			return frames
		}
	}
	return nil
}

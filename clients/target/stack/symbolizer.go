package stack

import (
	"fmt"
	"io/fs"
	"os"
	"sync"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Symbolizer looks each distinct address up once. It is safe for concurrent use.
type Symbolizer struct {
	note func(string)
	tool *tool // nil if none is installed

	mu      sync.Mutex
	modules map[string]*module
}

type module struct {
	version fs.FileInfo // nil if the file is gone
	symbols symbolTable
	lines   *lineReader // nil if there is no tool, or it has failed
	places  map[uint64][]place
}

// A place is a frame and the verdict on it, which takes longer than finding it again.
type place struct {
	Frame
	runtime, sanitizerEntry bool
}

func newPlace(f Frame) place {
	return place{Frame: f, runtime: f.isRuntime(), sanitizerEntry: f.isSanitizerEntry() && !callsBack.MatchString(f.Function)}
}

// NewSymbolizer returns a Symbolizer that says through note what it lacks. The caller must Close it.
func NewSymbolizer(note func(string)) *Symbolizer {
	return &Symbolizer{note: note, tool: findTool(), modules: map[string]*module{}}
}

// UserFrames names the frames that have only an address, adds the calls that were inlined,
// and leaves out the runtime.
func (s *Symbolizer) UserFrames(frames []Frame) []Frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.forgetRebuilt(frames)
	var user []Frame
	sourced := false // whether any frame in user has a source file
	for _, frame := range frames {
		for _, p := range s.places(frame) {
			switch {
			case p.sanitizerEntry && !sourced:
				user = nil // these were the sanitizer's helpers, which have names of any kind
			case !p.runtime:
				user = append(user, p.Frame)
				sourced = sourced || p.File != ""
			}
		}
	}
	return user
}

func (s *Symbolizer) places(frame Frame) []place {
	switch {
	case frame.Function != "":
		return []place{newPlace(frame)}
	case frame.Module == "":
		return nil
	}
	m := s.module(frame.Module)
	places, known := m.places[frame.Offset]
	if !known {
		for _, found := range s.lookUp(m, frame.Address) {
			places = append(places, newPlace(found))
		}
		m.places[frame.Offset] = places
	}
	return places
}

func (s *Symbolizer) lookUp(m *module, address Address) []Frame {
	if inRuntimeModule(address) {
		return nil
	}
	var frames []Frame
	if m.lines != nil {
		var err error
		frames, err = m.lines.read(address.Offset)
		if err != nil {
			s.note(fmt.Sprintf("%s has failed on %s (%v); crashes there are grouped by function and address",
				s.tool.path, safetext.Terminal(address.Module), err))
			m.close()
		}
	}
	// Without a source file a tool has only the symbols, and addr2line takes the nearest
	// of them even if it ends before the address.
	if len(frames) == 0 || frames[0].File == "" {
		symbol := m.symbols.at(address.Offset)
		frames = []Frame{{Function: nameOfSymbol(symbol), intercepted: m.symbols.intercepted[symbol]}}
	}
	for i := range frames {
		frames[i].Address = address
		frames[i].Inlined = i < len(frames)-1
	}
	return frames
}

func (s *Symbolizer) module(path string) *module {
	if m := s.modules[path]; m != nil {
		return m
	}
	m := &module{places: map[uint64][]place{}}
	s.modules[path] = m
	if inRuntimeModule(Address{Module: path}) {
		return m
	}
	m.version, _ = os.Stat(path)
	m.symbols = readSymbols(path)
	if s.tool == nil {
		s.note("neither llvm-symbolizer nor addr2line is installed, so crashes are grouped by function and address; " +
			"install llvm to see files and lines")
		return m
	}
	var err error
	m.lines, err = s.tool.start(path)
	if err != nil {
		s.note(fmt.Sprintf("%v; crashes are grouped by function and address", err))
	}
	return m
}

// forgetRebuilt drops what is known of files that have changed, as they may in a long campaign.
func (s *Symbolizer) forgetRebuilt(frames []Frame) {
	for i, frame := range frames {
		m := s.modules[frame.Module]
		if m == nil || m.version == nil || i > 0 && frames[i-1].Module == frame.Module {
			continue
		}
		now, err := os.Stat(frame.Module)
		if err == nil && !now.ModTime().Equal(m.version.ModTime()) {
			m.close()
			delete(s.modules, frame.Module)
		}
	}
}

func (m *module) close() {
	if m.lines != nil {
		m.lines.close()
		m.lines = nil
	}
}

// Close ends the symbolizer's processes.
func (s *Symbolizer) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.modules {
		m.close()
	}
}

package stack

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/dsssched/dsssched/clients/binary"
	"github.com/dsssched/dsssched/clients/source"
	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Symbolizer looks each distinct address up once. It is safe for concurrent use.
type Symbolizer struct {
	note func(string)

	mu      sync.Mutex
	folders []string
	modules map[string]*module
}

type module struct {
	*source.Module // nil for the runtime's, and for a file that cannot be read
	runtime        bool
	hasLibFuzzer   bool
	modified       time.Time
	intercepted    map[string]uint64 // a sanitizer's replacements for libc, such as __interceptor_strlen
	places         map[uint64][]place
	ways           map[uint64][]Way
	blocks         func() []source.Block
}

// NewSymbolizer returns a Symbolizer that says through note what it cannot read. The caller must Close it.
func NewSymbolizer(note func(string)) *Symbolizer {
	return &Symbolizer{note: note, modules: map[string]*module{}}
}

// LookIn adds folders in which to look for debug information that was split from a file.
func (s *Symbolizer) LookIn(folders ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.folders = append(s.folders, folders...)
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
			case strings.HasSuffix(p.Function, "__rust_begin_short_backtrace"): // the rest only starts the thread
				return user
			case p.entersSanitizer && !sourced:
				user = nil // these were the sanitizer's helpers, which have names of any kind
			case !p.runtime:
				user = append(user, p.Frame)
				sourced = sourced || p.File != ""
			}
		}
	}
	return user
}

// Describe returns a line of text for each call at a frame's address, the runtime's too.
func (s *Symbolizer) Describe(frame Frame) (lines []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.places(frame) {
		switch {
		case p.Line != 0:
			lines = append(lines, fmt.Sprintf("%s %s:%d", p.Function, p.File, p.Line))
		case p.Function != "":
			lines = append(lines, strings.TrimSpace(p.Function+" "+p.File))
		}
	}
	return lines
}

// LoopFrames returns the frames that hold all the instructions of a loop, which lie in one
// function. The innermost has the loop's first line, so that it is the same on every run.
func (s *Symbolizer) LoopFrames(instructions []Frame) []Frame {
	var chains [][]Frame // each with the outermost call first
	for _, instruction := range instructions {
		if chain := s.UserFrames([]Frame{instruction}); len(chain) > 0 {
			slices.Reverse(chain)
			chains = append(chains, chain)
		}
	}
	lacksLine := func(chain []Frame) bool { return chain[len(chain)-1].Line == 0 }
	if withLines := slices.DeleteFunc(slices.Clone(chains), lacksLine); len(withLines) > 0 {
		chains = withLines
	}
	var common []Frame
	for depth, goesOn := 0, len(chains) > 0; goesOn; depth++ {
		first := slices.MinFunc(chains, func(a, b []Frame) int {
			return cmp.Or(cmp.Compare(a[depth].Line, b[depth].Line), cmp.Compare(a[depth].Offset, b[depth].Offset))
		})
		common = append(common, first[depth])
		// The loop lies deeper if all of it is in one inlined call.
		goesOn = len(first) > depth+1 && !slices.ContainsFunc(chains, func(chain []Frame) bool {
			return len(chain) <= depth+1 || chain[depth].Line != first[depth].Line ||
				chain[depth+1].Function != first[depth+1].Function
		})
	}
	slices.Reverse(common)
	return common
}

func (s *Symbolizer) places(frame Frame) []place {
	switch {
	case frame.Function != "":
		return []place{classify(frame, false)}
	case frame.Module == "":
		return nil
	}
	m := s.module(frame.Module)
	places, known := m.places[frame.Offset]
	if !known && !m.runtime {
		places = s.lookUp(m, frame.Address)
		m.places[frame.Offset] = places
	}
	return places
}

func (s *Symbolizer) lookUp(m *module, address Address) (places []place) {
	var found []source.Frame
	if m.Module != nil {
		var err error
		if found, err = m.Frames(address.Offset); err != nil {
			s.noteUnreadable(err)
		}
	}
	if len(found) == 0 {
		found = []source.Frame{{}}
	}
	for _, f := range found {
		_, intercepted := m.intercepted[interceptor+f.Function]
		p := classify(Frame{
			Function: f.Function, File: f.File, Line: f.Line, Address: address,
			Start: f.Start, Inlined: f.Inlined, Traits: f.Traits,
		}, intercepted && f.File == "")
		isLibFuzzersMain := m.hasLibFuzzer && f.Function == "main" && f.File == ""
		p.runtime = p.runtime || isLibFuzzersMain
		places = append(places, p)
	}
	return places
}

func (s *Symbolizer) noteUnreadable(err error) {
	s.note(safetext.Line(err.Error()) + "; crashes there are grouped by address")
}

const interceptor = "__interceptor_"

func (s *Symbolizer) module(path string) *module {
	if m := s.modules[path]; m != nil {
		return m
	}
	m := &module{runtime: IsRuntimeModule(path), modified: modified(path), places: map[uint64][]place{}}
	m.ways = map[uint64][]Way{}
	m.blocks = sync.OnceValue(func() []source.Block {
		blocks, _ := m.Blocks() // without them, calls stay joined
		return blocks
	})
	s.modules[path] = m
	if m.runtime {
		return m
	}
	var err error
	if m.Module, err = source.Open(path, s.folders...); err != nil {
		s.noteUnreadable(err)
	} else if file, err := binary.Open(path); err == nil {
		m.intercepted = file.Definitions(func(name string) bool { return strings.HasPrefix(name, interceptor) })
		m.hasLibFuzzer = file.HasLibFuzzer()
		file.Close()
	}
	return m
}

func modified(path string) time.Time {
	info, err := os.Stat(path)
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

// forgetRebuilt drops what is known of files that have changed, as those that are not pinned may.
func (s *Symbolizer) forgetRebuilt(frames []Frame) {
	for i, frame := range frames {
		m := s.modules[frame.Module]
		if m == nil || m.Module == nil || (i > 0 && frames[i-1].Module == frame.Module) {
			continue
		}
		if now := modified(frame.Module); !now.IsZero() && !now.Equal(m.modified) {
			m.Close()
			delete(s.modules, frame.Module)
		}
	}
}

// Close releases the files.
func (s *Symbolizer) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.modules {
		if m.Module != nil {
			m.Close()
		}
	}
	clear(s.modules)
}

package breakpoint

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/source"
)

// A Module is a program or a library. Runners may share it.
type Module struct {
	// Source is nil for a file that is of no interest.
	Source *source.Module
	// Blocks ascend. Breakpoints are set on them.
	Blocks []source.Block

	read    sync.Mutex
	covered []byte // by block: the byte that its breakpoint covers
}

// A space is what a process has loaded. It does not change, so that tasks can share it.
type space struct {
	modules []placed
	// loaderHook is the function that the dynamic linker calls for a debugger, or 0.
	loaderHook uint64
}

type placed struct {
	*Module
	bias uint64
}

// refresh returns the space that a stopped process has now, with breakpoints in all that is new.
func (s *space) refresh(pid int, options Options) (*space, error) {
	mappings, err := source.Mappings(pid)
	if err != nil {
		return nil, err
	}
	now := &space{loaderHook: s.loaderHook}
	for _, mapping := range mappings {
		m, err := options.Load(mapping.Path)
		if err != nil {
			return nil, err
		}
		if m.Source == nil {
			continue
		}
		p := placed{m, m.Source.Bias(mapping.Start)}
		if now.modules = append(now.modules, p); slices.Contains(s.modules, p) {
			continue
		}
		if err := p.plant(pid, options.Wanted); err != nil {
			return nil, fmt.Errorf("setting breakpoints: %w", err)
		}
		if hook := m.Source.Address("_dl_debug_state"); hook != 0 && now.loaderHook == 0 {
			now.loaderHook = p.bias + hook
			if err := poke(pid, now.loaderHook, trap); err != nil {
				return nil, err
			}
		}
	}
	return now, nil
}

// plant sets the breakpoints, with one write for each stretch of code.
func (p placed) plant(pid int, wanted func(*Module, int) bool) error {
	if len(p.Blocks) == 0 {
		return nil
	}
	memory, err := openMemory(pid)
	if err != nil {
		return err
	}
	defer memory.Close()
	p.read.Lock()
	defer p.read.Unlock()
	covered := make([]byte, len(p.Blocks))
	for first, end := 0, 1; first < len(p.Blocks); first, end = end, end+1 {
		for end < len(p.Blocks) && p.Blocks[end].Low-p.Blocks[end-1].High < uint64(os.Getpagesize()) {
			end++
		}
		low := p.Blocks[first].Low
		code := make([]byte, p.Blocks[end-1].Low-low+1)
		if _, err := memory.ReadAt(code, int64(p.bias+low)); err != nil {
			return err
		}
		for i := first; i < end; i++ {
			if covered[i] = code[p.Blocks[i].Low-low]; wanted(p.Module, i) {
				code[p.Blocks[i].Low-low] = trap
			}
		}
		if _, err := memory.WriteAt(code, int64(p.bias+low)); err != nil {
			return err
		}
	}
	if p.covered == nil { // only the first process is sure to have had no breakpoints before
		p.covered = covered
	}
	return nil
}

// blockAround returns the block that holds an address of the process, and that address in its module.
func (s *space) blockAround(address uint64) (*Module, int, uint64) {
	for _, m := range s.modules {
		if i := source.BlockAt(m.Blocks, address-m.bias); i >= 0 {
			return m.Module, i, address - m.bias
		}
	}
	return nil, 0, 0
}

// blockFrom returns the block whose breakpoint lies at an address.
func (s *space) blockFrom(address uint64) (*Module, int) {
	m, i, address := s.blockAround(address)
	if m == nil || m.Blocks[i].Low != address || m.covered[i] == trap {
		return nil, 0
	}
	return m, i
}

func openMemory(pid int) (*os.File, error) {
	return os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
}

func poke(pid int, address uint64, code ...byte) error {
	_, err := unix.PtracePokeText(pid, uintptr(address), code)
	return err
}

// swap replaces a byte of code, and returns the old one.
func swap(pid int, address uint64, code byte) (byte, error) {
	old := make([]byte, 1)
	_, err := unix.PtracePeekText(pid, uintptr(address), old)
	return old[0], errors.Join(err, poke(pid, address, code))
}

// entryOf returns the address at which a process's program begins, or 0.
func entryOf(pid int) uint64 {
	const atEntry, pairSize = 9, 16
	vector, _ := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", pid)) // without it there is no server
	for pair := range slices.Chunk(vector, pairSize) {
		if len(pair) == pairSize && binary.NativeEndian.Uint64(pair) == atEntry {
			return binary.NativeEndian.Uint64(pair[8:])
		}
	}
	return 0
}

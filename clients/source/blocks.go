package source

import (
	"debug/elf"
	"fmt"
	"runtime"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/dsssched/dsssched/shmproto/safetext"
)

// A Block is code that is entered only at its first instruction and left only by its last. A call
// ends a block, since it may not return.
type Block struct {
	Low, High uint64
	// Next is where control may go on. The ways by which an exception is caught are missing.
	Next []uint64
	// Uses and Imports are the functions that it calls or takes the address of: those of this module
	// by address, and those that the dynamic linker finds by name.
	Uses    []uint64
	Imports []string
}

// Blocks returns the ascending blocks of all compiled code that has lines. A runtime has none, nor
// has hand-written assembly, which may hold data.
func (m *Module) Blocks() (_ []Block, err error) {
	if m.file.Machine != elf.EM_X86_64 {
		return nil, fmt.Errorf("%s is no x86-64 code, which line coverage needs", safetext.Terminal(m.path))
	}
	functions, err := m.compiledFunctions()
	if err != nil {
		return nil, err
	}
	pieces := make([][]Block, len(functions))
	var group errgroup.Group
	workers := runtime.GOMAXPROCS(0)
	for worker := range workers {
		group.Go(func() (err error) {
			defer m.explain(&err)
			for i := worker; i < len(functions); i += workers {
				pieces[i] = m.cut(functions[i])
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	return splitAtTargets(slices.Concat(pieces...)), nil
}

// BlockAt returns the index of the block that holds an address, or -1.
func BlockAt(blocks []Block, address uint64) int {
	after := sort.Search(len(blocks), func(i int) bool { return blocks[i].Low > address })
	if after == 0 || address >= blocks[after-1].High {
		return -1
	}
	return after - 1
}

// splitAtTargets begins a block wherever a jump leads.
func splitAtTargets(pieces []Block) []Block {
	var targets []uint64
	for _, piece := range pieces {
		targets = append(targets, piece.Next...)
	}
	slices.Sort(targets)
	blocks := make([]Block, 0, len(pieces)+len(pieces)/2)
	for _, piece := range pieces {
		for ; len(targets) > 0 && targets[0] < piece.High; targets = targets[1:] {
			if targets[0] > piece.Low {
				blocks = append(blocks, Block{Low: piece.Low, High: targets[0], Next: []uint64{targets[0]}})
				piece.Low = targets[0]
			}
		}
		blocks = append(blocks, piece)
	}
	return blocks
}

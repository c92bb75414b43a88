package debugger

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/target/crash"
)

// A machine says how a processor's registers lie in ptrace's set, and what stops it.
type machine struct {
	word     int
	setSize  int   // by which the set is known, since a 64-bit kernel also runs 32-bit programs
	slots    []int // the place in the set of each DWARF register, and last of the program counter
	sp, fp   int   // DWARF's numbers
	link     int   // the register that a call leaves its return address in, or 0 if it is pushed
	trap     []byte
	overshot uint64 // how far past a trap the program counter is
}

var machines = []*machine{
	{ // x86-64
		word: 8, setSize: 216, slots: []int{10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16},
		sp: 7, fp: 6, trap: []byte{0xcc}, overshot: 1,
	},
	{ // x86
		word: 4, setSize: 68, slots: []int{6, 1, 2, 0, 15, 5, 3, 4, 12},
		sp: 4, fp: 5, trap: []byte{0xcc}, overshot: 1,
	},
	{ // arm64
		word: 8, setSize: 272, sp: 31, fp: 29, link: 30, trap: []byte{0, 0, 0x20, 0xd4},
		slots: []int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
			27, 28, 29, 30, 31, 32},
	},
}

func (m *machine) decode(data []byte) uint64 {
	if m.word == 4 {
		return uint64(binary.LittleEndian.Uint32(data))
	}
	return binary.LittleEndian.Uint64(data)
}

// registers holds the values of one frame, in the order of a machine's slots.
type registers struct {
	*machine
	values [33]uint64
}

func (r *registers) pc() uint64         { return r.values[len(r.slots)-1] }
func (r *registers) setPC(value uint64) { r.values[len(r.slots)-1] = value }

// A thread is a tracee, by its id. Calls on one that is stopped fail only if it has been killed
// meanwhile, which the next wait shows. So most of them return no error.
type thread int

func (t thread) request(request int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(t), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func (t thread) resume(signal syscall.Signal) { _ = t.request(unix.PTRACE_CONT, uintptr(signal)) }

func (t thread) program() string {
	path, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", t))
	return path
}

// interrupt may be called from any goroutine. The thread stops with a SIGSTOP, which is not passed on.
func (t thread) interrupt() {
	_, _, _ = unix.RawSyscall(unix.SYS_TKILL, uintptr(t), uintptr(unix.SIGSTOP), 0)
}

// onlyTracees has wait4 pass over ordinary children, which other goroutines may have
// started from this thread. A tracee is reported whatever its kind.
const onlyTracees = unix.WCLONE | unix.WNOTHREAD

// wait returns the next change of any tracee, or an error once none is left.
func wait() (thread, syscall.WaitStatus, error) {
	for {
		var status syscall.WaitStatus
		id, err := syscall.Wait4(-1, &status, onlyTracees, nil)
		if !errors.Is(err, syscall.EINTR) {
			return thread(id), status, err
		}
	}
}

// eventOf returns the PTRACE_EVENT_* of a stop, or 0 if a signal is about to be delivered.
func eventOf(status syscall.WaitStatus) int { return int(status >> 16) }

// transferRegisters returns the part of set that the kernel has used.
func (t thread) transferRegisters(request int, set []byte) []byte {
	const generalRegisters = 1 // NT_PRSTATUS
	vector := unix.Iovec{Base: &set[0]}
	vector.SetLen(len(set))
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(t), generalRegisters,
		uintptr(unsafe.Pointer(&vector)), 0, 0)
	if errno != 0 {
		return nil
	}
	return set[:vector.Len]
}

// registers returns false for a processor that is not among the machines.
func (t thread) registers() (r registers, ok bool) {
	set := t.transferRegisters(unix.PTRACE_GETREGSET, make([]byte, 512))
	i := slices.IndexFunc(machines, func(m *machine) bool { return m.setSize == len(set) })
	if i < 0 {
		return r, false
	}
	r.machine = machines[i]
	for number, slot := range r.slots {
		r.values[number] = r.decode(set[slot*r.word:])
	}
	return r, true
}

func (t thread) jump(m *machine, pc uint64) {
	if set := t.transferRegisters(unix.PTRACE_GETREGSET, make([]byte, m.setSize)); set != nil {
		copy(set[m.slots[len(m.slots)-1]*m.word:], binary.LittleEndian.AppendUint64(nil, pc)[:m.word])
		t.transferRegisters(unix.PTRACE_SETREGSET, set)
	}
}

func (t thread) read(into []byte, address uint64) (int, error) {
	return unix.PtracePeekData(int(t), uintptr(address), into)
}

func (t thread) readWord(m *machine, address uint64) (word uint64, ok bool) {
	var data [8]byte
	_, err := t.read(data[:m.word], address)
	return m.decode(data[:]), err == nil
}

// fault returns the address that an instruction could not use, or nil if the signal was sent.
func (t thread) fault() *crash.Fault {
	var info struct {
		signal, errno, code int32
		address             uintptr
		_                   [112]byte
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(t), 0,
		uintptr(unsafe.Pointer(&info)), 0, 0)
	const noAddress = 0x80 // SI_KERNEL: the address was one that no program can have
	switch {
	case errno != 0 || info.code <= 0:
		return nil
	case info.code == noAddress:
		return &crash.Fault{Address: crash.NoAddress}
	}
	return &crash.Fault{Address: uint64(info.address)}
}

// A breakpoint is a trap in place of an instruction's first bytes.
type breakpoint struct {
	*machine
	address  uint64
	original []byte
}

func (t thread) setBreakpoint(m *machine, address uint64) breakpoint {
	b := breakpoint{machine: m, address: address, original: make([]byte, len(m.trap))}
	if _, err := t.read(b.original, address); err == nil {
		t.write(address, m.trap)
	}
	return b
}

func (t thread) write(address uint64, data []byte) {
	_, _ = unix.PtracePokeData(int(t), uintptr(address), data)
}

// backUp readies a thread that has hit a breakpoint to run the instruction that belongs there.
func (t thread) backUp(b breakpoint) {
	t.write(b.address, b.original)
	t.jump(b.machine, b.address)
}

package target

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/dsssched/dsssched/clients/target/crash"
	"github.com/dsssched/dsssched/clients/target/stack"
)

// stackWindow is how much of a stack is read, from its innermost frame.
const stackWindow = 1 << 20

// A stop is a thread at the moment when a fatal signal reached it.
type stop struct {
	thread int
	signal syscall.Signal
	fault  *crash.Fault // nil if the signal was sent, as by abort

	pc stack.Address
	// slots holds the words of the stack that point into code, innermost first. The return
	// addresses are among them, and so are function pointers and the remains of earlier calls.
	slots []slot

	program   string // of the process, which a wrapper script may have started
	args      []string
	inputPath string
}

type slot struct {
	depth   uint64 // bytes above the stack pointer
	address stack.Address
}

// inspect reads a stopped tracee. It returns nil if that has been killed.
func inspect(thread int, signal syscall.Signal) *stop {
	read := func(name string) string {
		text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", thread, name))
		return string(text)
	}
	// On every architecture this file ends with the stack pointer and the program counter.
	registers := strings.Fields(read("syscall"))
	if len(registers) < 3 {
		return nil
	}
	sp, _ := strconv.ParseUint(registers[len(registers)-2], 0, 64)
	pc, _ := strconv.ParseUint(registers[len(registers)-1], 0, 64)
	memory := parseMaps(read("maps"))
	s := &stop{thread: thread, signal: signal, pc: memory.code(pc)}
	s.program, _ = os.Readlink(fmt.Sprintf("/proc/%d/exe", thread))
	s.args = strings.Split(strings.TrimSuffix(read("cmdline"), "\x00"), "\x00")

	stackMemory := memory.stackAt(sp)
	if address, raised := faultAddress(thread); raised {
		const reach = 4096 // of a push or a stack probe, below the stack pointer
		s.fault = &crash.Fault{Address: address, PC: pc, BelowStack: address+reach >= sp && address < stackMemory.start}
	}
	s.slots = readSlots(thread, sp, stackMemory, memory, wordSize(s.program))
	return s
}

// faultAddress returns the address that an instruction could not use, if the signal came from one.
func faultAddress(thread int) (address uint64, raised bool) {
	var info struct {
		signal, errno, code int32
		address             uintptr
		_                   [112]byte
	}
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(thread), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	const noAddress = 0x80 // SI_KERNEL: the address was one that no program can have
	if info.code == noAddress {
		return 1 << 63, true
	}
	return uint64(info.address), errno == 0 && info.code > 0
}

func readSlots(thread int, sp uint64, stackMemory mapping, memory memoryMap, word int) []slot {
	file, err := os.Open(fmt.Sprintf("/proc/%d/mem", thread))
	if err != nil || stackMemory.end == 0 {
		return nil
	}
	defer file.Close()
	first := max(sp, stackMemory.start)
	data := make([]byte, min(stackMemory.end-first, stackWindow))
	n, _ := file.ReadAt(data, int64(first))
	var slots []slot
	for i := 0; i+word <= n; i += word {
		value := uint64(binary.NativeEndian.Uint32(data[i:]))
		if word == 8 {
			value = binary.NativeEndian.Uint64(data[i:])
		}
		if address := memory.code(value); address.Module != "" {
			slots = append(slots, slot{depth: first - sp + uint64(i), address: address})
		}
	}
	return slots
}

// A mapping is one line of a process's map of memory.
type mapping struct {
	start, end           uint64
	writable, executable bool
	path                 string
	bias                 uint64 // what the loader added to the file's addresses
}

type memoryMap []mapping // by address

// mapLine matches the lines of /proc/PID/maps, and those of gdb's "info proc mappings".
var mapLine = regexp.MustCompile(`(?m)^ *(?:0x)?([0-9a-f]+)(?:-| +0x)([0-9a-f]+) +(?:([r-][w-][x-][ps]) +)?[^/\n]*(/.*?)? *$`)

func parseMaps(text string) memoryMap {
	var memory memoryMap
	biases := map[string]uint64{}
	for _, line := range mapLine.FindAllStringSubmatch(text, -1) {
		m := mapping{path: line[4], writable: strings.Contains(line[3], "w")}
		m.executable = m.path != "" && (line[3] == "" || strings.Contains(line[3], "x"))
		m.start, _ = strconv.ParseUint(line[1], 16, 64)
		m.end, _ = strconv.ParseUint(line[2], 16, 64)
		if _, seen := biases[m.path]; !seen && m.path != "" {
			biases[m.path] = m.start
			if hasFixedAddresses(m.path) {
				biases[m.path] = 0
			}
		}
		m.bias = biases[m.path]
		memory = append(memory, m)
	}
	return memory
}

func (memory memoryMap) firstEndingAfter(address uint64) int {
	return sort.Search(len(memory), func(i int) bool { return memory[i].end > address })
}

// code returns the place in a file of an address, or nothing if there is no code there.
func (memory memoryMap) code(address uint64) stack.Address {
	i := memory.firstEndingAfter(address)
	if i == len(memory) || address < memory[i].start || !memory[i].executable {
		return stack.Address{}
	}
	return stack.Address{Module: memory[i].path, Offset: address - memory[i].bias}
}

// stackAt returns the stack's memory. After an overflow the stack pointer lies below it.
func (memory memoryMap) stackAt(sp uint64) mapping {
	above := memory[memory.firstEndingAfter(sp):]
	if i := slices.IndexFunc(above, func(m mapping) bool { return m.writable }); i >= 0 {
		return above[i]
	}
	return mapping{}
}

// header returns the start of an ELF file, up to its type, or zeros.
func header(path string) (start [18]byte) {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return start
	}
	if file, err := os.Open(path); err == nil {
		_, _ = file.ReadAt(start[:], 0)
		file.Close()
	}
	return start
}

func hasFixedAddresses(path string) bool {
	start := header(path)
	return elf.Type(binary.NativeEndian.Uint16(start[16:])) == elf.ET_EXEC
}

func wordSize(program string) int {
	if elf.Class(header(program)[elf.EI_CLASS]) == elf.ELFCLASS32 {
		return 4
	}
	return 8
}

package breakpoint

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

const (
	supported = true
	trap      = 0xcc // int3
)

type registers struct{ unix.PtraceRegs }

func (r *registers) read(id int) error  { return unix.PtraceGetRegs(id, &r.PtraceRegs) }
func (r *registers) write(id int) error { return unix.PtraceSetRegs(id, &r.PtraceRegs) }

// returnFromCall does what ret would at the entry of a function.
func (r *registers) returnFromCall(id int) error {
	address := make([]byte, 8)
	if _, err := unix.PtracePeekData(id, uintptr(r.Rsp), address); err != nil {
		return err
	}
	r.Rip, r.Rsp = binary.LittleEndian.Uint64(address), r.Rsp+8
	return r.write(id)
}

// forkLoop returns code that forks until that fails, and the registers to run it with. The
// children are the tracer's own, so the server need not wait for them.
func forkLoop(regs registers) ([]byte, registers) {
	regs.Rdi, regs.Rsi = unix.CLONE_PARENT|uint64(unix.SIGCHLD), 0
	return []byte{
		0xb8, unix.SYS_CLONE, 0, 0, 0, // mov $SYS_clone, %eax
		0x0f, 0x05, // syscall
		0x85, 0xc0, // test %eax, %eax
		0x7f, 0xf5, // jg to the mov
		trap,
	}, regs
}

//go:build !amd64

package breakpoint

import "errors"

const (
	supported = false
	trap      = 0
)

type registers struct{}

func (*registers) PC() uint64               { return 0 }
func (*registers) SetPC(uint64)             {}
func (*registers) read(int) error           { return errors.ErrUnsupported }
func (*registers) write(int) error          { return errors.ErrUnsupported }
func (*registers) returnFromCall(int) error { return errors.ErrUnsupported }

func forkLoop(regs registers) ([]byte, registers) { return nil, regs }

package shmproto

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// maxFile bounds what a receiver allocates on its peer's word.
const maxFile = 64 << 20

// NewFile returns a sealed memfd that holds data, for a message to carry.
func NewFile(data []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("dsssched-file", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "file")
	if _, err = file.WriteAt(data, 0); err == nil {
		_, err = unix.FcntlInt(file.Fd(), unix.F_ADD_SEALS,
			unix.F_SEAL_SHRINK|unix.F_SEAL_GROW|unix.F_SEAL_WRITE|unix.F_SEAL_SEAL)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// ReadFile reads and closes the file that a message carried.
func ReadFile(file *os.File) ([]byte, error) {
	if file == nil {
		return nil, fmt.Errorf("%w: a message came without its file", ErrMalformed)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if info.Size() > maxFile {
		return nil, fmt.Errorf("%w: a message's file of %d bytes is past the limit of %d",
			ErrMalformed, info.Size(), maxFile)
	}
	data := make([]byte, info.Size())
	_, err = io.ReadFull(io.NewSectionReader(file, 0, info.Size()), data)
	return data, err
}

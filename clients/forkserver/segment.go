package forkserver

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// newSegment maps System V shared memory and marks it for removal at once.
// Linux still lets the target attach it by id, and frees it with its last user.
func newSegment(size int) (memory []byte, id int, err error) {
	id, err = unix.SysvShmGet(unix.IPC_PRIVATE, size, unix.IPC_CREAT|0o600)
	if err == nil {
		memory, err = unix.SysvShmAttach(id, 0, 0)
		_, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) // cannot fail for the segment's creator
	}
	if err != nil {
		return nil, 0, fmt.Errorf("the kernel refused %d bytes of System V shared memory: %w; "+
			"compare `ipcs -m` with the limits in `ipcs -lm` (sysctl kernel.shmmax, kernel.shmall and kernel.shmmni)",
			size, err)
	}
	return memory, id, nil
}

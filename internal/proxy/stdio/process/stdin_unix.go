//go:build unix

package process

import (
	"os"
	"syscall"
)

// eagerWriter needs a file of os.Pipe, which does not block.
func eagerWriter(pipe *os.File) func([]byte) int {
	raw, _ := pipe.SyscallConn() // it fails only for nil
	return func(p []byte) (written int) {
		_ = raw.Control(func(fd uintptr) { written, _ = syscall.Write(int(fd), p) })
		return max(written, 0)
	}
}

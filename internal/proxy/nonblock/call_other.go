//go:build unix && !linux

package nonblock

import (
	"errors"
	"syscall"
)

func read(fd uintptr, p []byte) (int, syscall.Errno)  { return withErrno(syscall.Read(int(fd), p)) }
func write(fd uintptr, p []byte) (int, syscall.Errno) { return withErrno(syscall.Write(int(fd), p)) }

func withErrno(n int, err error) (int, syscall.Errno) {
	errno, _ := errors.AsType[syscall.Errno](err)
	return n, errno
}

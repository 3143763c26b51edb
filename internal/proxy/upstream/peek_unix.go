//go:build unix

package upstream

import (
	"errors"
	"net"
	"syscall"
)

const canPeek = true

// quietCheck returns a test that an idle connection is still open and has nothing to read. It must
// be made before a call is sent, since afterwards the call could not be sent again.
func quietCheck(conn net.Conn) func() bool {
	socket, rawErr := conn.(syscall.Conn).SyscallConn()
	var (
		one     [1]byte
		readErr error
	)
	read := func(fd uintptr) { _, readErr = syscall.Read(int(fd), one[:]) } // the socket does not block
	return func() bool {
		return rawErr == nil && socket.Control(read) == nil && errors.Is(readErr, syscall.EAGAIN)
	}
}

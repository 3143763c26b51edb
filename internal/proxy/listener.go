package proxy

import (
	"io"
	"net"
	"slices"
	"time"

	"github.com/outrigger-mcp/outrigger/internal/proxy/nonblock"
)

// impatientListener hands out connections that give up on a client that has stopped reading. A server's
// WriteTimeout cannot do that: it would be a deadline on the whole call.
type impatientListener struct{ net.Listener }

func (l impatientListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		return impatientConn{conn, nonblock.Open(tcp)}, nil
	}
	return impatientConn{conn, conn}, nil
}

type impatientConn struct {
	net.Conn
	data io.ReadWriter
}

func (c impatientConn) Read(p []byte) (int, error) { return c.data.Read(p) }

func (c impatientConn) Write(p []byte) (written int, err error) {
	for piece := range slices.Chunk(p, progressStep) {
		if err := c.SetWriteDeadline(time.Now().Add(stallTimeout)); err != nil {
			return written, err
		}
		n, err := c.data.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// CloseWrite lets net/http deliver a refusal to a client that is still sending.
func (c impatientConn) CloseWrite() error {
	if tcp, ok := c.Conn.(*net.TCPConn); ok {
		return tcp.CloseWrite()
	}
	return nil
}

func isLoopbackListener(l net.Listener) bool {
	address, ok := l.Addr().(*net.TCPAddr)
	return ok && address.IP.IsLoopback()
}

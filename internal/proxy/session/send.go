package session

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"

	"github.com/outrigger-mcp/outrigger/internal/proxy/nonblock"
)

// errHungUp means that a request was not written, which proves nothing about the peer's health.
var errHungUp = errors.New("the replica had closed the connection")

// send never writes req to an idle connection that the peer has closed. The transport learns of that
// on another goroutine, and until then a call would fail as if it might have run.
func send(transport *http.Transport, req *http.Request) (*http.Response, error) {
	var hungUp bool
	trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) {
		raw := info.Conn.(*tls.Conn).NetConn()
		if hungUp = nonblock.Supported && info.Reused && !nonblock.Open(raw.(nonblock.Source)).IsQuiet(); hungUp {
			_ = raw.Close() // with nothing written, the transport may take another by itself
		}
	}}
	resp, err := transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err != nil && hungUp {
		return nil, errors.Join(errHungUp, err)
	}
	return resp, err
}

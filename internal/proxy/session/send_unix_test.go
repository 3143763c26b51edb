//go:build unix

package session

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// lateConn keeps what it reads to itself once it is late, until it is written to or closed. That is how
// a connection looks to a transport whose reading goroutine has not had its turn.
type lateConn struct {
	*net.TCPConn
	late atomic.Bool
	used chan struct{}
	once sync.Once
}

func (c *lateConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	if c.late.Load() {
		<-c.used
	}
	return n, err
}

func (c *lateConn) Write(p []byte) (int, error) {
	defer c.use(c.late.Load())
	return c.TCPConn.Write(p)
}

func (c *lateConn) Close() error {
	defer c.use(true)
	return c.TCPConn.Close()
}

func (c *lateConn) use(counts bool) {
	if counts {
		c.once.Do(func() { close(c.used) })
	}
}

func TestOnlyACallThatWasWrittenMayHaveRun(t *testing.T) {
	var calls atomic.Int64
	peer := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if calls.Add(1); r.URL.Path == "/die" {
			panic(http.ErrAbortHandler)
		}
	}))
	defer peer.Close()
	var last *lateConn
	transport := peer.Client().Transport.(*http.Transport)
	transport.DialContext = func(_ context.Context, network, address string) (net.Conn, error) {
		raw, err := net.Dial(network, address)
		if err != nil {
			return nil, err
		}
		last = &lateConn{TCPConn: raw.(*net.TCPConn), used: make(chan struct{})}
		return last, nil
	}
	call := func(path string) error {
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, peer.URL+path, strings.NewReader("call"))
		resp, err := send(transport, req)
		if err != nil {
			return err
		}
		return resp.Body.Close()
	}

	if err := call("/"); err != nil {
		t.Fatal(err)
	}
	if err := call("/die"); err == nil || errors.Is(err, errHungUp) || calls.Load() != 2 {
		t.Fatalf("a call that arrived: %v, with %d calls in all", err, calls.Load())
	}
	if err := call("/"); err != nil {
		t.Fatal(err)
	}
	last.late.Store(true)
	_ = peer.Listener.Close()
	peer.CloseClientConnections()
	if err := call("/"); !errors.Is(err, errHungUp) {
		t.Errorf("a call to a peer that had gone: %v", err)
	}
}

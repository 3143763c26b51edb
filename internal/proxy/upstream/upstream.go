// Package upstream is the proxy's backend for a server that speaks HTTP.
package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/mcpcheck"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
)

// Backend relays requests, which carry an mcp.Payload, to one server.
type Backend struct {
	url        *url.URL
	host       string
	publicPath string
	log        *slog.Logger

	transport *http.Transport
	endpoint  *speller
	checker   *mcpcheck.Checker
}

// New returns the backend for the MCP endpoint at target, which the proxy serves at publicPath.
func New(target *url.URL, publicPath string, log *slog.Logger) *Backend {
	b := &Backend{url: target, host: target.Host, publicPath: publicPath, log: log, transport: newTransport()}
	if IsLoopback(target.Hostname()) {
		// Servers' guards against DNS rebinding expect a loopback name with a port.
		b.host = net.JoinHostPort(target.Hostname(), port(target))
	}
	b.endpoint = &speller{next: b.transport}
	b.endpoint.path.Store(&target.Path)
	checked := *target
	checked.Host = b.host
	b.checker = mcpcheck.New(checked.String(), &http.Client{Transport: b.endpoint})
	return b
}

// Check asks the server whether it works.
func (b *Backend) Check(ctx context.Context) proxyconfig.Status { return b.checker.Check(ctx) }

// Close ends the check's session and the idle connections.
func (b *Backend) Close() {
	b.checker.Close()
	b.transport.CloseIdleConnections()
}

func (b *Backend) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	payload := mcp.PayloadOf(r)
	var transport http.RoundTripper = b.transport
	if payload.Endpoint {
		transport = b.endpoint
	}
	resp, err := transport.RoundTrip(b.outbound(r, payload))
	if err != nil {
		b.fail(w, r, err)
		return
	}
	defer func() { _ = resp.Body.Close() }()
	CopyHeaders(w.Header(), resp.Header)
	b.hideAddress(w.Header(), r)
	if err := Relay(w, resp); err != nil && r.Context().Err() == nil {
		b.log.Warn("A reply was cut short", "error", err)
		// Ending in good order would pass off half a reply as a whole one.
		panic(http.ErrAbortHandler)
	}
}

func (b *Backend) outbound(r *http.Request, payload *mcp.Payload) *http.Request {
	target := &url.URL{Scheme: b.url.Scheme, Host: b.url.Host, Path: r.URL.Path, RawPath: r.URL.RawPath, RawQuery: r.URL.RawQuery}
	if payload.Endpoint {
		target.Path, target.RawPath = *b.endpoint.path.Load(), ""
		if b.url.RawQuery != "" && target.RawQuery != "" {
			target.RawQuery = "&" + target.RawQuery
		}
		target.RawQuery = b.url.RawQuery + target.RawQuery
	}
	out := http.Request{Method: r.Method, URL: target, Host: b.host, Header: requestHeaders(r)}
	if len(payload.Raw) > 0 {
		out.ContentLength = int64(len(payload.Raw))
		out.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(payload.Raw)), nil }
		out.Body, _ = out.GetBody()
	}
	return out.WithContext(r.Context())
}

// fail keeps the cause, which names internal addresses, for the log.
func (b *Backend) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil {
		b.log.Warn("The server did not answer", "error", err)
	}
	if netErr, ok := errors.AsType[*net.OpError](err); ok && netErr.Op == "dial" {
		mcp.WriteUnavailable(w, r, "the MCP server is not accepting connections")
		return
	}
	mcp.WriteError(w, r, http.StatusBadGateway, mcp.CodeInternal,
		"the connection to the MCP server ended before its answer; the request may have run")
}

const relayBufferSize = 16 << 10

var relayBuffers = sync.Pool{New: func() any { return new([relayBufferSize]byte) }}

// Relay sends resp's status and body to w, and each piece of an event stream as soon as it arrives.
// It returns an error only if reading the body fails.
func Relay(w http.ResponseWriter, resp *http.Response) error {
	stream := mcp.HasMediaType(resp.Header, mcp.MediaEvents)
	w.WriteHeader(resp.StatusCode)
	buffer := relayBuffers.Get().(*[relayBufferSize]byte)
	defer relayBuffers.Put(buffer)
	for {
		if stream {
			_ = http.NewResponseController(w).Flush() // a failure shows in the next write
		}
		n, err := resp.Body.Read(buffer[:])
		if _, writeErr := w.Write(buffer[:n]); writeErr != nil || errors.Is(err, io.EOF) {
			return nil // the reply is whole, or the client has gone
		}
		if err != nil {
			return err
		}
	}
}

package proxy

import (
	"context"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	initializeBody = `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}`
	callBody       = `{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"echo"}}`
	resultBody     = `{"jsonrpc":"2.0","id":7,"result":{}}`
)

// running is a proxy that a test has started.
type running struct {
	url, admin string
	// stop returns when the proxy has stopped.
	stop func()
}

func listen(t *testing.T, address string) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func testOptions(t *testing.T, upstream string) Options {
	t.Helper()
	opts := DefaultOptions()
	opts.Upstream, opts.Logger = upstream, slog.New(slog.NewTextHandler(t.Output(), nil))
	return opts
}

func start(t *testing.T, opts Options) running {
	t.Helper()
	p, err := New(opts)
	if err != nil {
		t.Fatal(err)
	}
	listener, admin := listen(t, "127.0.0.1:0"), listen(t, "127.0.0.1:0")
	return running{"http://" + listener.Addr().String(), "http://" + admin.Addr().String(), serve(t, p, listener, admin)}
}

func serve(t *testing.T, p *Proxy, listener, admin net.Listener) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	var served sync.WaitGroup
	served.Go(func() {
		if err := p.Serve(ctx, listener, admin); err != nil {
			t.Error(err)
		}
	})
	stop = func() { cancel(); served.Wait() }
	t.Cleanup(stop)
	return stop
}

func httpServer(t *testing.T, handler http.HandlerFunc) string {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

type echoInput struct {
	Text string `json:"text,omitempty"`
}

func echoServer(stateless bool) http.Handler {
	server := sdk.NewServer(&sdk.Implementation{Name: "echo", Version: "1"}, nil)
	sdk.AddTool(server, &sdk.Tool{Name: "echo"}, func(_ context.Context, _ *sdk.CallToolRequest, in echoInput) (*sdk.CallToolResult, any, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: in.Text}}}, nil, nil
	})
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: stateless})
}

// send makes one request and follows no redirect. Headers are pairs of name and value.
func send(t *testing.T, transport http.RoundTripper, method, url string, body io.Reader, headers ...string) *http.Response {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), method, url, body)
	if err != nil {
		t.Fatal(err)
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := transport.RoundTrip(req)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = resp.Body.Close() })
	return resp
}

func post(t *testing.T, url, body string, headers ...string) *http.Response {
	t.Helper()
	return send(t, http.DefaultTransport, http.MethodPost, url, strings.NewReader(body), headers...)
}

func get(t *testing.T, url string, headers ...string) *http.Response {
	t.Helper()
	return send(t, http.DefaultTransport, http.MethodGet, url, nil, headers...)
}

func text(t *testing.T, resp *http.Response) string {
	t.Helper()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		t.Fatal(err)
	}
	return string(body)
}

func expect(t *testing.T, resp *http.Response, status int, part string) {
	t.Helper()
	if body := text(t, resp); resp.StatusCode != status || !strings.Contains(body, part) {
		t.Errorf("got %d %.300q, want %d with %q", resp.StatusCode, body, status, part)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

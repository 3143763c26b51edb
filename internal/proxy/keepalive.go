package proxy

import (
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

// keepAliveInterval is well below the 30 to 60 seconds after which gateways drop a quiet connection.
const keepAliveInterval = 15 * time.Second

// keepAlive writes a comment into each event stream at intervals. When a call has had no answer at all
// by then, it opens the stream itself, and delivers the server's eventual reply as an event.
func keepAlive(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		k := &keepAliveWriter{w: w, request: r}
		k.timer = time.AfterFunc(math.MaxInt64, k.tick) // tick needs k.timer, so it starts after this
		k.timer.Reset(keepAliveInterval)
		defer k.stop()
		next.ServeHTTP(k, r)
		k.finish()
	})
}

type keepAliveWriter struct {
	w       http.ResponseWriter
	request *http.Request
	timer   *time.Timer

	mu sync.Mutex
	// header is set when the handler begins its reply. It is w's, unless the timer has sent that.
	header    http.Header
	status    int
	streaming bool // the client is getting an event stream
	midLine   bool
	// late is set if the handler's reply is not a stream, but the client's is.
	late    *lateReply
	stopped bool
}

func (k *keepAliveWriter) Header() http.Header {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.header == nil {
		k.header = k.w.Header()
	}
	return k.header
}

func (k *keepAliveWriter) WriteHeader(status int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writeHeader(status)
}

func (k *keepAliveWriter) writeHeader(status int) {
	if k.status != 0 {
		return
	}
	k.status = status
	isStream := mcp.HasMediaType(k.header, mcp.MediaEvents) && k.header["Content-Encoding"] == nil
	if k.streaming {
		if !isStream {
			k.late = newLateReply(status, k.header)
		}
		return
	}
	if k.streaming = isStream; isStream {
		mcp.SetEventHeaders(k.header)
	}
	k.w.WriteHeader(status)
}

func (k *keepAliveWriter) Write(p []byte) (int, error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writeHeader(http.StatusOK)
	if k.late == nil {
		return k.write(p)
	}
	if _, err := k.write(k.late.add(p)); err != nil {
		return 0, err
	}
	return len(p), nil
}

func (k *keepAliveWriter) write(p []byte) (int, error) {
	if len(p) > 0 {
		k.midLine = p[len(p)-1] != '\n'
	}
	return k.w.Write(p)
}

// FlushError is what http.ResponseController calls to flush.
func (k *keepAliveWriter) FlushError() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.writeHeader(http.StatusOK)
	return http.NewResponseController(k.w).Flush()
}

// Unwrap lets http.ResponseController reach the connection.
func (k *keepAliveWriter) Unwrap() http.ResponseWriter { return k.w }

func (k *keepAliveWriter) tick() {
	if !k.mu.TryLock() { // a write is under way
		k.timer.Reset(keepAliveInterval)
		return
	}
	defer k.mu.Unlock()
	if k.stopped {
		return
	}
	if k.status == 0 && k.header == nil && k.mayOpenStream() {
		k.streaming, k.header = true, http.Header{}
		mcp.SetEventHeaders(k.w.Header())
		k.w.WriteHeader(http.StatusOK)
	}
	if k.streaming && !k.midLine {
		// No blank line follows, since that would end an event of which only a part has passed.
		_, _ = k.w.Write([]byte(": keep-alive\n"))
		_ = http.NewResponseController(k.w).Flush()
	}
	k.timer.Reset(keepAliveInterval)
}

// mayOpenStream excludes initialize, whose reply has a header that matters.
func (k *keepAliveWriter) mayOpenStream() bool {
	m, ok := mcp.PayloadOf(k.request).Single()
	return ok && m.IsRequest() && m.Method != mcp.MethodInitialize && mcp.AcceptsEvents(k.request.Header)
}

// finish is skipped for a reply that was cut short.
func (k *keepAliveWriter) finish() {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.late != nil {
		request, _ := mcp.PayloadOf(k.request).Single()
		_, _ = k.write(k.late.end(request.ID))
	}
}

func (k *keepAliveWriter) stop() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.stopped = true
	k.timer.Stop()
}

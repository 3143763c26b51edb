package proxy

import (
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/proxy/identity"
)

const (
	// quietPeriod is how long a draining replica must go without a request. Clients go on arriving
	// until kube-proxy and the gateways have noticed.
	quietPeriod = 2 * time.Second
	// hookGap is how long the server's hook waits for the proxy's to begin the drain. None begins
	// when the server's container alone is being restarted.
	hookGap      = 10 * time.Second
	idleInterval = 20 * time.Millisecond
)

// drain counts the calls in flight, so that a stopping proxy can let them finish.
type drain struct {
	// begun is closed when the proxy is told to stop, and done when it needs its server no more.
	begun, done chan struct{}

	mu       sync.Mutex
	calls    int
	stopping bool
	// lastRequest is kept only while stopping.
	lastRequest time.Time
	closed      bool
}

func newDrain() *drain { return &drain{begun: make(chan struct{}), done: make(chan struct{})} }

// track counts calls, and sends the clients of a stopping proxy elsewhere for their next request.
func (d *drain) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		call := isCall(r)
		stopping, closed := d.enter(call)
		if call {
			defer d.leave()
		}
		// A stream may end because the proxy is about to exit, so its connection is never used again.
		if (stopping || !call) && !identity.FromPeer(r.Context()) {
			w.Header().Set("Connection", "close")
			if closed && call {
				mcp.WriteUnavailable(w, r, "the server is stopping")
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// isCall reports whether r asks for work that ends by itself, unlike a stream of notifications.
func isCall(r *http.Request) bool {
	return r.Method != http.MethodGet && !mcp.PayloadOf(r).Is(mcp.MethodListen)
}

func (d *drain) enter(call bool) (stopping, closed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if call {
		d.calls++
	}
	if d.stopping {
		d.lastRequest = time.Now()
	}
	return d.stopping, d.closed
}

func (d *drain) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.calls--; d.stopping {
		d.lastRequest = time.Now() // its client may use the connection once more
	}
}

func (d *drain) begin() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopping {
		d.stopping, d.lastRequest = true, time.Now()
		close(d.begun)
	}
}

func (d *drain) isIdle(quiet time.Duration) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.calls == 0 && time.Since(d.lastRequest) >= quiet
}

// close refuses further calls, and waits until those in flight have finished or ctx ends.
func (d *drain) close(ctx context.Context) {
	d.mu.Lock()
	d.closed = true
	d.mu.Unlock()
	for ctx.Err() == nil && !d.isIdle(0) {
		time.Sleep(idleInterval)
	}
}

func (d *drain) state() (calls int, stopping bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.calls, d.stopping
}

// serveDrained holds the server's container up. It only waits, so anyone may call it.
func (d *drain) serveDrained(w http.ResponseWriter, r *http.Request) {
	select {
	case <-d.begun:
		select {
		case <-d.done:
		case <-r.Context().Done():
		}
	case <-time.After(hookGap):
	case <-r.Context().Done():
	}
	serveOK(w, r)
}

// serveHook begins the drain when something connects to l, and hangs up when it is done.
func (d *drain) serveHook(l net.Listener) {
	for {
		conn, err := l.Accept()
		if err != nil {
			return
		}
		d.begin()
		<-d.done
		_ = conn.Close()
	}
}

// Drain tells the proxy that listens on a Unix socket to drain, and waits until it has.
func Drain(socket string) error {
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	_, err = io.Copy(io.Discard, conn)
	return err
}

func (d *drain) gauge() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "outrigger_proxy_calls_in_flight",
		Help: "Calls that the server, or another replica, has yet to answer.",
	}, func() float64 {
		calls, _ := d.state()
		return float64(calls)
	})
}

package proxy

import (
	"net/http"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

// drain counts the calls in flight, so that a stopping proxy can let them finish.
type drain struct {
	mu       sync.Mutex
	calls    int
	stopping bool
	idle     chan struct{}
}

func newDrain() *drain { return &drain{idle: make(chan struct{})} }

// track refuses new calls once the proxy is stopping. All else still passes, since a call in flight
// may be waiting for its client's answer.
func (d *drain) track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isCall(r) {
			if !d.enter() {
				w.Header().Set("Connection", "close")
				mcp.WriteUnavailable(w, r, "the server is stopping")
				return
			}
			defer d.leave()
		}
		next.ServeHTTP(w, r)
	})
}

// isCall reports whether r asks for work that ends by itself, unlike a stream of notifications.
func isCall(r *http.Request) bool {
	payload := mcp.PayloadOf(r)
	if !payload.Endpoint {
		return r.Method != http.MethodGet
	}
	return payload.HasRequest() && !payload.Is(mcp.MethodListen)
}

func (d *drain) enter() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopping {
		d.calls++
	}
	return !d.stopping
}

func (d *drain) leave() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.calls--; d.calls == 0 && d.stopping {
		close(d.idle)
	}
}

// stop returns a channel that is closed when the last call has finished.
func (d *drain) stop() <-chan struct{} {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !d.stopping && d.calls == 0 {
		close(d.idle)
	}
	d.stopping = true
	return d.idle
}

func (d *drain) state() (calls int, stopping bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.calls, d.stopping
}

func (d *drain) gauge() prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "outrigger_proxy_calls_in_flight",
		Help: "Calls that the server has yet to answer.",
	}, func() float64 {
		calls, _ := d.state()
		return float64(calls)
	})
}

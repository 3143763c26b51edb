// Package telemetry counts, times and traces the calls that clients make. It watches replies on
// their way out, and never holds one back or changes it.
package telemetry

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/trace"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

// Options configure a Recorder.
type Options struct {
	// Stdio says that the server has no headers, so that a trace must reach it in _meta.
	Stdio  bool
	Limits mcp.Limits
	Logger *slog.Logger
}

// Recorder is the telemetry of one proxy.
type Recorder struct {
	tools     toolSet
	calls     *prometheus.CounterVec
	durations *prometheus.HistogramVec
	// tracer is nil while tracing is off.
	tracer *tracer
}

// New registers the metrics, and starts tracing if the standard OTEL_* variables ask for it. Those
// may be meant for a stdio server, so a fault in them is logged and stops nothing but the tracing.
func New(opts Options, registry prometheus.Registerer) *Recorder {
	labels := []string{"method", "tool", "outcome"}
	rec := &Recorder{
		calls: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "outrigger_proxy_calls_total",
			Help: "Requests and notifications from clients, counted by the replica that they reached.",
		}, labels),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "outrigger_proxy_call_duration_seconds",
			Help:    "Time from a call's arrival to its response.",
			Buckets: []float64{0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300},
		}, labels),
	}
	registry.MustRegister(rec.calls, rec.durations)
	var err error
	if rec.tracer, err = newTracer(opts); err != nil {
		opts.Logger.Error("Tracing is off", "error", err)
	}
	return rec
}

// Close sends the spans that are still queued, until ctx ends.
func (rec *Recorder) Close(ctx context.Context) {
	if rec.tracer != nil {
		_ = rec.tracer.provider.Shutdown(ctx) // the exporter logs its own failures
	}
}

// call is one request or notification of a client.
type call struct {
	// id is nil for a notification.
	id     mcp.Value
	method string
	// target is the tool or the prompt that the call names.
	target string
	span   trace.Span
	done   bool
}

// Handler records the calls that pass through it. It belongs in the chain for clients alone, so that
// a call which is forwarded to another replica counts once.
func (rec *Recorder) Handler(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := newExchange(rec, w, r)
		if x == nil {
			next.ServeHTTP(w, r)
			return
		}
		if rec.tracer != nil {
			r = rec.tracer.start(r, x.calls)
		}
		returned := false
		defer func() { x.finish(returned) }()
		next.ServeHTTP(x, r)
		returned = true
	})
}

func (rec *Recorder) record(c *call, e ending, took time.Duration) {
	c.done = true
	method, tool := methodLabel(c.method), ""
	if c.method == mcp.MethodCallTool {
		tool = rec.tools.label(c.target)
	}
	rec.calls.WithLabelValues(method, tool, string(e.outcome)).Inc()
	rec.durations.WithLabelValues(method, tool, string(e.outcome)).Observe(took.Seconds())
	if c.span != nil {
		endSpan(c, tool, e)
	}
}

package telemetry

import (
	"context"
	"net/http"
	"os"
	"strings"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/proxy/telemetry/otlp"
	"github.com/outrigger-mcp/outrigger/internal/version"
)

const (
	program     = "outrigger-proxy"
	traceParent = "traceparent"
	traceState  = "tracestate"
)

// w3c is the one format that MCP reserves keys of _meta for.
var w3c propagation.TraceContext

type tracer struct {
	provider *sdktrace.TracerProvider
	spans    trace.Tracer
	stdio    bool
	limits   mcp.Limits
}

// newTracer returns nil where the environment does not ask for traces. The SDK reads the sampler, the
// resource and the sizes of its queue from there too.
func newTracer(opts Options) (*tracer, error) {
	exporter, err := otlp.FromEnvironment(os.Getenv, opts.Logger)
	if exporter == nil {
		return nil, err
	}
	self, err := resource.New(context.Background(),
		resource.WithAttributes(attribute.String("service.name", program)), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(self))
	spans := provider.Tracer(program, trace.WithInstrumentationVersion(version.String()))
	return &tracer{provider: provider, spans: spans, stdio: opts.Stdio, limits: opts.Limits}, nil
}

// start opens a span for each call, and returns the request with which the server continues them.
func (t *tracer) start(r *http.Request, calls []call) *http.Request {
	payload := mcp.PayloadOf(r)
	transport := w3c.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
	var edits []mcp.Edit
	var first context.Context
	for _, m := range payload.Messages {
		if m.IsResponse() {
			continue
		}
		c := &calls[0]
		calls = calls[1:]
		ctx, inMeta := t.open(transport, r, m, c)
		if first == nil {
			first = ctx
		}
		// A server prefers _meta to the header, so the client's context must not stay in there.
		if (t.stdio || inMeta) && canCarryMeta(m) {
			edits = append(edits, mcp.Edit{Old: m.Raw, New: withContext(ctx, m, r.Header.Values("Baggage"))})
		}
	}

	r = r.Clone(r.Context())
	r.Header.Del(traceState)
	w3c.Inject(first, propagation.HeaderCarrier(r.Header))
	if edits == nil {
		return r
	}
	// A message at the limits goes on as it came, since another replica would refuse more.
	body := mcp.Value(payload.Raw).Replace(edits...)
	if edited, err := mcp.NewPayload(body, t.limits.MaxNesting); err == nil && len(body) <= t.limits.MaxBytes {
		return mcp.WithPayload(r, edited)
	}
	return r
}

// open starts c's span. Its parent is the context in _meta, with a link to that of the transport, or
// else the transport's.
func (t *tracer) open(transport context.Context, r *http.Request, m mcp.Message, c *call) (ctx context.Context, inMeta bool) {
	meta := m.Meta()
	parent := w3c.Extract(transport, propagation.MapCarrier{traceParent: meta.Get(traceParent).Text(), traceState: meta.Get(traceState).Text()})
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer), trace.WithAttributes(attributesOf(r, m, c)...)}
	if link := trace.LinkFromContext(transport); link.SpanContext.IsValid() && !link.SpanContext.Equal(trace.SpanContextFromContext(parent)) {
		options = append(options, trace.WithLinks(link))
	}
	ctx, c.span = t.spans.Start(parent, methodLabel(c.method), options...)
	return ctx, meta.Get(traceParent) != nil
}

func canCarryMeta(m mcp.Message) bool {
	return (m.Params.IsNull() || m.Params.IsObject()) && (m.Meta().IsNull() || m.Meta().IsObject())
}

// withContext returns m with the span of ctx in its _meta, and with the header's baggage unless it has its own.
func withContext(ctx context.Context, m mcp.Message, baggage []string) mcp.Value {
	fields := propagation.MapCarrier{}
	w3c.Inject(ctx, fields)
	meta := m.Meta()
	if len(baggage) > 0 && meta.Get("baggage") == nil {
		fields["baggage"] = strings.Join(baggage, ",")
	}
	for key, value := range fields {
		meta = meta.With(key, mcp.Quote(value))
	}
	return m.Raw.With("params", m.Params.With("_meta", meta))
}

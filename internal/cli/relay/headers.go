package relay

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"strings"
	"sync"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const maxKnownTools = 100_000

// statelessVersion is the revision of a request that stands alone, and empty for one in a session.
func statelessVersion(m mcp.Message) string { return m.Meta().Get(mcp.MetaProtocolVersion).Text() }

// headersFor adds what a client on standard streams has no way to send.
func (r *relay) headersFor(s session, m mcp.Message, lastEvent string) http.Header {
	h := http.Header{"Content-Type": {mcp.MediaJSON}, "Accept": {mcp.MediaJSON + ", " + mcp.MediaEvents}}
	set := func(name, value string) {
		if value != "" {
			h.Set(name, value)
		}
	}
	set(mcp.HeaderSessionID, s.id)
	set(mcp.HeaderProtocolVersion, cmp.Or(statelessVersion(m), s.version))
	set("Last-Event-ID", lastEvent)
	if statelessVersion(m) == "" {
		return h
	}
	set(mcp.HeaderMethod, m.Method)
	switch m.Method {
	case mcp.MethodReadResource:
		set(mcp.HeaderName, encodeHeader(m.Params.Get("uri").Text()))
	case mcp.MethodGetPrompt:
		set(mcp.HeaderName, encodeHeader(m.Params.Get("name").Text()))
	case mcp.MethodCallTool:
		set(mcp.HeaderName, encodeHeader(m.Params.Get("name").Text()))
		r.headers.mirror(h, m.Params)
	}
	return h
}

// toolHeaders remembers the schemas of the tools that want arguments mirrored in headers.
type toolHeaders struct {
	mu      sync.Mutex
	schemas map[string]mcp.Value
}

func (t *toolHeaders) learn(page mcp.Value) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.schemas == nil {
		t.schemas = map[string]mcp.Value{}
	}
	for tool := range page.Get("tools").Elements() {
		name, schema := tool.Get("name").Text(), tool.Get("inputSchema")
		if delete(t.schemas, name); strings.Contains(string(schema), "x-mcp-header") && len(t.schemas) < maxKnownTools {
			t.schemas[name] = schema
		}
	}
}

func (t *toolHeaders) mirror(h http.Header, params mcp.Value) {
	t.mu.Lock()
	defer t.mu.Unlock()
	mirrorArguments(h, t.schemas[params.Get("name").Text()], params.Get("arguments"))
}

func mirrorArguments(h http.Header, schema, arguments mcp.Value) {
	for name, property := range schema.Get("properties").Members() {
		switch header, value := property.Get("x-mcp-header").Text(), arguments.Get(string(name)); {
		case value == nil || value.IsNull():
		case header == "":
			mirrorArguments(h, property, value)
		case value.IsString():
			h.Set(mcp.HeaderParamPrefix+header, encodeHeader(value.Text()))
		default:
			h.Set(mcp.HeaderParamPrefix+header, encodeHeader(string(value)))
		}
	}
}

// encodeHeader is the inverse of mcp.DecodeHeader.
func encodeHeader(text string) string {
	if text != strings.TrimSpace(text) || strings.HasPrefix(text, "=?base64?") || strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "=?base64?" + base64.StdEncoding.EncodeToString([]byte(text)) + "?="
	}
	return text
}

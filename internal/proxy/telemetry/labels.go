package telemetry

import (
	"sync"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

// other stands for every method and tool that is not known. OpenTelemetry spells it so.
const other = "_OTHER"

const (
	maxToolNameBytes = 128
	// Tools that the proxy's own check finds have a room of their own, which no client can fill.
	maxCheckedTools = 1000
	maxListedTools  = 250
)

// methodLabel knows what any revision of MCP lets a client send.
func methodLabel(method string) string {
	switch method {
	case mcp.MethodCallTool, mcp.MethodListTools, mcp.MethodInitialize, mcp.MethodDiscover, mcp.MethodPing,
		mcp.MethodGetPrompt, "prompts/list", "completion/complete", mcp.MethodSetLogLevel, mcp.MethodListen,
		mcp.MethodReadResource, "resources/list", "resources/templates/list", mcp.MethodSubscribe, mcp.MethodUnsubscribe,
		"tasks/get", "tasks/list", "tasks/result", "tasks/update", "tasks/cancel",
		mcp.MethodInitialized, mcp.MethodCancelled, mcp.MethodProgress, "notifications/roots/list_changed", "notifications/tasks/status":
		return method
	}
	return other
}

// toolSet holds the tools that the server has said it has. Only those become labels. A successful
// call proves nothing, since some servers answer any name.
type toolSet struct {
	mu              sync.RWMutex
	names           map[string]struct{}
	checked, listed int
}

// KnowTools takes the tools that the proxy's check of the server has found.
func (rec *Recorder) KnowTools(names []string) {
	rec.tools.add(names, &rec.tools.checked, maxCheckedTools)
}

// learn takes the tools in a result of tools/list. A server may show a client more than it shows the check.
func (s *toolSet) learn(result mcp.Value) {
	var names []string
	for tool := range result.Get("tools").Elements() {
		names = append(names, tool.Get("name").Text())
	}
	s.add(names, &s.listed, maxListedTools)
}

func (s *toolSet) add(names []string, count *int, limit int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.names == nil {
		s.names = map[string]struct{}{}
	}
	for _, name := range names {
		if _, known := s.names[name]; !known && name != "" && len(name) <= maxToolNameBytes && *count < limit {
			s.names[name] = struct{}{}
			*count++
		}
	}
}

func (s *toolSet) label(name string) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if _, known := s.names[name]; known {
		return name
	}
	return other
}

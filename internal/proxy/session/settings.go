package session

import (
	"slices"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const (
	maxSubscriptions = 256
	// maxSettingsSize bounds one session's settings, and settingsBudget those of all that are held.
	maxSettingsSize = 32 << 10
	settingsBudget  = 8 << 20
)

// settings are what a client has told the server after the handshake, and would not tell it again.
// They are replaced, never changed.
type settings struct {
	LogLevel      string   `json:"logLevel,omitempty"`
	Subscriptions []string `json:"subscriptions,omitempty"`
}

func isSetting(m mcp.Message) bool {
	return m.ID != nil && (m.Method == mcp.MethodSetLogLevel || m.Method == mcp.MethodSubscribe || m.Method == mcp.MethodUnsubscribe)
}

// with returns the settings after the server has accepted the request m.
func (s settings) with(m mcp.Message) settings {
	if m.Method == mcp.MethodSetLogLevel {
		s.LogLevel = m.Params.Get("level").Text()
		return s
	}
	uri := m.Params.Get("uri").Text()
	s.Subscriptions = slices.DeleteFunc(slices.Clone(s.Subscriptions), func(old string) bool { return old == uri })
	if m.Method == mcp.MethodSubscribe {
		s.Subscriptions = append(s.Subscriptions, uri)
	}
	return s
}

func (s settings) size() int {
	const stringHeader = 16
	size := len(s.LogLevel)
	for _, uri := range s.Subscriptions {
		size += stringHeader + len(uri)
	}
	return size
}

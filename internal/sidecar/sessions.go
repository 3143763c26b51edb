package sidecar

import (
	"time"

	"github.com/outrigger-mcp/outrigger/api/v1alpha1"
)

// Sessions say how the proxy keeps sessions. A zero field leaves the proxy's default.
type Sessions struct {
	Isolation   v1alpha1.Isolation
	Max         int32
	IdleTimeout time.Duration
}

func (s Sessions) flags() []string {
	var flags []string
	if s.Isolation != "" {
		flags = append(flags, "--isolation="+string(s.Isolation))
	}
	if s.Max > 0 {
		flags = append(flags, "--max-sessions="+itoa(s.Max))
	}
	if s.IdleTimeout > 0 {
		flags = append(flags, "--idle-timeout="+s.IdleTimeout.String())
	}
	return flags
}

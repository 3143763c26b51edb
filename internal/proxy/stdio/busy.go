package stdio

import "time"

// Busy reports whether a session is kept for a call whose client has hung up.
func (b *Bridge) Busy(id string) bool {
	b.mu.Lock()
	s := b.sessions[id]
	b.mu.Unlock()
	if s == nil {
		return false
	}
	s.link.mu.Lock()
	defer s.link.mu.Unlock()
	return time.Since(s.idleSince) < orphanGrace && len(s.callsIn(s.link.orphans)) > 0
}

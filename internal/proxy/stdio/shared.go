package stdio

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const (
	maxSubscriptions = 1024
	maxURIBytes      = 4096
)

// sharedHost serves many sessions from one process. It makes the only handshake, as a client with no
// capabilities: a request from the server names no call, so nobody could safely be asked.
type sharedHost struct {
	link *link
	// handshake is the server's result for initialize.
	handshake mcp.Value
	// sessions holds the URIs to which each session has subscribed.
	sessions map[*session]map[string]bool
}

func (b *Bridge) startShared() (*link, error) {
	h := &sharedHost{sessions: map[*session]map[string]bool{}}
	k, err := b.startResident(func(k *link) router {
		h.link = k
		return h
	})
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), lastStartTimeout)
	defer cancel()
	response, err := k.ask(ctx, mcp.MethodInitialize, mcp.Value(
		`{"protocolVersion":"`+mcp.LastSessionVersion+`","capabilities":{},"clientInfo":{"name":"outrigger-proxy","version":"1"}}`))
	k.mu.Lock()
	defer k.mu.Unlock()
	result := response.Get("result")
	if result == nil {
		k.log.Error("The server's handshake failed", "error", err, "answer", response.Get("error").Get("message").Text())
		k.stop()
		return k, errCannotStart
	}
	// One session could list and read the tasks of another.
	h.handshake = result.With("capabilities", without(result.Get("capabilities"), "tasks"))
	k.tell(mcp.NewRequest(nil, mcp.MethodInitialized, nil))
	return k, nil
}

func without(object mcp.Value, key string) mcp.Value {
	kept := mcp.Value("{}")
	for name, value := range object.Members() {
		if string(name) != key {
			kept = kept.With(string(name), value)
		}
	}
	return kept
}

func (b *Bridge) joinShared(ctx context.Context, s *session) error {
	if err := await(ctx, b.prober.probed); err != nil {
		return err
	}
	k, err := b.shared.get(ctx)
	if err != nil {
		return err
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stopped {
		return errCannotStart
	}
	h := k.router.(*sharedHost)
	s.link, s.host = k, h
	h.sessions[s] = nil
	return nil
}

func (h *sharedHost) forward(s *session, m mcp.Message, out *stream) error {
	if !m.IsRequest() {
		if m.IsResponse() || m.Method == mcp.MethodInitialized || m.Method == mcp.MethodProgress || isListChange(m) {
			return nil // these concern a handshake, or a request of the server's, that the session never had
		}
		return h.link.process.Send(m.Raw)
	}
	c, uri := &call{session: s, out: out}, ""
	if m.Method == mcp.MethodSubscribe || m.Method == mcp.MethodUnsubscribe {
		uri = m.Params.Get("uri").Text()
	}
	switch {
	case m.Method == mcp.MethodInitialize:
		out.answer(mcp.NewResult(m.ID, h.greet(m.Params.Get("protocolVersion").Text())))
	case m.Method == mcp.MethodSetLogLevel:
		out.answer(mcp.NewResult(m.ID, mcp.Value("{}")))
	case strings.HasPrefix(m.Method, "tasks/"):
		out.answer(mcp.NewError(m.ID, mcp.CodeMethodNotFound, "tasks are not offered by a process that sessions share"))
	case m.Method == mcp.MethodSubscribe:
		return h.subscribe(c, m, uri)
	case m.Method == mcp.MethodUnsubscribe && h.unsubscribe(s, uri):
		out.answer(mcp.NewResult(m.ID, mcp.Value("{}")))
	default:
		return h.link.begin(c, m, true)
	}
	return nil
}

// greet returns the result of initialize, at the client's revision if the server's is not older.
func (h *sharedHost) greet(version string) mcp.Value {
	if slices.Contains(sessionVersions, version) && version < h.handshake.Get("protocolVersion").Text() {
		return h.handshake.With("protocolVersion", mcp.Quote(version))
	}
	return h.handshake
}

func (h *sharedHost) subscribe(c *call, m mcp.Message, uri string) error {
	s := c.session
	if len(uri) > maxURIBytes || len(h.sessions[s]) >= maxSubscriptions {
		c.out.answer(mcp.NewError(m.ID, mcp.CodeInvalidParams,
			fmt.Sprintf("a session may have %d subscriptions, to URIs of up to %d bytes", maxSubscriptions, maxURIBytes)))
		return nil
	}
	c.onResponse = func(response mcp.Message) mcp.Value {
		if response.Error != nil {
			delete(h.sessions[s], uri)
		}
		return response.Raw
	}
	if err := h.link.begin(c, m, true); err != nil {
		return err
	}
	if h.sessions[s] == nil {
		h.sessions[s] = map[string]bool{}
	}
	h.sessions[s][uri] = true
	return nil
}

// unsubscribe reports whether another session still needs the server's subscription.
func (h *sharedHost) unsubscribe(s *session, uri string) (stillNeeded bool) {
	delete(h.sessions[s], uri)
	for _, uris := range h.sessions {
		if uris[uri] {
			return true
		}
	}
	return false
}

func (h *sharedHost) route(m mcp.Message) {
	if m.IsRequest() || !isChangeNotice(m) {
		if m.IsRequest() || !h.link.routeProgress(m) {
			h.link.withhold(m)
		}
		return
	}
	message, uri := bytes.Clone(m.Raw), m.Params.Get("uri").Text()
	for s, uris := range h.sessions {
		if isListChange(m) || covers(uris, uri) {
			s.post(message)
		}
	}
}

// covers reports whether uri, or a resource that it is a part of, is among the subscribed ones.
func covers(subscribed map[string]bool, uri string) bool {
	for i := range len(uri) {
		if uri[i] == '/' && (subscribed[uri[:i]] || subscribed[uri[:i+1]]) {
			return true
		}
	}
	return subscribed[uri]
}

func (h *sharedHost) leave(s *session) {
	for _, c := range s.calls() {
		h.link.cancel(c)
	}
	for uri := range h.sessions[s] {
		if !h.unsubscribe(s, uri) {
			c := &call{}
			if h.link.begin(c, ownRequest(mcp.MethodUnsubscribe, mcp.Value(nil).With("uri", mcp.Quote(uri))), false) == nil {
				h.link.forget(c)
			}
		}
	}
	delete(h.sessions, s)
}

func (h *sharedHost) ended() {
	for s := range h.sessions {
		s.end()
	}
}

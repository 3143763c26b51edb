package relay

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const (
	handshakeTimeout = time.Minute
	maxSettings      = 4096
)

// errSessionGone is the server's 404 for a session that it does not know.
var errSessionGone = fmt.Errorf("%w: the server has lost the session", errNotRun)

// session is one that the server has granted. The zero value stands for none.
type session struct{ id, version string }

// sessions holds the server's current session, and what is needed to start another like it.
type sessions struct {
	// opening lets one request at a time start a session.
	opening   sync.Mutex
	listening sync.Once

	mu      sync.Mutex
	hello   *mcp.Message
	current session
	// settings are the requests that set the log level and the subscriptions.
	settings map[string]mcp.Message
}

func (s *sessions) get() (hello *mcp.Message, current session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.hello, s.current
}

func (s *sessions) set(hello *mcp.Message, current session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hello, s.current = hello, current
}

func (s *sessions) lose(gone session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == gone {
		s.current = session{}
	}
}

func (s *sessions) remember(m mcp.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.settings == nil {
		s.settings = map[string]mcp.Message{}
	}
	switch uri := m.Params.Get("uri").Text(); {
	case m.Method == mcp.MethodUnsubscribe:
		delete(s.settings, uri)
	case m.Method == mcp.MethodSetLogLevel, m.Method == mcp.MethodSubscribe && len(s.settings) < maxSettings:
		s.settings[uri] = m
	}
}

func (s *sessions) remembered() (settings []mcp.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.settings {
		settings = append(settings, m)
	}
	return settings
}

// initialize starts a session. Its response may be the server's refusal.
func (r *relay) initialize(ctx context.Context, hello mcp.Message) (mcp.Value, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	response, id, err := r.post(ctx, session{}, hello)
	if err != nil || response.Get("result") == nil {
		return response, err
	}
	s := session{id: id, version: response.Get("result").Get("protocolVersion").Text()}
	if _, _, err := r.post(ctx, s, notification(mcp.MethodInitialized)); err != nil {
		return nil, err
	}
	for _, setting := range r.sessions.remembered() {
		if _, _, err := r.post(ctx, s, setting); err != nil {
			return nil, err
		}
	}
	r.sessions.set(&hello, s)
	return response, nil
}

func notification(method string) mcp.Message {
	return mcp.Message{Method: method, Raw: mcp.Value(`{"jsonrpc":"2.0"}`).With("method", mcp.Quote(method))}
}

// session returns the current one, and starts another if that was lost.
func (r *relay) session(ctx context.Context) (session, error) {
	r.sessions.opening.Lock()
	defer r.sessions.opening.Unlock()
	hello, current := r.sessions.get()
	if hello == nil || current != (session{}) {
		return current, nil
	}
	response, err := r.initialize(ctx, *hello)
	switch {
	case errors.Is(err, errCut):
		return session{}, fmt.Errorf("%w: the connection was lost while a new session was started", errNotRun)
	case err != nil:
		return session{}, err
	case response.Get("result") == nil:
		return session{}, fmt.Errorf("the server refuses a new session: %s", response.Get("error").Get("message").Text())
	}
	r.Logf("Started a new session; what the server remembered of the last one is lost")
	// It may be another version of the server.
	for _, list := range []string{"tools", "resources", "prompts"} {
		if string(response.Get("result").Get("capabilities").Get(list).Get("listChanged")) == "true" {
			r.write(notification("notifications/" + list + "/list_changed").Raw)
		}
	}
	_, current = r.sessions.get()
	return current, nil
}

func (r *relay) call(ctx context.Context, m mcp.Message) (response mcp.Value, err error) {
	var s session
	if statelessVersion(m) == "" {
		if s, err = r.session(ctx); err != nil {
			return nil, err
		}
	}
	response, _, err = r.post(ctx, s, m)
	if result := response.Get("result"); result != nil {
		r.sessions.remember(m)
		if m.Method == mcp.MethodListTools {
			r.headers.learn(result)
		}
	}
	return response, err
}

// notify tries once: a notification or a response means nothing to another session.
func (r *relay) notify(m mcp.Message) {
	_, s := r.sessions.get()
	if s == (session{}) && (m.Method == mcp.MethodCancelled || statelessVersion(m) == "" && !m.IsResponse()) {
		return
	}
	ctx, cancel := context.WithTimeout(r.life, sendTimeout)
	defer cancel()
	if _, _, err := r.post(ctx, s, m); err != nil && r.life.Err() == nil {
		r.Logf("A message to the server was not delivered: %v", err)
	}
}

// startListening passes on what the server sends outside any call, from whichever session is current.
func (r *relay) startListening() {
	r.sessions.listening.Do(func() {
		r.background.Go(func() {
			for delay := time.Duration(0); pause(r.life, delay); delay = lastDelay {
				s, err := r.session(r.life)
				if err == nil && s != (session{}) {
					_, err = r.exchange(r.life, s, http.MethodGet, mcp.Message{}, &reply{})
				}
				if refusal, ok := errors.AsType[*statusError](err); ok && refusal.isLasting() {
					return // The server offers no such stream.
				}
			}
		})
	})
}

func (r *relay) endSession(ctx context.Context) {
	if _, s := r.sessions.get(); s.id != "" {
		ctx, cancel := context.WithTimeout(ctx, sendTimeout)
		defer cancel()
		_, _ = r.exchange(ctx, s, http.MethodDelete, mcp.Message{}, &reply{}) // A server may refuse, or be gone.
	}
}

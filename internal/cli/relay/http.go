package relay

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

// errAnswered stops the reading of a stream that has brought its response.
var errAnswered = errors.New("answered")

// statusError is an HTTP error that holds no JSON-RPC error.
type statusError struct {
	status int
	text   string
}

// isLasting tells a refusal from a fault that a rollout or a rate limit brings and takes away.
func (e *statusError) isLasting() bool {
	return e.status == http.StatusNotImplemented || e.status < http.StatusInternalServerError && e.status != http.StatusTooManyRequests
}

func (e *statusError) Error() string {
	return fmt.Sprintf("the server answered HTTP %d: %.200s", e.status, e.text)
}

// reply is what has come back for one message so far.
type reply struct {
	response  mcp.Value
	lastEvent string
}

// post sends one message, passes on what the server sends meanwhile, and returns the response if one is due.
func (r *relay) post(ctx context.Context, s session, m mcp.Message) (response mcp.Value, sessionID string, err error) {
	var got reply
	sessionID, err = r.exchange(ctx, s, http.MethodPost, m, &got)
	if s.id == "" {
		s.id = sessionID
	}
	// A server may close a stream early, and expect to be asked for the rest.
	for m.IsRequest() && got.response == nil && got.lastEvent != "" && (err == nil || errors.Is(err, errCut)) && pause(ctx, lastDelay/2) {
		if _, err = r.exchange(ctx, s, http.MethodGet, m, &got); err != nil && got.response == nil {
			return nil, "", errCut
		}
	}
	if err == nil && m.IsRequest() && got.response == nil {
		err = errCut
	}
	return got.response, sessionID, err
}

func (r *relay) exchange(ctx context.Context, s session, method string, m mcp.Message, got *reply) (sessionID string, err error) {
	var body io.Reader
	if method == http.MethodPost {
		body = bytes.NewReader(m.Raw)
	}
	request, err := http.NewRequestWithContext(ctx, method, r.URL, body)
	if err != nil {
		return "", err
	}
	request.Header = r.headersFor(s, m, got.lastEvent)
	response, err := r.Client.Do(request)
	if err != nil {
		return "", r.classify(err)
	}
	defer response.Body.Close()
	switch {
	case response.StatusCode == http.StatusNotFound && s.id != "":
		r.sessions.lose(s)
		return "", errSessionGone
	case response.StatusCode >= http.StatusMultipleChoices:
		return "", refusal(response, m, got)
	case mcp.HasMediaType(response.Header, mcp.MediaEvents):
		err = r.readEvents(response.Body, m, got)
	case m.IsRequest():
		var data []byte
		if data, err = io.ReadAll(io.LimitReader(response.Body, mcp.DefaultMaxBytes)); err != nil {
			return "", errCut
		}
		err = r.deliver(data, m, got)
	}
	if errors.Is(err, errAnswered) {
		err = nil
	}
	return response.Header.Get(mcp.HeaderSessionID), err
}

func (r *relay) classify(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	_, network := errors.AsType[net.Error](err)
	switch {
	case r.Unreached(err):
		return fmt.Errorf("%w: %w", errNotRun, err)
	case network || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.ErrClosedPipe):
		return errCut
	}
	return err
}

// refusal reads an HTTP error. A JSON-RPC error in it becomes the response.
func refusal(response *http.Response, m mcp.Message, got *reply) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20)) // The status says enough without it.
	messages, _, err := mcp.Parse(body, mcp.DefaultMaxNesting)
	if err != nil || messages[0].Error == nil {
		return &statusError{response.StatusCode, strings.Join(strings.Fields(string(body)), " ")}
	}
	switch failure := messages[0].Error; {
	case string(failure.Get("code")) == strconv.Itoa(mcp.CodeUnavailable):
		return fmt.Errorf("%w: %s", errNotRun, failure.Get("message").Text())
	case !m.IsRequest():
		return &statusError{response.StatusCode, failure.Get("message").Text()}
	}
	got.response = messages[0].Raw.With("id", m.ID)
	return nil
}

func (r *relay) readEvents(body io.Reader, m mcp.Message, got *reply) error {
	parser, buffer := mcp.EventParser{MaxBytes: mcp.DefaultMaxBytes}, make([]byte, 32<<10)
	emit := func(event mcp.Event) error {
		for line := range strings.Lines(string(event.Fields)) {
			if id, ok := strings.CutPrefix(line, "id:"); ok {
				got.lastEvent = strings.TrimSpace(id)
			}
		}
		if len(bytes.TrimSpace(event.Data)) == 0 {
			return nil
		}
		return r.deliver(event.Data, m, got)
	}
	for {
		n, readErr := body.Read(buffer)
		switch err := parser.Feed(buffer[:n], emit); {
		case err != nil:
			return err
		case errors.Is(readErr, io.EOF):
			return nil
		case readErr != nil:
			return errCut
		}
	}
}

// deliver keeps the response to m, and passes all else on to the client.
func (r *relay) deliver(data []byte, m mcp.Message, got *reply) error {
	messages, _, err := mcp.Parse(data, mcp.DefaultMaxNesting)
	if err != nil {
		return fmt.Errorf("the server's reply is not JSON-RPC: %w", err)
	}
	for _, message := range messages {
		if message.IsResponse() && m.IsRequest() {
			got.response = mcp.Value(bytes.Clone(message.Raw)).With("id", m.ID)
			return errAnswered
		}
		r.write(message.Raw)
	}
	return nil
}

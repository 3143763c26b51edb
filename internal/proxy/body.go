package proxy

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const (
	// smallBody is the size up to which a body needs no share of the budget.
	smallBody = 64 << 10
	// A client has stallTimeout to send or to take each progressStep bytes.
	stallTimeout = 30 * time.Second
	progressStep = 1 << 20
)

// readBody reads and parses the body, and attaches it to the request as an mcp.Payload. Large bodies
// share one budget, so that many slow clients hold no more memory than a few.
func readBody(next http.Handler, path string, limits mcp.Limits) http.Handler {
	room := newBudget(limits.MaxBytes)
	path = strings.TrimSuffix(path, "/")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		taken := &share{budget: room}
		defer taken.release()
		body, err := readAll(w, r, limits.MaxBytes, taken)
		payload := &mcp.Payload{Endpoint: strings.TrimSuffix(r.URL.Path, "/") == path, Raw: body}
		if err == nil && payload.Endpoint && r.Method == http.MethodPost {
			payload.Messages, payload.Batch, err = mcp.Parse(body, limits.MaxNesting)
		}
		if err != nil {
			refuseBody(w, r, err)
			return
		}
		next.ServeHTTP(w, mcp.WithPayload(r, payload))
	})
}

func refuseBody(w http.ResponseWriter, r *http.Request, err error) {
	status, code := http.StatusBadRequest, mcp.CodeInvalidRequest
	switch {
	case errors.Is(err, errNoRoom):
		mcp.WriteUnavailable(w, r, err.Error())
		return
	case errors.Is(err, os.ErrDeadlineExceeded):
		status, err = http.StatusRequestTimeout, errors.New("arriving too slowly")
	case errors.Is(err, mcp.ErrTooLarge):
		status = http.StatusRequestEntityTooLarge
	case errors.Is(err, mcp.ErrSyntax):
		code = mcp.CodeParse
	case !errors.Is(err, mcp.ErrInvalid) && !errors.Is(err, mcp.ErrTooDeep):
		err = errors.New("incomplete")
	}
	mcp.WriteError(w, r, status, code, "the request's body is "+err.Error())
}

func readAll(w http.ResponseWriter, r *http.Request, limit int, taken *share) ([]byte, error) {
	expected := limit
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > int64(limit):
		return nil, mcp.TooLarge(limit)
	case r.ContentLength > 0:
		expected = int(r.ContentLength)
	}
	conn := http.NewResponseController(w)
	// One spare byte shows the end, or that there is too much.
	body := make([]byte, 0, min(expected, smallBody)+1)
	for due := 0; ; {
		if len(body) == cap(body) {
			more := min(len(body), expected+1-len(body))
			if err := taken.grow(r.Context(), more, time.After(stallTimeout)); err != nil {
				return nil, err
			}
			body, due = append(make([]byte, 0, len(body)+more), body...), 0
		}
		if len(body) >= due {
			due = len(body) + progressStep
			_ = conn.SetReadDeadline(time.Now().Add(stallTimeout)) // fails only without a connection
		}
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) > limit:
			return nil, mcp.TooLarge(limit)
		case errors.Is(err, io.EOF):
			_ = conn.SetReadDeadline(time.Time{})
			return body, nil
		case err != nil:
			return nil, err
		}
	}
}

package proxy

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const (
	// smallBody is the size up to which a body needs no share of the budget.
	smallBody = 64 << 10
	// largeBodies is the budget, in bodies of the greatest size.
	largeBodies = 2
	// A client has stallTimeout to send or to take each progressStep bytes.
	stallTimeout = 30 * time.Second
	progressStep = 1 << 20
)

var errNoRoom = errors.New("too many large requests are in progress")

// readBody reads and parses the body, and attaches it to the request as an mcp.Payload. Large bodies
// share one budget, so that many slow clients hold no more memory than a few.
func readBody(next http.Handler, path string, limits mcp.Limits) http.Handler {
	budget := semaphore.NewWeighted(largeBodies * int64(limits.MaxBytes))
	path = strings.TrimSuffix(path, "/")
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		reader := bodyReader{budget: budget, limit: limits.MaxBytes}
		defer reader.keepOnly(0)
		body, err := reader.read(w, r)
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

type bodyReader struct {
	budget   *semaphore.Weighted
	limit    int
	reserved int
}

func (b *bodyReader) read(w http.ResponseWriter, r *http.Request) ([]byte, error) {
	expected := b.limit
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > int64(b.limit):
		return nil, mcp.TooLarge(b.limit)
	case r.ContentLength > 0:
		expected = int(r.ContentLength)
	}
	conn := http.NewResponseController(w)
	// One spare byte shows the end, or that there is too much.
	body := make([]byte, 0, min(expected, smallBody)+1)
	for due := 0; ; {
		if len(body) == cap(body) {
			if err := b.reserve(r.Context(), expected); err != nil {
				return nil, err
			}
			body, due = slices.Grow(body, min(3*len(body), expected+1-len(body))), 0
		}
		if len(body) >= due {
			due = len(body) + progressStep
			_ = conn.SetReadDeadline(time.Now().Add(stallTimeout)) // fails only without a connection
		}
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case len(body) > b.limit:
			return nil, mcp.TooLarge(b.limit)
		case errors.Is(err, io.EOF):
			_ = conn.SetReadDeadline(time.Time{})
			b.keepOnly(len(body))
			return body, nil
		case err != nil:
			return nil, err
		}
	}
}

// reserve takes the whole share at once: readers that each held a part could wait for each other.
func (b *bodyReader) reserve(ctx context.Context, size int) error {
	if b.reserved > 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, stallTimeout)
	defer cancel()
	if b.budget.Acquire(ctx, int64(size)) != nil {
		return errNoRoom
	}
	b.reserved = size
	return nil
}

func (b *bodyReader) keepOnly(size int) {
	if b.reserved > size {
		b.budget.Release(int64(b.reserved - size))
		b.reserved = size
	}
}

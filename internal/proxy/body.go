package proxy

import (
	"bytes"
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
	// firstPiece is the room for a body whose size is not announced.
	firstPiece = 4 << 10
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

// readAll collects the body in pieces. A buffer that grew by doubling would leave as much garbage as
// it holds, also for a body that is then refused.
func readAll(w http.ResponseWriter, r *http.Request, limit int, taken *share) ([]byte, error) {
	first := firstPiece
	switch {
	case r.ContentLength == 0:
		return nil, nil
	case r.ContentLength > int64(limit):
		return nil, mcp.TooLarge(limit)
	case r.ContentLength > 0:
		first = min(int(r.ContentLength), smallBody) + 1 // the spare byte shows the end
	}
	conn := http.NewResponseController(w)
	var full [][]byte
	piece := make([]byte, 0, first)
	for size, due := 0, progressStep; ; {
		if len(piece) == cap(piece) {
			if size >= smallBody && taken.tryGrow(smallBody) != nil {
				if err := taken.grow(r.Context(), smallBody, time.After(stallTimeout)); err != nil {
					return nil, err
				}
				due = size // the wait was not the client's doing
			}
			full, piece = append(full, piece), make([]byte, 0, smallBody)
		}
		if size >= due {
			due = size + progressStep
			_ = conn.SetReadDeadline(time.Now().Add(stallTimeout)) // fails only without a connection
		}
		n, err := r.Body.Read(piece[len(piece):cap(piece)])
		piece, size = piece[:len(piece)+n], size+n
		switch {
		case size > limit:
			return nil, mcp.TooLarge(limit)
		case errors.Is(err, io.EOF):
			if full == nil {
				return piece, nil
			}
			return bytes.Join(append(full, piece), nil), nil
		case err != nil:
			return nil, err
		}
	}
}

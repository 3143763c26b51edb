package telemetry

import (
	"bytes"
	"context"
	"net/http"
	"time"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

// An outline of a response reaches result.isError and error.code; that of a list, result.tools[].name.
const (
	responseDepth, responseBytes = 2, 16 << 10
	listDepth, listBytes         = 4, 1 << 20
)

const dataField = "data:"

// exchange is the writer of one POST's reply. It finds the responses in the bytes that pass, in
// memory that does not grow with them.
type exchange struct {
	http.ResponseWriter
	recorder *Recorder
	ctx      context.Context
	began    time.Time
	calls    []call
	pending  int

	status int
	events bool
	// field counts the bytes of dataField that begin this line of an event stream. It is -1 on any other line.
	field   int
	outline mcp.Outline
	// blanket is an error that names no call, and so answers all.
	blanket mcp.Message
}

// newExchange returns nil for a request that carries no call.
func newExchange(rec *Recorder, w http.ResponseWriter, r *http.Request) *exchange {
	var calls []call
	outline := mcp.Outline{Depth: responseDepth, MaxBytes: responseBytes}
	for _, m := range mcp.PayloadOf(r).Messages {
		if m.IsResponse() {
			continue
		}
		c := call{id: m.ID, method: m.Method}
		switch m.Method {
		case mcp.MethodCallTool, mcp.MethodGetPrompt:
			c.target = m.Params.Get("name").Text()
		case mcp.MethodListTools:
			outline = mcp.Outline{Depth: listDepth, MaxBytes: listBytes}
		}
		calls = append(calls, c)
	}
	if calls == nil {
		return nil
	}
	return &exchange{ResponseWriter: w, recorder: rec, ctx: r.Context(), began: time.Now(), calls: calls, pending: len(calls), outline: outline}
}

// Unwrap lets http.ResponseController reach the connection.
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) WriteHeader(status int) {
	x.noteStatus(status)
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) noteStatus(status int) {
	if x.status == 0 {
		x.status, x.events = status, mcp.HasMediaType(x.Header(), mcp.MediaEvents)
	}
}

// Write looks first, since a client may hang up as soon as it has its response.
func (x *exchange) Write(p []byte) (int, error) {
	x.noteStatus(http.StatusOK)
	if x.events {
		x.readEvents(p)
	} else {
		x.readMessages(p)
	}
	return x.ResponseWriter.Write(p)
}

// readEvents passes on what the data lines hold. Unlike mcp.EventParser, it copies nothing.
func (x *exchange) readEvents(p []byte) {
	for len(p) > 0 && x.pending > 0 {
		switch {
		case p[0] == '\n' || p[0] == '\r':
			x.field, p = 0, p[1:]
		case x.field == len(dataField):
			line := restOfLine(p)
			x.readMessages(line)
			p = p[len(line):]
		case x.field >= 0 && p[0] == dataField[x.field]:
			x.field, p = x.field+1, p[1:]
		default:
			x.field, p = -1, p[len(restOfLine(p)):]
		}
	}
}

func restOfLine(p []byte) []byte {
	p, _, _ = bytes.Cut(p, []byte("\n"))
	p, _, _ = bytes.Cut(p, []byte("\r"))
	return p
}

// readMessages takes each outermost object for a message, and so reads a batch as well.
func (x *exchange) readMessages(p []byte) {
	// Most replies come in one piece, and need no outline.
	if x.outline.Len() == 0 && x.pending > 0 && len(p) <= responseBytes && bytes.HasSuffix(bytes.TrimSpace(p), []byte("}")) {
		if messages, _, err := mcp.Parse(p, mcp.DefaultMaxNesting); err == nil {
			if messages[0].IsResponse() {
				x.respond(messages[0])
			}
			return
		}
	}
	for len(p) > 0 && x.pending > 0 {
		if x.outline.Len() == 0 {
			start := bytes.IndexByte(p, '{')
			if start < 0 {
				return
			}
			p = p[start:]
		}
		var whole bool
		if p, whole = x.outline.Add(p); whole {
			if m, ok := x.outline.Message(); ok && m.IsResponse() {
				x.respond(m)
			}
			x.outline.Reset()
		}
	}
}

func (x *exchange) respond(response mcp.Message) {
	for i := range x.calls {
		// A server may spell an ID its own way, which matters only where there are several.
		if c := &x.calls[i]; !c.done && (len(x.calls) == 1 || c.id != nil && bytes.Equal(c.id, response.ID)) {
			if c.method == mcp.MethodListTools {
				x.recorder.tools.learn(response.Result)
			}
			x.end(c, classify(c, x.status, response, x.ctx.Err() != nil), response)
			return
		}
	}
	if response.ID.IsNull() {
		x.blanket = mcp.Message{Error: bytes.Clone(response.Error)}
	}
}

// finish ends the calls that got no response of their own. A handler that did not return has cut its reply off.
func (x *exchange) finish(returned bool) {
	for i := range x.calls {
		switch c, clientGone := &x.calls[i], x.ctx.Err() != nil; {
		case c.done:
		case !returned && !clientGone:
			x.end(c, outcomeFailed, mcp.Message{})
		default:
			x.end(c, classify(c, x.status, x.blanket, clientGone), x.blanket)
		}
	}
}

func (x *exchange) end(c *call, o outcome, response mcp.Message) {
	x.pending--
	x.recorder.record(c, ending{outcome: o, status: x.status, failure: response.Error}, time.Since(x.began))
}

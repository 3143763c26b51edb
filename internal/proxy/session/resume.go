package session

import (
	"crypto/rand"
	"net/http"
	"strings"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
)

const (
	headerLastEventID = "Last-Event-Id"
	maxCallID         = 128
)

// In a session that can be recovered, an event's ID is
//
//	generation . call . the server's own ID
//
// because an ID means nothing, or something else, to a server that was given the session later. The
// call is the base64url of the ID of the request that the stream answers. A stream that answers none
// has a tilde and some random text there.
type resumption struct {
	generation string
	call       mcp.Value
	eventID    string
}

func eventPrefix(generation string, call mcp.Value) string {
	if call == nil || len(call) > maxCallID {
		return generation + ".~" + rand.Text()[:generationLength] + "."
	}
	return generation + "." + idEncoding.EncodeToString(call) + "."
}

func parseResumption(lastEventID string) resumption {
	parts := strings.SplitN(lastEventID, ".", 3)
	if len(parts) < 3 {
		return resumption{}
	}
	resumed := resumption{generation: parts[0], eventID: parts[2]}
	if call, err := idEncoding.DecodeString(parts[1]); err == nil {
		resumed.call = asID(call)
	}
	return resumed
}

// markEvents prepares r and its reply for the server's session of the given generation. It reports
// false if it has answered r itself, because the call that r resumes was lost with an earlier one.
func (w *replyWriter) markEvents(r *http.Request, generation string, resumed resumption) bool {
	if r.Method != http.MethodGet {
		m, _ := mcp.PayloadOf(r).Single()
		w.eventPrefix = eventPrefix(generation, m.ID)
		return true
	}
	if resumed.generation != generation {
		if resumed.call != nil {
			mcp.SetEventHeaders(w.Header())
			_, _ = w.Write(mcp.AppendEvent(nil, mcp.NewError(resumed.call, mcp.CodeInternal,
				"the server lost the session before it answered; the request may have run")))
			return false
		}
		resumed.eventID = ""
	}
	w.eventPrefix = eventPrefix(generation, resumed.call)
	if resumed.call == nil {
		// The Go SDK gives a session up when its stream has ended six times with no new event ID, which
		// is two rollouts. An event without data changes a client's last ID, and nothing else.
		w.firstEvent = []byte("event: open\nid: " + w.eventPrefix + resumed.eventID + "\n\n")
	}
	return true
}

// forServer returns r with the server's own ID of the last event, if that server sent it.
func (resumed resumption) forServer(r *http.Request, generation string) *http.Request {
	if r.Header[headerLastEventID] == nil {
		return r
	}
	r = r.Clone(r.Context())
	delete(r.Header, headerLastEventID)
	if resumed.generation == generation && resumed.eventID != "" {
		r.Header.Set(headerLastEventID, resumed.eventID)
	}
	return r
}

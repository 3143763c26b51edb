package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/proxy/session"
)

// postOnlyServer keeps sessions and has no route for GET, to which Express, for one, answers 404.
// A result names the session. Storing a later number in oldest makes it forget those before.
type postOnlyServer struct{ opened, oldest, reads atomic.Int32 }

func (s *postOnlyServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	messages, _, err := mcp.Parse(body, mcp.DefaultMaxNesting)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	var id int32
	_, _ = fmt.Sscan(r.Header.Get(mcp.HeaderSessionID), &id)
	switch m := messages[0]; {
	case m.Method == mcp.MethodInitialize:
		id = s.opened.Add(1)
		w.Header().Set(mcp.HeaderSessionID, fmt.Sprint(id))
		fallthrough
	case id > 0 && id >= s.oldest.Load() && m.IsRequest():
		if m.Method == mcp.MethodReadResource {
			s.reads.Add(1)
			mcp.WriteJSON(w, http.StatusNotFound, mcp.NewError(m.ID, -32002, "no such resource"))
			return
		}
		mcp.WriteJSON(w, http.StatusOK, mcp.NewResult(m.ID, fmt.Appendf(nil, `{"protocolVersion":"2025-11-25","session":%d}`, id)))
	case id == 0:
		// The Python SDK opens a session for whatever comes without one, and then refuses the request.
		w.Header().Set(mcp.HeaderSessionID, fmt.Sprint(s.opened.Add(1)))
		http.Error(w, "missing session ID", http.StatusBadRequest)
	case id < s.oldest.Load():
		http.NotFound(w, r)
	default:
		w.WriteHeader(http.StatusAccepted)
	}
}

func TestA404EndsASessionOnlyIfTheServerHasLostIt(t *testing.T) {
	for recovery, afterLoss := range map[session.Recovery]int{session.Never: http.StatusNotFound, session.Reinitialize: http.StatusOK} {
		t.Run(string(recovery), func(t *testing.T) {
			server := &postOnlyServer{}
			opts := testOptions(t, httpServer(t, server.ServeHTTP))
			opts.Sessions.Recovery = recovery
			url := start(t, opts).url + "/mcp"
			in := []string{mcp.HeaderSessionID, post(t, url, initializeBody).Header.Get(mcp.HeaderSessionID)}
			before := text(t, post(t, url, callBody, in...))

			expect(t, get(t, url, in...), http.StatusNotFound, "page not found")
			read := strings.Replace(callBody, mcp.MethodCallTool, mcp.MethodReadResource, 1)
			expect(t, post(t, url, read, in...), http.StatusNotFound, "no such resource")
			if n := server.reads.Load(); n != 1 {
				t.Errorf("the read ran %d times", n)
			}
			expect(t, post(t, url, callBody, in...), http.StatusOK, before)

			server.oldest.Store(server.opened.Load() + 1)
			expect(t, post(t, url, callBody, in...), afterLoss, "")
		})
	}
}

// The TypeScript SDK keeps a session ID from any reply, and would send it with its initialize.
func TestOnlyAHandshakeHandsOutASessionID(t *testing.T) {
	url := start(t, testOptions(t, httpServer(t, (&postOnlyServer{}).ServeHTTP))).url + "/mcp"
	resp := post(t, url, strings.Replace(callBody, mcp.MethodCallTool, mcp.MethodDiscover, 1))
	expect(t, resp, http.StatusBadRequest, "missing session ID")
	if id := resp.Header.Get(mcp.HeaderSessionID); id != "" {
		t.Errorf("the client got the server's own session ID %q, to which the proxy answers 404", id)
	}
}

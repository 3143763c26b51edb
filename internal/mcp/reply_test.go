package mcp

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestReplyHooksSeeEveryMessage(t *testing.T) {
	const (
		result  = `{"jsonrpc":"2.0","id":1,"result":"old"}`
		changed = `{"jsonrpc":"2.0","id":1,"result":"newer"}`
		notice  = `{"jsonrpc":"2.0","method":"drop"}`
		refusal = `{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"the server's reply was refused: `
	)
	for name, tc := range map[string]struct {
		status          int
		mediaType, body string
		wantStatus      int
		want            string
	}{
		"JSON":        {200, MediaJSON, result, 200, changed},
		"mislabelled": {200, "text/plain", result, 200, changed},
		"batch":       {200, MediaJSON, "[" + notice + "," + result + "]", 200, "[" + changed + "]"},
		"events": {200, MediaEvents, ": hi\nid: 1\r\ndata:\r\n\r\nid: 2\ndata: " + notice + "\n\ndata:" + result + "\r\r",
			200, ": hi\n\nid: 1\ndata: \n\nid: 2\n\ndata: " + changed + "\n\n"},
		"error page":       {404, "text/plain", "gone", 404, "gone"},
		"accepted":         {202, "text/plain", "Accepted", 202, "Accepted"},
		"unreadable JSON":  {200, MediaJSON, "x", 502, refusal + `not valid JSON at byte 0"}}`},
		"unreadable event": {200, MediaEvents, "data: x\n\n", 200, "event: message\ndata: " + refusal + "not valid JSON at byte 0\"}}\n\n"},
		"another type of event": {200, MediaEvents, "event: ping\ndata: x\n\nevent: other\ndata: " + result + "\n\n",
			200, "event: ping\n\nevent: other\ndata: " + changed + "\n\n"},
		"too large": {200, MediaJSON, strings.Repeat(" ", 101), 502,
			refusal + `too large: the limit is 100 bytes (--max-message-bytes)"}}`},
	} {
		t.Run(name, func(t *testing.T) {
			payload, err := NewPayload(NewRequest(Value("1"), "a", nil), 1)
			if err != nil {
				t.Fatal(err)
			}
			r := WithPayload(httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/", nil), payload)
			recorder := httptest.NewRecorder()
			w := InterceptReply(recorder, r, Limits{MaxBytes: 100, MaxNesting: 5}, ReplyHooks{
				Header: func(_ int, h http.Header) { h.Set("Seen", "yes") },
				Message: func(m Message) Value {
					if m.Method == "drop" {
						return nil
					}
					return m.Raw.With("result", Quote("newer"))
				},
			})
			w.Header().Set("Content-Type", tc.mediaType)
			w.WriteHeader(tc.status)
			for piece := range slices.Chunk([]byte(tc.body), 3) {
				_, _ = w.Write(piece)
				w.Flush()
			}
			if err := w.Close(); (err != nil) != strings.Contains(tc.want, refusal) {
				t.Errorf("Close: %v", err)
			}
			if recorder.Code != tc.wantStatus || recorder.Body.String() != tc.want || recorder.Result().Header.Get("Seen") == "" {
				t.Errorf("got %d %q %v, want %d %q", recorder.Code, recorder.Body, recorder.Header(), tc.wantStatus, tc.want)
			}
		})
	}
}

// FuzzEventParser checks that events depend neither on how a stream is cut nor on being written again.
func FuzzEventParser(f *testing.F) {
	for _, seed := range []string{
		"event: message\ndata: {}\n\n", "\uFEFFdata:a\r\ndata\r\ndata:  b\r\n\r\n", ": ping\nid: 1\r: x\rretry: 5\r\r",
		"data: unfinished", "\n\n\ndata:\n\n", "data: " + strings.Repeat("x", 2*eventOverhead) + "\n\n",
	} {
		f.Add([]byte(seed), uint8(0))
		f.Add([]byte(seed), uint8(6))
	}
	parse := func(stream []byte, pieceSize, limit int) (events []Event, err error) {
		parser := EventParser{MaxBytes: limit}
		for piece := range slices.Chunk(stream, pieceSize) {
			if err := parser.Feed(piece, func(e Event) error { events = append(events, e); return nil }); err != nil {
				return events, err
			}
		}
		return events, nil
	}
	f.Fuzz(func(t *testing.T, stream []byte, pieceSize uint8) {
		whole, wholeErr := parse(stream, len(stream)+1, 16)
		pieces, piecesErr := parse(stream, int(pieceSize)+1, 16)
		if diff := cmp.Diff(whole, pieces); diff != "" || (wholeErr == nil) != (piecesErr == nil) {
			t.Fatalf("in pieces: %v, whole: %v\n%s", piecesErr, wholeErr, diff)
		}
		written := []byte("\n") // so that a field is not taken for a byte order mark
		for _, event := range whole {
			if len(event.Data) > 16+eventOverhead {
				t.Errorf("an event of %d bytes passed the limit", len(event.Data))
			}
			written = event.Append(written)
		}
		again, err := parse(written, len(written), len(written))
		if diff := cmp.Diff(whole, again); diff != "" || err != nil {
			t.Fatalf("written and read again: %v\n%s", err, diff)
		}
	})
}

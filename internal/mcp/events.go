package mcp

import (
	"bytes"
	"fmt"
	"net/http"
)

// Event is one server-sent event.
type Event struct {
	// Fields holds the lines other than data (event, id, retry, comments), each ending in "\n".
	Fields []byte
	// Data is the data lines joined by "\n". It is nil if there were none.
	Data []byte
}

// Append appends the event in its wire form.
func (e Event) Append(dst []byte) []byte {
	dst = append(dst, e.Fields...)
	if e.Data != nil {
		for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
			dst = append(append(append(dst, "data: "...), bytes.ReplaceAll(line, []byte("\r"), []byte(" "))...), '\n')
		}
	}
	return append(dst, '\n')
}

// isMessage reports whether the event is of the type that carries MCP, which is the default type.
func (e Event) isMessage() bool {
	var kind []byte
	for line := range bytes.Lines(e.Fields) {
		if name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte(":")); string(name) == "event" {
			kind = bytes.TrimSpace(value)
		}
	}
	return len(kind) == 0 || string(kind) == "message"
}

// EventStart comes before the message of an event.
const EventStart = "event: message\ndata: "

// AppendEvent appends an event that carries one message.
func AppendEvent(dst []byte, message Value) []byte {
	return append(AppendLine(append(dst, EventStart...), message), '\n')
}

// SetEventHeaders marks a reply as an event stream that no cache or gateway may hold back.
func SetEventHeaders(h http.Header) {
	h["Content-Type"] = []string{MediaEvents}
	h["X-Accel-Buffering"] = []string{"no"}
	if h["Cache-Control"] == nil {
		h["Cache-Control"] = []string{"no-cache, no-transform"}
	}
	delete(h, "Content-Length")
}

// eventOverhead is the room for an event's field names and IDs, beside its message.
const eventOverhead = 4096

// EventParser finds the events in a stream that arrives in arbitrary pieces.
type EventParser struct {
	// MaxBytes bounds the data of one event.
	MaxBytes int

	line    []byte
	event   Event
	started bool
	afterCR bool
}

// Feed calls emit for each event that p completes. A comment between events is emitted at once, as
// an event without data, so that keep-alives are not held back.
func (s *EventParser) Feed(p []byte, emit func(Event) error) error {
	for len(p) > 0 {
		if s.afterCR && p[0] == '\n' {
			p = p[1:]
		}
		s.afterCR = false
		end := lineEnd(p)
		if s.pending()+end-eventOverhead > s.MaxBytes {
			return TooLarge(s.MaxBytes)
		}
		s.line = append(s.line, p[:end]...)
		if end == len(p) {
			break
		}
		s.afterCR = p[end] == '\r'
		p = p[end+1:]
		if s.endLine() {
			event := s.event
			s.event = Event{}
			if err := emit(event); err != nil {
				return err
			}
		}
	}
	return nil
}

// pending measures the event that is not complete yet.
func (s *EventParser) pending() int { return len(s.event.Fields) + len(s.event.Data) + len(s.line) }

// TooLarge is the error for a message of more than limit bytes.
func TooLarge(limit int) error {
	return fmt.Errorf("%w: the limit is %d bytes (--max-message-bytes)", ErrTooLarge, limit)
}

func lineEnd(p []byte) int {
	for i, c := range p {
		if c == '\n' || c == '\r' {
			return i
		}
	}
	return len(p)
}

// endLine adds the finished line to the event, and reports whether the event is complete.
func (s *EventParser) endLine() bool {
	line := s.line
	s.line = nil
	if !s.started {
		s.started = true
		line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	}
	empty := s.event.Fields == nil && s.event.Data == nil
	if len(line) == 0 {
		return !empty
	}
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch {
	case string(name) != "data":
		s.event.Fields = append(append(s.event.Fields, line...), '\n')
		return empty && len(name) == 0
	case s.event.Data != nil:
		s.event.Data = append(append(s.event.Data, '\n'), value...)
	case value == nil:
		s.event.Data = []byte{}
	default:
		s.event.Data = value
	}
	return false
}

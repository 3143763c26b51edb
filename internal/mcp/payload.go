package mcp

import (
	"context"
	"net/http"
)

// Payload is the body of an HTTP request, read and parsed once. It travels in the request's context,
// and handlers take it from there, never from Request.Body. It is not changed once it is attached.
type Payload struct {
	// Endpoint reports whether the request is for the MCP endpoint and not for another path.
	Endpoint bool
	// Raw is the whole body.
	Raw []byte
	// Messages is empty unless the request is a POST to the endpoint.
	Messages []Message
	Batch    bool
}

// NewPayload parses the body of a POST to the MCP endpoint.
func NewPayload(body []byte, maxNesting int) (*Payload, error) {
	messages, batch, err := Parse(body, maxNesting)
	if err != nil {
		return nil, err
	}
	return &Payload{Endpoint: true, Raw: body, Messages: messages, Batch: batch}, nil
}

// Single returns the message of a payload that is not a batch.
func (p *Payload) Single() (Message, bool) {
	if p.Batch || len(p.Messages) != 1 {
		return Message{}, false
	}
	return p.Messages[0], true
}

// Is reports whether the payload is a single message with the given method.
func (p *Payload) Is(method string) bool {
	m, ok := p.Single()
	return ok && m.Method == method
}

// HasRequest reports whether any of the messages awaits a response.
func (p *Payload) HasRequest() bool {
	for i := range p.Messages {
		if p.Messages[i].IsRequest() {
			return true
		}
	}
	return false
}

type payloadKey struct{}

// WithPayload returns a shallow copy of r that carries p.
func WithPayload(r *http.Request, p *Payload) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), payloadKey{}, p))
}

// PayloadOf returns the payload that r carries, or an empty one.
func PayloadOf(r *http.Request) *Payload {
	if p, ok := r.Context().Value(payloadKey{}).(*Payload); ok {
		return p
	}
	return &Payload{}
}

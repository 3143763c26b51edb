package process

import "github.com/outrigger-mcp/outrigger/internal/mcp"

const (
	outlineBytes       = 4096
	outlineStringBytes = 256
)

// outline keeps the top level of a JSON object that passes through it, with nested values and long
// strings emptied. That finds the ID of a message that cannot be held, wherever in it the ID stands.
type outline struct {
	kept        []byte
	depth       int
	inString    bool
	escaped     bool
	stringStart int
}

func outlineOf(pieces ...[]byte) *outline {
	o := &outline{}
	for _, piece := range pieces {
		o.add(piece)
	}
	return o
}

func (o *outline) add(piece []byte) {
	for _, c := range piece {
		switch {
		case o.inString:
			o.addToString(c)
		case c == '{' || c == '[':
			o.keep(c)
			o.depth++
		case c == '}' || c == ']':
			o.depth--
			o.keep(c)
		default:
			o.keep(c)
			o.inString, o.stringStart = c == '"', len(o.kept)
		}
	}
}

func (o *outline) addToString(c byte) {
	o.inString = o.escaped || c != '"'
	o.escaped = !o.escaped && c == '\\'
	switch long := len(o.kept)-o.stringStart >= outlineStringBytes; {
	case !long:
		o.keep(c)
	case !o.inString:
		o.kept = append(o.kept[:o.stringStart], c)
	}
}

func (o *outline) keep(c byte) {
	if o.depth <= 1 && len(o.kept) < outlineBytes {
		o.kept = append(o.kept, c)
	}
}

func (o *outline) message() (mcp.Message, bool) {
	messages, batch, err := mcp.Parse(o.kept, 2)
	if err != nil || batch {
		return mcp.Message{}, false
	}
	return messages[0], true
}

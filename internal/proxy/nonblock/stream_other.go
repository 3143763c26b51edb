//go:build !unix

package nonblock

import "io"

// Supported is false where a Stream only passes reads and writes on.
const Supported = false

// Stream is the data of a Source.
type Stream struct{ io.ReadWriter }

// Open returns the stream of s.
func Open(s Source) *Stream { return &Stream{s} }

// WriteAtOnce writes nothing, since any write may block.
func (*Stream) WriteAtOnce([]byte) int { return 0 }

// IsQuiet cannot tell.
func (*Stream) IsQuiet() bool { return false }

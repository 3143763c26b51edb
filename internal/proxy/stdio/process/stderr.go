package process

import (
	"bufio"
	"bytes"
	"errors"
	"slices"
	"strings"
	"sync"
)

const (
	tailBytes     = 800
	tailLineBytes = 400
)

func (p *Process) copyStderr() {
	reader := bufio.NewReader(p.stderr)
	for {
		line, err := reader.ReadSlice('\n')
		if len(line) > 0 {
			p.tail.add(line)
			_, _ = p.config.Stderr.Write(line) // the server must go on without its log
		}
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return
		}
	}
}

// LastWords returns the last lines that the process wrote to its standard error.
func (p *Process) LastWords() string {
	p.tail.mu.Lock()
	defer p.tail.mu.Unlock()
	return strings.Join(p.tail.lines, "\n")
}

type tail struct {
	mu    sync.Mutex
	lines []string
	size  int
}

func (t *tail) add(line []byte) {
	text := bytes.TrimSpace(line)
	// Node and Java print their stack frames after the cause, and would crowd it out.
	if len(text) == 0 || line[0] != 'a' && bytes.HasPrefix(text, []byte("at ")) {
		return
	}
	text = text[:min(len(text), tailLineBytes)]
	t.mu.Lock()
	defer t.mu.Unlock()
	t.lines = append(t.lines, string(text))
	for t.size += len(text) + 1; t.size > tailBytes; t.lines = slices.Delete(t.lines, 0, 1) {
		t.size -= len(t.lines[0]) + 1
	}
}

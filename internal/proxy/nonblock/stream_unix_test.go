//go:build unix

package nonblock

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"syscall"
	"testing"
	"time"
)

func pipe(t *testing.T) (r, w *os.File) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

func TestMoreThanThePipeHoldsArrivesWhole(t *testing.T) {
	r, w := pipe(t)
	sent := make([]byte, 4<<20)
	_, _ = rand.Read(sent)
	out := Open(w)
	first := out.WriteAtOnce(sent)
	if first == 0 || first == len(sent) || out.WriteAtOnce(sent[first:]) != 0 {
		t.Fatalf("%d bytes were written at once, and more after them", first)
	}
	go func() {
		_, _ = out.Write(sent[first:])
		_ = w.Close()
	}()
	if got, err := io.ReadAll(Open(r)); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("%d bytes of %d arrived: %v", len(got), len(sent), err)
	}
}

func TestDeadlinesAndFailuresShow(t *testing.T) {
	r, w := pipe(t)
	in, out := Open(r), Open(w)
	_ = r.SetReadDeadline(time.Now().Add(time.Millisecond))
	if n, err := in.Read(make([]byte, 1)); n != 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("past the deadline: %d, %v", n, err)
	}
	_ = r.Close()
	if n, err := out.Write([]byte("x")); n != 0 || !errors.Is(err, syscall.EPIPE) || out.WriteAtOnce([]byte("x")) != 0 {
		t.Errorf("with no reader: %d, %v", n, err)
	}
}

func TestOnlyAnOpenAndSilentSourceIsQuiet(t *testing.T) {
	for name, disturb := range map[string]func(r, w *os.File){
		"data":             func(_, w *os.File) { _, _ = w.WriteString("x") },
		"the end":          func(_, w *os.File) { _ = w.Close() },
		"its being closed": func(r, _ *os.File) { _ = r.Close() },
	} {
		r, w := pipe(t)
		in := Open(r)
		before := in.IsQuiet()
		if disturb(r, w); !before || in.IsQuiet() {
			t.Errorf("%s: quiet before: %v", name, before)
		}
	}
}

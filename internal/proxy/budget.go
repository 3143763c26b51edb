package proxy

import (
	"context"
	"errors"
	"sync"
	"time"
)

var errNoRoom = errors.New("too many large requests are in progress")

// budget bounds the memory of large bodies. A body pays as it arrives, so a client that merely
// announces one takes no room from others. One body at a time may overdraw the budget, or bodies
// that each held a part of it could wait for each other.
type budget struct {
	mu         sync.Mutex
	free       int
	overdrawer *share
	// repaid is closed, and replaced, whenever a share is given back.
	repaid chan struct{}
}

func newBudget(size int) *budget { return &budget{free: size, repaid: make(chan struct{})} }

// smallReply is the size up to which a reply that is held back needs no share, so that lists and
// ordinary results never wait behind large ones.
const smallReply = 256 << 10

// holder returns the mcp.ReplyHooks.Hold of one reply. The call has run, so the reply waits for room
// for as long as its client does.
func (b *budget) holder(ctx context.Context) func(size int) error {
	s := &share{budget: b}
	return func(size int) error {
		switch {
		case size <= smallReply:
			s.release()
		case size > s.size:
			return s.grow(ctx, size-s.size, nil)
		}
		return nil
	}
}

// share is what one request has taken.
type share struct {
	budget *budget
	size   int
}

func (s *share) grow(ctx context.Context, by int, timeout <-chan time.Time) error {
	for {
		retry := s.tryGrow(by)
		if retry == nil {
			return nil
		}
		select {
		case <-retry:
		case <-timeout:
			return errNoRoom
		case <-ctx.Done():
			return errNoRoom
		}
	}
}

// tryGrow returns nil if it succeeded, and otherwise what to wait for.
func (s *share) tryGrow(by int) <-chan struct{} {
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	if by > b.free {
		if b.overdrawer != nil && b.overdrawer != s {
			return b.repaid
		}
		b.overdrawer = s
	}
	b.free -= by
	s.size += by
	return nil
}

func (s *share) release() {
	if s.size == 0 {
		return
	}
	b := s.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.free, s.size = b.free+s.size, 0
	if b.overdrawer == s {
		b.overdrawer = nil
	}
	close(b.repaid)
	b.repaid = make(chan struct{})
}

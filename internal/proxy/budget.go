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

// share is what one request has taken.
type share struct {
	budget *budget
	size   int
}

func (s *share) grow(ctx context.Context, by int) error {
	for timeout := time.After(stallTimeout); ; {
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
	b.free += s.size
	if b.overdrawer == s {
		b.overdrawer = nil
	}
	close(b.repaid)
	b.repaid = make(chan struct{})
}

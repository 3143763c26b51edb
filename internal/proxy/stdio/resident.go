package stdio

import (
	"context"
	"sync"
)

// resident is a long-lived process that callers share. The first caller starts it, and the first
// after its end starts it again.
type resident struct {
	start func() (*link, error)

	mu      sync.Mutex
	current *attempt
}

// attempt is one start. Its fields are set when ready is closed.
type attempt struct {
	ready chan struct{}
	link  *link
	err   error
}

func (a *attempt) isReady() bool {
	select {
	case <-a.ready:
		return true
	default:
		return false
	}
}

func (r *resident) get(ctx context.Context) (*link, error) {
	r.mu.Lock()
	if last := r.current; last == nil || last.isReady() && (last.err != nil || !last.link.process.IsAlive()) {
		r.current = &attempt{ready: make(chan struct{})}
		// The start outlives an impatient caller, or a slow server would never finish one.
		go r.try(r.current, last)
	}
	a := r.current
	r.mu.Unlock()
	if err := await(ctx, a.ready); err != nil {
		return nil, err
	}
	return a.link, a.err
}

func (r *resident) try(a, last *attempt) {
	defer close(a.ready)
	if last != nil && last.link != nil {
		<-last.link.process.Done() // it may hold a lock on the server's files
	}
	a.link, a.err = r.start()
}

// running returns the link if its process is up, and starts none.
func (r *resident) running() *link {
	r.mu.Lock()
	defer r.mu.Unlock()
	if a := r.current; a != nil && a.isReady() && a.err == nil && a.link.process.IsAlive() {
		return a.link
	}
	return nil
}

// startResident starts a shared process. Under Shared isolation the server may not bear a second
// process, so this never overlaps with a probe.
func (b *Bridge) startResident(newRouter func(*link) router) (*link, error) {
	if b.opts.Isolation == Shared {
		b.prober.mu.Lock()
		defer b.prober.mu.Unlock()
		if !b.prober.latest.Load().status.Healthy {
			return nil, errCannotStart
		}
	}
	return b.launcher.link(newRouter)
}

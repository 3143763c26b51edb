package session

import (
	"context"
	"net/netip"
	"slices"
	"sync"
	"time"
)

const (
	drainInterval = 20 * time.Millisecond
	// lastWords is the time for the last notes, once the drain's own time is up.
	lastWords = 2 * time.Second
)

// Drain stops taking sessions and gives up each one as its calls finish. It returns when finished
// says that the proxy has nothing left to do, or soon after ctx ends; the server is then not needed.
func (l *Layer) Drain(ctx context.Context, finished func() bool) {
	// With peers, calls go on arriving until the cluster has noticed, and are better served than refused.
	l.stopping.Store(l.opts.Discover == nil)
	l.update(func(r *replica) { r.draining = true })
	nudge(l.lookNow)
	passed := map[netip.AddrPort]int{}
	for busy := true; busy && ctx.Err() == nil; sleep(ctx, drainInterval) {
		busy = !finished()
		l.update(func(r *replica) {
			for _, h := range r.held {
				busy = busy || h.calls > 0
				l.releaseIfIdle(h)
			}
		})
		l.handOver(ctx, passed)
	}

	l.stopping.Store(true)
	l.update(func(r *replica) {
		for _, h := range r.held {
			r.release(h, time.Now())
			h.close()
		}
	})
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastWords)
	defer cancel()
	for !l.handOver(ctx, passed) && sleep(ctx, drainInterval) {
		continue
	}
	l.takeLeave(ctx)
}

// takeLeave tells the peers not to wait for this replica. Its address may fall silent before a busy
// peer has seen the port closed, and a silent replica holds up every recovery.
func (l *Layer) takeLeave(ctx context.Context) {
	l.update(func(r *replica) { r.drained = true })
	var told sync.WaitGroup
	for _, peer := range read(l, func(r *replica) []netip.AddrPort { return r.addresses((*member).isAlive) }) {
		told.Go(func() { _, _ = l.exchange(ctx, peer, message{}) }) // one that misses it finds out later
	}
	told.Wait()
}

// releaseIfIdle keeps a session that could be recovered until there is a replica to recover it. It is
// called with the lock.
func (l *Layer) releaseIfIdle(h *holding) {
	r := l.replica
	if h.calls == 0 && (l.opts.Recovery == Never || l.stopping.Load() || r.hasSuccessor()) {
		r.release(h, time.Now())
		h.close()
	}
}

// handOver sends each heir the notes that it has not had, and reports whether all have them all.
// Passed says how far each has got.
func (l *Layer) handOver(ctx context.Context, passed map[netip.AddrPort]int) (complete bool) {
	if l.opts.Recovery == Never {
		return true
	}
	complete = true
	for _, heir := range read(l, (*replica).heirs) {
		l.mu.Lock()
		var notes []note
		written := l.replica.notes.written
		if written > passed[heir] {
			notes = l.replica.notes.since(passed[heir])
		}
		l.mu.Unlock()
		if l.bequeath(ctx, heir, notes) {
			passed[heir] = written
		} else {
			complete = false
		}
	}
	return complete
}

func (l *Layer) bequeath(ctx context.Context, heir netip.AddrPort, notes []note) bool {
	for batch := range slices.Chunk(notes, notesPerMessage) {
		if reply, err := l.exchange(ctx, heir, message{Notes: batch}); err != nil || !reply.Inherited {
			return false
		}
	}
	return true
}

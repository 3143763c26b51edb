package main

import (
	"errors"
	"sync"
	"time"

	"github.com/outrigger-mcp/outrigger/test/bench/measure"
)

// load is what clients do.
type load struct {
	connections int
	// sessions is the number of sessions, which the calls take in turn. Zero means one for each connection.
	sessions int
	// streams keeps a stream of notifications open for each session.
	streams bool
	tool    string
	fill    int
}

// run is one subject under one load, with what has been measured so far.
type run struct {
	subject
	load
	clients, listeners []*client
	sessionIDs         []string

	idle measure.Memory
	// opening is the CPU time that it took to open the sessions.
	opening time.Duration
	// cpu and rate have an entry for each round: microseconds for a call, and calls in a second.
	cpu, rate []float64
	latencies []time.Duration
}

func (r *run) stop() {
	for _, c := range append(r.clients, r.listeners...) {
		_ = c.Close()
	}
	r.subject.stop()
}

func (r *run) memory() (measure.Memory, error) {
	if len(r.processes) == 0 {
		return measure.Memory{}, nil
	}
	return r.processes[len(r.processes)-1].Memory()
}

// connect opens the connections and the sessions.
func (r *run) connect() (err error) {
	if r.idle, err = r.memory(); err != nil {
		return err
	}
	for range r.connections {
		c, err := dial(&r.subject)
		if err != nil {
			return err
		}
		r.clients = append(r.clients, c)
	}
	before, err := r.cpuTime()
	for err == nil && len(r.sessionIDs) < max(r.sessions, r.connections) {
		err = r.openSession()
	}
	after, cpuErr := r.cpuTime()
	r.opening = after - before
	return errors.Join(err, cpuErr)
}

func (r *run) openSession() error {
	session, server, err := r.clients[0].open()
	if err != nil || r.owner != "" && server != r.owner {
		return err // at worst, the proxy's limit of sessions ends the search
	}
	r.sessionIDs = append(r.sessionIDs, session)
	if !r.streams {
		return nil
	}
	c, err := dial(&r.subject)
	if err != nil {
		return err
	}
	r.listeners = append(r.listeners, c)
	return c.listen(session)
}

// round has each connection make one call after another for the given time.
func (r *run) round(length time.Duration) error {
	before, err := r.cpuTime()
	began, made := time.Now(), 0
	var (
		mu      sync.Mutex
		clients sync.WaitGroup
	)
	for i, c := range r.clients {
		clients.Go(func() {
			latencies, failure := r.keepCalling(c, i, began.Add(length))
			mu.Lock()
			defer mu.Unlock()
			r.latencies, made, err = append(r.latencies, latencies...), made+len(latencies), errors.Join(err, failure)
		})
	}
	clients.Wait()
	r.rate = append(r.rate, float64(made)/time.Since(began).Seconds())
	after, cpuErr := r.cpuTime()
	r.cpu = append(r.cpu, microseconds(after-before)/float64(made))
	return errors.Join(err, cpuErr)
}

func (r *run) keepCalling(c *client, session int, until time.Time) (latencies []time.Duration, err error) {
	for ; err == nil && (latencies == nil || time.Now().Before(until)); session += r.connections {
		began := time.Now()
		err = c.call(r.sessionIDs[session%len(r.sessionIDs)], r.tool, r.fill)
		latencies = append(latencies, time.Since(began))
	}
	return latencies, err
}

func microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

package proxy

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	maxHeaderBytes = 64 << 10
	// idleTimeout is above that of common gateways, so that they close a connection before we do.
	idleTimeout = 65 * time.Minute
	// closeTimeout is how long the last bytes of replies get, once the calls have ended.
	closeTimeout = 2 * time.Second
)

// Serve serves MCP on listener, and the admin routes on admin unless that is nil. When ctx ends, it
// lets the calls in flight finish, for DrainTimeout at most, and returns nil.
func (p *Proxy) Serve(ctx context.Context, listener, admin net.Listener) error {
	// Requests and checks outlive ctx, until the drain is over.
	running, halt := context.WithCancel(context.WithoutCancel(ctx))
	defer halt()
	failed := make(chan error, 2)
	start := func(l net.Listener, h http.Handler) *http.Server {
		server := p.newServer(running, h)
		go func() { failed <- server.Serve(impatientListener{l}) }()
		return server
	}
	server := start(listener, p.handler(isLoopbackListener(listener)))
	if admin != nil {
		adminServer := start(admin, guard(p.adminHandler(), nil, noPolicy{}, isLoopbackListener(admin)))
		defer func() { _ = adminServer.Close() }()
	}
	var checks sync.WaitGroup
	checks.Go(func() { p.health.run(running) })
	checks.Go(func() { p.policy.Run(running) })

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		p.finishCalls()
	}
	halt()
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if server.Shutdown(closing) != nil {
		_ = server.Close()
	}
	checks.Wait()
	p.backend.Close()
	return err
}

func (p *Proxy) newServer(ctx context.Context, h http.Handler) *http.Server {
	return &http.Server{
		Handler:           h,
		ReadHeaderTimeout: stallTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ErrorLog:          slog.NewLogLogger(p.opts.Logger.Handler(), slog.LevelWarn),
	}
}

func (p *Proxy) finishCalls() {
	idle := p.drain.stop()
	calls, _ := p.drain.state()
	p.opts.Logger.Info("Stopping", "callsInFlight", calls)
	select {
	case <-idle:
	case <-time.After(p.opts.DrainTimeout):
		calls, _ = p.drain.state()
		p.opts.Logger.Warn("The drain timeout has passed", "callsCutOff", calls)
	}
}

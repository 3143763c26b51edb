package stdio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/outrigger-mcp/outrigger/internal/mcp"
	"github.com/outrigger-mcp/outrigger/internal/mcpcheck"
	"github.com/outrigger-mcp/outrigger/internal/proxy/stdio/process"
	"github.com/outrigger-mcp/outrigger/internal/proxyconfig"
)

var errWrongEra = errors.New("the server does not answer server/discover")

// try starts a throwaway process and speaks to it in one era. The process is gone when it returns.
func (l *launcher) try(ctx context.Context, speak era, timeout time.Duration) proxyconfig.Status {
	p, err := l.start()
	if err != nil {
		return mcpcheck.Failure(proxyconfig.CauseProcess, "the server's command cannot be started: %v", err)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn := &trial{process: p, era: speak, incoming: make(chan jsonrpc.Message), closed: make(chan struct{})}
	go func() {
		p.Read(l.log.With("pid", p.PID()), conn.receive)
		close(conn.incoming)
	}()
	version := ""
	if speak == eraSessions {
		version = mcp.LastSessionVersion
	}
	var server *proxyconfig.ServerInfo
	session, err := mcpcheck.Connect(ctx, conn, version)
	if err == nil {
		server = mcpcheck.Describe(ctx, session)
		_ = session.Close() // conn's Close cannot fail
	}
	timedOut, exited := ctx.Err() != nil, !p.IsAlive()
	_ = conn.Close()
	p.Stop()
	<-p.Done()

	switch {
	case err == nil:
		return proxyconfig.Status{Healthy: true, Server: server}
	case exited:
		return mcpcheck.Failure(proxyconfig.CauseProcess, "the server ended before it answered (%s)%s", p.Outcome(), lastWords(p))
	case timedOut:
		return mcpcheck.Failure(proxyconfig.CauseTimeout, "the server runs, but did not answer on its standard output in %v%s", timeout, lastWords(p))
	}
	return mcpcheck.Failure(proxyconfig.CauseProtocol, "the MCP handshake failed: %v%s", err, lastWords(p))
}

func lastWords(p *process.Process) string {
	if words := p.LastWords(); words != "" {
		return ": " + words
	}
	return ""
}

// trial connects the SDK's client to a process. Unlike the SDK's own transport, it bears stray output.
type trial struct {
	process   *process.Process
	era       era
	incoming  chan jsonrpc.Message
	closeOnce sync.Once
	closed    chan struct{}
}

func (t *trial) Connect(context.Context) (sdk.Connection, error) { return t, nil }

func (t *trial) SessionID() string { return "" }

func (t *trial) receive(m mcp.Message) {
	if message, err := jsonrpc.DecodeMessage(bytes.Clone(m.Raw)); err == nil {
		select {
		case t.incoming <- message:
		case <-t.closed:
		}
	}
}

func (t *trial) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message, ok := <-t.incoming:
		if ok {
			return message, nil
		}
	case <-t.closed:
	}
	return nil, io.EOF
}

func (t *trial) Write(_ context.Context, message jsonrpc.Message) error {
	if request, ok := message.(*jsonrpc.Request); ok && t.era == eraStateless && request.Method == mcp.MethodInitialize {
		return errWrongEra // the SDK is falling back
	}
	data, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	return t.process.Send(data)
}

func (t *trial) Close() error {
	t.closeOnce.Do(func() { close(t.closed) })
	return nil
}

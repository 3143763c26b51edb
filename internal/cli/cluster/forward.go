package cluster

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"strconv"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

const maxForwardErrorBytes = 4096

// neverConnected matches what container runtimes say of a closed port, or of a pod that is gone.
var neverConnected = regexp.MustCompile(`(?i)connection refused|failed to find sandbox|sandbox .* is closed`)

// ErrUnreached marks a request that no server has seen, and that may therefore be sent again.
var ErrUnreached = errors.New("cannot reach the server")

// DialPod connects to a pod's port through the API server. It listens on no local port, which other
// users of this machine could reach. Each connection has a forward of its own, since the kubelet
// ends a whole forward when one of its streams fails.
func (c *Cluster) DialPod(ctx context.Context, pod string, port int32) (net.Conn, error) {
	dialer, err := c.forwardDialer(pod)
	if err != nil {
		return nil, err
	}
	type result struct {
		conn net.Conn
		err  error
	}
	done := make(chan result)
	go func() {
		conn, err := forward(dialer, port)
		select {
		case done <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// forwardDialer tries a WebSocket and then SPDY, as kubectl does.
func (c *Cluster) forwardDialer(pod string) (httpstream.Dialer, error) {
	target := c.Typed.CoreV1().RESTClient().Post().Namespace(c.Namespace).Resource("pods").Name(pod).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.Config)
	if err != nil {
		return nil, err
	}
	websocket, err := portforward.NewSPDYOverWebsocketDialerForStreaming(target, c.Config)
	if err != nil {
		return nil, err
	}
	older := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target)
	return portforward.NewFallbackDialerForStreaming(websocket, older, func(err error) bool {
		return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
	}), nil
}

func forward(dialer httpstream.Dialer, port int32) (net.Conn, error) {
	streams, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	open := func(kind string) (httpstream.Stream, error) {
		header := http.Header{}
		header.Set(corev1.StreamType, kind)
		header.Set(corev1.PortHeader, strconv.Itoa(int(port)))
		header.Set(corev1.PortForwardRequestIDHeader, "0")
		return streams.CreateStream(header)
	}
	faults, err := open(corev1.StreamTypeError)
	if err != nil {
		return nil, errors.Join(err, streams.Close())
	}
	_ = faults.Close() // This ends only our half, which is unused.
	data, err := open(corev1.StreamTypeData)
	if err != nil {
		return nil, errors.Join(err, streams.Close())
	}

	// The pipe gives the stream deadlines, and reads that end on Close.
	near, far := net.Pipe()
	conn := &forwardConn{Conn: near}
	fault := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(io.LimitReader(faults, maxForwardErrorBytes))
		fault <- string(text)
	}()
	go func() {
		_, _ = io.Copy(data, far)
		_ = data.Reset()
		_ = streams.Close()
	}()
	go func() {
		if received, _ := io.Copy(far, data); received == 0 && neverConnected.MatchString(<-fault) {
			conn.refusal.Store(new(fmt.Errorf("%w: nothing listens on port %d of its pod", ErrUnreached, port)))
		}
		_ = far.Close()
	}()
	return conn, nil
}

// forwardConn reports a closed port, which the kubelet tells of only after the connection seems open.
type forwardConn struct {
	net.Conn
	refusal atomic.Pointer[error]
}

func (c *forwardConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	return n, c.explain(err)
}

func (c *forwardConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	return n, c.explain(err)
}

func (c *forwardConn) explain(err error) error {
	if refusal := c.refusal.Load(); refusal != nil && err != nil {
		return *refusal
	}
	return err
}

package main

import (
	"fmt"
	"net"

	"github.com/outrigger-mcp/outrigger/internal/proxy/session"
)

// listenAsReplica opens the listeners that only a proxy in a pod has.
func (f *flags) listenAsReplica() (err error) {
	if f.peerListen != "" {
		if f.PeerListener, err = net.Listen("tcp", f.peerListen); err != nil {
			return fmt.Errorf("--peer-listen: %w", err)
		}
	}
	if len(f.peers) > 0 {
		f.Sessions.Discover = session.DNS(f.peers)
	}
	if f.drainSocket != "" {
		if f.DrainListener, err = net.Listen("unix", f.drainSocket); err != nil {
			return fmt.Errorf("--drain-socket: %w", err)
		}
	}
	return nil
}

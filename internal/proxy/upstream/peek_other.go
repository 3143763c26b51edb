//go:build !unix

package upstream

import "net"

// canPeek is false where an idle connection cannot be tested, which leaves all to http.Transport.
const canPeek = false

func quietCheck(net.Conn) func() bool { return func() bool { return false } }

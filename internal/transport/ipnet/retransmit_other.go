//go:build !linux

package ipnet

import (
	"net"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// CapRetransmission does nothing: only Linux can bound TCP's back-off.
func CapRetransmission(*net.TCPConn, transport.Timings) {}

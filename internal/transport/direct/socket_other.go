// Before Linux 4.3, 386 and s390x reach sockets only through socketcall. A Lease relies
// on how the runtime preempts, so it is for the Go releases that .ci/run tests.

//go:build !linux || race || 386 || s390x || go1.28

package direct

import (
	"net"
)

// TCP returns c. The race detector learns from package net that a write comes before its read.
func (*Lease) TCP(c *net.TCPConn, _ *Poller) Stream { return plain{c} }

type plain struct{ *net.TCPConn }

// UDP returns c.
func (*Lease) UDP(c *net.UDPConn, _ *Poller) Datagrams { return c }

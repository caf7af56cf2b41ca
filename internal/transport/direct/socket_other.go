// Before Linux 4.3, 386 and s390x reach sockets only through socketcall.

//go:build !linux || race || 386 || s390x

package direct

import (
	"io"
	"net"
)

// TCP returns c. The race detector learns from package net that a write comes before its read.
func (*Lease) TCP(c *net.TCPConn) io.ReadWriter { return c }

// UDP returns c.
func (*Lease) UDP(c *net.UDPConn) Datagrams { return c }

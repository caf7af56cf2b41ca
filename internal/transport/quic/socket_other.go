//go:build !linux

package quic

import (
	"errors"
	"net"
)

const bufferRemedy = "sysctl -w kern.ipc.maxsockbuf=8441037"

// growBuffers reports whether both of the socket's buffers reached size.
func growBuffers(udp *net.UDPConn, size int) bool {
	return errors.Join(udp.SetReadBuffer(size), udp.SetWriteBuffer(size)) == nil
}

func receiveBatches(*net.UDPConn) bool    { return false }
func segmentSize(_ []byte, batch int) int { return batch }

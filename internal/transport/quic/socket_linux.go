package quic

import (
	"encoding/binary"
	"net"

	"golang.org/x/sys/unix"
)

const bufferRemedy = "sysctl -w net.core.rmem_max=7500000 net.core.wmem_max=7500000"

// growBuffers reports whether both of the socket's buffers reached size.
func growBuffers(udp *net.UDPConn, size int) bool {
	return withDescriptor(udp, func(fd int) bool {
		receive := growBuffer(fd, unix.SO_RCVBUF, unix.SO_RCVBUFFORCE, size)
		return growBuffer(fd, unix.SO_SNDBUF, unix.SO_SNDBUFFORCE, size) && receive
	})
}

func growBuffer(fd, option, privileged, size int) bool {
	if unix.SetsockoptInt(fd, unix.SOL_SOCKET, privileged, size) != nil {
		_ = unix.SetsockoptInt(fd, unix.SOL_SOCKET, option, size) // it is capped without an error
	}
	got, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, option)
	return err == nil && got >= size
}

// receiveBatches turns on generic receive offload, and reports whether that worked.
func receiveBatches(udp *net.UDPConn) bool {
	return withDescriptor(udp, func(fd int) bool { return unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_GRO, 1) == nil })
}

// segmentSize returns the size of the datagrams in a batch, received or to be sent, whose last may be shorter.
func segmentSize(control []byte, batch int) int {
	for len(control) >= unix.SizeofCmsghdr {
		header, body, rest, err := unix.ParseOneSocketControlMessage(control)
		if err != nil {
			break
		}
		switch {
		case header.Level != unix.IPPROTO_UDP:
		case header.Type == unix.UDP_GRO && len(body) == 4:
			return int(binary.NativeEndian.Uint32(body))
		case header.Type == unix.UDP_SEGMENT && len(body) == 2:
			return int(binary.NativeEndian.Uint16(body))
		}
		control = rest
	}
	return batch
}

func withDescriptor(udp *net.UDPConn, f func(fd int) bool) (ok bool) {
	raw, err := udp.SyscallConn()
	return err == nil && raw.Control(func(fd uintptr) { ok = f(int(fd)) }) == nil && ok
}

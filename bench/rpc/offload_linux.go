package main

import (
	"encoding/binary"
	"net"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// An offloadSocket has the kernel join datagrams (UDP GRO), and splits them for quic-go.
type offloadSocket struct {
	*net.UDPConn
	buffer  [64 << 10]byte
	control [128]byte

	unread  []byte
	segment int
	from    *net.UDPAddr
}

func withOffload(udp *net.UDPConn) net.PacketConn {
	rig.Check(rig.Must(udp.SyscallConn()).Control(func(fd uintptr) {
		rig.Check(unix.SetsockoptInt(int(fd), unix.IPPROTO_UDP, unix.UDP_GRO, 1))
	}))
	return &offloadSocket{UDPConn: udp}
}

// ReadBatch takes the place of quic-go's own reading. It leaves out the control
// messages, of which a floor on loopback needs none.
func (s *offloadSocket) ReadBatch(messages []ipv4.Message, _ int) (n int, err error) {
	for len(s.unread) == 0 && err == nil {
		err = s.receive()
	}
	for ; n < len(messages) && len(s.unread) > 0; n++ {
		size := min(s.segment, len(s.unread))
		messages[n].N, messages[n].NN, messages[n].Addr = copy(messages[n].Buffers[0], s.unread[:size]), 0, s.from
		s.unread = s.unread[size:]
	}
	return n, err
}

func (s *offloadSocket) receive() error {
	n, controlSize, _, from, err := s.ReadMsgUDPAddrPort(s.buffer[:], s.control[:])
	if err != nil {
		return err
	}
	if s.from == nil || s.from.AddrPort() != from {
		s.from = net.UDPAddrFromAddrPort(from)
	}
	s.unread, s.segment = s.buffer[:n], n
	for rest := s.control[:controlSize]; len(rest) > 0; {
		header, body, next, err := unix.ParseOneSocketControlMessage(rest)
		if err != nil {
			return err
		}
		if rest = next; header.Level == unix.IPPROTO_UDP && header.Type == unix.UDP_GRO {
			s.segment = int(binary.NativeEndian.Uint32(body))
		}
	}
	return nil
}

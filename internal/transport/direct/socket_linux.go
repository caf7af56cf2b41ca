//go:build !race && !386 && !s390x && !go1.28

package direct

import (
	"encoding/binary"
	"errors"
	"io"
	"net"
	"net/netip"
	"os"
	"strconv"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A half is one direction of a socket. It holds a system call's arguments, so that none allocates.
type half struct {
	lease   *Lease
	conn    net.Conn
	sends   bool
	once    bool // the present call must not wait
	poll    func(func(fd uintptr) bool) error
	attempt func(fd uintptr) bool
	poller  *Poller // of a reader

	mu      sync.Mutex
	header  unix.Msghdr
	data    unix.Iovec
	address unix.RawSockaddrInet6 // or one for IPv4, which is shorter
	wait    wait
	moved   int
	errno   syscall.Errno
}

type socket struct{ in, out half }

func (s *socket) open(l *Lease, p *Poller, c net.Conn, raw syscall.RawConn) {
	s.in = half{lease: l, conn: c, poll: raw.Read, attempt: s.in.receive, poller: p}
	s.out = half{lease: l, conn: c, poll: raw.Write, attempt: s.out.try, sends: true}
}

// try reports false if the socket is not ready.
func (h *half) try(fd uintptr) bool {
	var trap, flags, moved uintptr = unix.SYS_RECVMSG, 0, 0
	if h.sends {
		trap, flags = unix.SYS_SENDMSG, unix.MSG_NOSIGNAL
	}
	for h.errno = unix.EINTR; h.errno == unix.EINTR; {
		if h.lease.covers() {
			moved, _, h.errno = unix.RawSyscall(trap, fd, uintptr(unsafe.Pointer(&h.header)), flags)
		} else {
			moved, _, h.errno = unix.Syscall(trap, fd, uintptr(unsafe.Pointer(&h.header)), flags)
		}
	}
	h.moved = int(moved)
	return h.errno != unix.EAGAIN || h.once
}

// move makes one system call once the socket is ready. It is called with mu held.
func (h *half) move(b, control []byte, addressSize uint32) (int, error) {
	h.data.Base = unsafe.SliceData(b)
	h.data.SetLen(len(b))
	h.header = unix.Msghdr{Iov: &h.data, Iovlen: 1, Control: unsafe.SliceData(control), Namelen: addressSize}
	h.header.SetControllen(len(control))
	if addressSize > 0 {
		h.header.Name = (*byte)(unsafe.Pointer(&h.address))
	}
	err := h.poll(h.attempt)
	h.data.Base, h.header.Control = nil, nil
	if err != nil || h.errno != 0 {
		return 0, h.explain(err)
	}
	return h.moved, nil
}

// explain words a failure as package net does.
func (h *half) explain(err error) error {
	op, call := "read", "recvmsg"
	if h.sends {
		op, call = "write", "sendmsg"
	}
	if _, streams := h.conn.(*net.TCPConn); streams {
		call = op
	}
	if polling, ok := errors.AsType[*net.OpError](err); ok {
		err = polling.Err
	} else if err == nil {
		err = os.NewSyscallError(call, h.errno)
	}
	local := h.conn.LocalAddr()
	return &net.OpError{Op: op, Net: local.Network(), Source: local, Addr: h.conn.RemoteAddr(), Err: err}
}

type stream struct{ socket }

// TCP returns a reader and writer of c.
func (l *Lease) TCP(c *net.TCPConn, p *Poller) Stream {
	raw, _ := c.SyscallConn() // it fails only for a nil connection
	s := new(stream)
	s.open(l, p, c, raw)
	return s
}

func (s *stream) Read(b []byte) (int, error) {
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	n, err := s.in.move(b, nil, 0)
	if n == 0 && err == nil && len(b) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (s *stream) Write(b []byte) (written int, err error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	for n := 0; written < len(b) && err == nil; written += n {
		n, err = s.out.move(b[written:], nil, 0)
	}
	return written, err
}

func (s *stream) TryWrite(b []byte) int {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	s.out.once = true
	n, _ := s.out.move(b, nil, 0)
	s.out.once = false
	return n
}

type datagrams struct {
	socket
	udp  *net.UDPConn
	ipv4 bool // the socket's family; one for IPv6 may carry both
	// zoned is set by the first link-local sender. From then on package net reads, because
	// it keeps the interfaces' names: a zone's number would make it list them at every write.
	zoned bool
}

// UDP returns a reader and writer of c.
func (l *Lease) UDP(c *net.UDPConn, p *Poller) Datagrams {
	raw, _ := c.SyscallConn() // it fails only for a nil connection
	d := &datagrams{udp: c, ipv4: len(c.LocalAddr().(*net.UDPAddr).IP) == net.IPv4len}
	d.open(l, p, c, raw)
	return d
}

func (h *half) address4() *unix.RawSockaddrInet4 {
	return (*unix.RawSockaddrInet4)(unsafe.Pointer(&h.address))
}

// port is in network order, and at the same place in both families.
func (h *half) port() []byte { return (*[2]byte)(unsafe.Pointer(&h.address.Port))[:] }

func (d *datagrams) ReadMsgUDPAddrPort(b, control []byte) (n, controlSize, flags int, from netip.AddrPort, err error) {
	h := &d.in
	h.mu.Lock()
	defer h.mu.Unlock()
	if d.zoned {
		return d.udp.ReadMsgUDPAddrPort(b, control)
	}
	if n, err = h.move(b, control, unix.SizeofSockaddrInet6); err != nil {
		return 0, 0, 0, from, err
	}
	ip := netip.AddrFrom16(h.address.Addr)
	if d.ipv4 {
		ip = netip.AddrFrom4(h.address4().Addr)
	} else if zone := h.address.Scope_id; zone != 0 {
		ip, d.zoned = ip.WithZone(zoneName(int(zone))), true
	}
	return n, int(h.header.Controllen), int(h.header.Flags), netip.AddrPortFrom(ip, binary.BigEndian.Uint16(h.port())), nil
}

func zoneName(index int) string {
	if link, err := net.InterfaceByIndex(index); err == nil {
		return link.Name
	}
	return strconv.Itoa(index)
}

func (d *datagrams) WriteMsgUDP(b, control []byte, to *net.UDPAddr) (n, controlSize int, err error) {
	if to != nil && (to.Zone != "" || d.ipv4 && to.IP.To4() == nil) {
		return d.udp.WriteMsgUDP(b, control, to) // it knows the interfaces' names, and how to refuse
	}
	h := &d.out
	h.mu.Lock()
	defer h.mu.Unlock()
	var size uint32
	if to != nil {
		if ip := to.AddrPort().Addr(); d.ipv4 {
			*h.address4(), size = unix.RawSockaddrInet4{Family: unix.AF_INET, Addr: ip.As4()}, unix.SizeofSockaddrInet4
		} else {
			h.address, size = unix.RawSockaddrInet6{Family: unix.AF_INET6, Addr: ip.As16()}, unix.SizeofSockaddrInet6
		}
		binary.BigEndian.PutUint16(h.port(), uint16(to.Port))
	}
	if n, err = h.move(b, control, size); err != nil {
		return 0, 0, err
	}
	return n, len(control), nil
}

package sim

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"
)

const minSocketWindow = 64 << 10

// A socket is an end as a net.Conn. It is guarded by the world.
//
// The end is the kernel's part: it outlives Close until what was written has arrived.
type socket struct {
	world         *World
	end           *end
	in, out       *pipe
	local, remote netip.AddrPort

	reading, writing direction

	unaccepted, closed bool
	// sentLast means that the stream out has been ended, and aborted that a reset ends it.
	sentLast, aborted bool
	receivedLast      bool
}

// pairSockets gives the ends of a new connection their sockets.
func pairSockets(near, far *end, dialer, server netip.AddrPort) {
	attach := func(e *end, local, remote netip.AddrPort) {
		s := &socket{world: e.proc.world, end: e, in: &e.in[0], out: &e.other.in[0], local: local, remote: remote}
		s.reading.ready, s.writing.ready = &s.in.readable, &s.out.writable
		if e.socket = s; s.world.explorer == nil {
			s.in.window = spread(e.link.random, minSocketWindow, maxWindow)
		} else {
			s.in.window = math.MaxInt // or it would tie one node's steps to another's
		}
	}
	attach(near, dialer, server)
	attach(far, server, dialer)
	far.socket.unaccepted = true
}

func (s *socket) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(s.local) }
func (s *socket) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(s.remote) }

func (s *socket) Read(b []byte) (int, error) {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	defer s.reading.enter(s.world)()
	for {
		switch {
		case s.closed:
			return 0, s.opError("read", net.ErrClosed)
		case len(b) == 0:
			return 0, nil
		case s.reading.expired:
			return 0, s.opError("read", os.ErrDeadlineExceeded)
		case s.in.arrived > 0:
			return s.in.take(b), nil
		case s.receivedLast:
			return 0, io.EOF
		case s.end.err != nil:
			return 0, s.opError("read", errno(s.end.err))
		}
		s.world.await(s.reading.ready, "bytes from a socket")
	}
}

func (s *socket) Write(b []byte) (written int, err error) {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	defer s.writing.enter(s.world)()
	for {
		switch {
		case s.closed:
			return written, s.opError("write", net.ErrClosed)
		case s.writing.expired:
			return written, s.opError("write", os.ErrDeadlineExceeded)
		case s.sentLast, s.receivedLast && s.end.err != nil:
			return written, s.opError("write", syscall.EPIPE)
		case s.end.err != nil:
			return written, s.opError("write", errno(s.end.err))
		}
		if written += s.send(b[written:]); written == len(b) {
			return written, nil
		}
		s.world.await(s.writing.ready, "room in a socket")
	}
}

// send sends as much of b as the window has room for.
func (s *socket) send(b []byte) (sent int) {
	for sent < len(b) {
		size := len(b)
		if s.world.explorer == nil {
			size = s.out.nextPiece(len(b) - sent)
		}
		if size == 0 {
			break
		}
		piece := b[sent : sent+size]
		if s.out.followed() {
			s.out.note(message{size: size, content: hashOf(piece), text: s.label(glimpse(piece))})
		}
		s.out.beginWrite(piece)
		s.out.send(piece)
		sent += size
	}
	return sent
}

// CloseWrite lets the peer read what has been written, and then io.EOF.
func (s *socket) CloseWrite() error {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	switch {
	case s.closed:
		return s.opError("close", net.ErrClosed)
	case s.end.err != nil:
		return s.opError("close", syscall.ENOTCONN)
	}
	s.sendLast(false)
	return nil
}

func (s *socket) Close() error {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	if s.closed {
		return s.opError("close", net.ErrClosed)
	}
	s.close()
	return nil
}

// close resets the connection if the peer's bytes were left unread, as a kernel does.
func (s *socket) close() {
	s.closed = true
	s.reading.shut(s.world)
	s.writing.shut(s.world)
	if s.end.err != nil {
		s.in.discard()
		return
	}
	if peer := s.end.other; peer.err != nil || peer.socket.receivedLast {
		s.release()
	} else {
		s.sendLast(s.unaccepted || s.in.arrived > 0)
	}
}

// sendLast ends the stream out, behind the bytes that are on their way.
func (s *socket) sendLast(abort bool) {
	if s.sentLast {
		return
	}
	s.sentLast, s.aborted = true, abort
	s.writing.ready.Raise()
	// As in TCP, the end takes up one place in the stream.
	if s.out.followed() {
		text := "end of stream"
		if abort {
			text = "reset"
		}
		s.out.note(message{size: 1, content: hashOf(text), text: s.label(text)})
	}
	s.out.launch(flight{size: 1, last: true})
}

// endOfStream is called when the peer's last flight has arrived.
func (s *socket) endOfStream() {
	peer := s.end.other.socket
	if s.receivedLast = !peer.aborted; peer.aborted {
		s.end.fail(errReset)
	}
	if peer.closed {
		peer.release()
	}
}

// release ends a closed socket that has nothing left to deliver. Bytes that it never read are answered with a reset.
func (s *socket) release() {
	unread, peer := s.in.bytes.Len() > 0, s.end.other
	s.end.fail(net.ErrClosed)
	if unread && peer.connected() {
		peer.expectReset(0)
	}
}

func (s *socket) SetDeadline(t time.Time) error      { return s.setDeadline(t, &s.reading, &s.writing) }
func (s *socket) SetReadDeadline(t time.Time) error  { return s.setDeadline(t, &s.reading) }
func (s *socket) SetWriteDeadline(t time.Time) error { return s.setDeadline(t, &s.writing) }

func (s *socket) setDeadline(t time.Time, directions ...*direction) error {
	s.world.mu.Lock()
	defer s.world.mu.Unlock()
	if s.closed {
		return s.opError("set", net.ErrClosed)
	}
	for _, d := range directions {
		d.setDeadline(s.end.proc, t)
	}
	return nil
}

// errno is what a socket reports when its end has failed with err.
func errno(err error) error {
	if errors.Is(err, errIdle) {
		return syscall.ETIMEDOUT
	}
	return syscall.ECONNRESET
}

func (s *socket) opError(op string, err error) error {
	if _, ok := errors.AsType[syscall.Errno](err); ok {
		err = os.NewSyscallError(op, err)
	}
	return &net.OpError{Op: op, Net: "tcp", Source: s.LocalAddr(), Addr: s.RemoteAddr(), Err: err}
}

// label puts the ports before a line of the trace, to tell two nodes' connections apart.
func (s *socket) label(text string) string {
	return fmt.Sprintf("tcp %d>%d %s", s.local.Port(), s.remote.Port(), text)
}

// glimpse gives the size of b and its start, with a dot for each byte that is not printable.
func glimpse(b []byte) string {
	const shown = 40
	start := make([]byte, min(len(b), shown))
	for i := range start {
		if start[i] = b[i]; b[i] < ' ' || b[i] > '~' {
			start[i] = '.'
		}
	}
	return fmt.Sprintf("(%d bytes) %s", len(b), start)
}

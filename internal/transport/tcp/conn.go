package tcp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"iter"
	"net"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

const (
	maxRecord = 16 << 10
	// maxBatch is about how much goes into one system call.
	maxBatch = 12 * maxRecord
	// maxUnsent keeps bulk data waiting in the engine, where small calls can pass it, and not in the kernel.
	// That costs a tenth of a fast link's rate, so it is only for peers that are far away.
	maxUnsent = 64 << 10
)

// A conn is its own one lane.
type conn struct {
	protocol protocol
	socket   socket
	tls      *tls.Conn
	poller   direct.Poller
	leftover bool // the socket holds records from TryWrite
}

func (p protocol) newConn(raw *net.TCPConn, side func(net.Conn, *tls.Config) *tls.Conn, config *tls.Config) *conn {
	c := &conn{protocol: p, socket: socket{TCPConn: raw}}
	c.socket.wire = p.lease.TCP(raw, &c.poller)
	c.socket.raw, _ = raw.SyscallConn() // it fails only for a nil connection
	if !transport.IsNear(c) {
		_ = c.socket.raw.Control(tuneForDistance)
	}
	ipnet.CapRetransmission(raw, p.Timings)
	c.tls = side(&c.socket, config)
	return c
}

func (c *conn) handshake(ctx context.Context) error {
	err := c.tls.HandshakeContext(ctx)
	if err == nil {
		if c.tls.ConnectionState().NegotiatedProtocol != transport.Protocol {
			return ipnet.HandshakeError(ipnet.ErrOtherProtocol)
		}
		return nil
	}
	if _, fromNetwork := errors.AsType[*net.OpError](err); fromNetwork || isEOF(err) || ctx.Err() != nil {
		return c.explain(err)
	}
	return ipnet.HandshakeError(err)
}

func isEOF(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// explain knows that a dialer hears of its rejection only when it first reads.
func (c *conn) explain(err error) error {
	if err == nil {
		return nil
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "remote error" {
		return c.protocol.AlertError(op.Err)
	}
	if isEOF(err) {
		return transport.ErrClosedByPeer
	}
	return err
}

func (c *conn) Read(b []byte) (int, error) {
	n, err := c.tls.Read(b)
	return n, c.explain(err)
}

func (c *conn) Write(b []byte) (int, error) {
	if c.poller.Wrote(false); len(b) <= maxRecord && !c.leftover {
		return c.tls.Write(b)
	}
	c.socket.hold()
	n, err := c.tls.Write(b)
	return n, c.flush(err)
}

func (c *conn) WriteAll(pieces iter.Seq[[]byte]) (err error) {
	c.poller.Wrote(false)
	c.socket.hold()
	for piece := range pieces {
		if _, err = c.tls.Write(piece); err != nil {
			break
		}
	}
	return c.flush(err)
}

// flush ends a write that has had this error so far.
func (c *conn) flush(err error) error {
	c.leftover = false
	return cmp.Or(err, c.socket.flush())
}

func (c *conn) TryWrite(b []byte) (taken int, done bool) {
	c.poller.Wrote(true)
	if len(b) > maxBatch/2 {
		return 0, false // the socket would not hold all of it
	}
	c.socket.hold()
	taken, err := c.tls.Write(b)
	c.leftover = err != nil || !c.socket.tryFlush() // Write will meet the error again
	return taken, !c.leftover
}

func (c *conn) Lanes() []io.ReadWriter { return []io.ReadWriter{c} }
func (c *conn) KeepsAlive() bool       { return false }
func (c *conn) RemoteAddr() string     { return c.socket.RemoteAddr().String() }

func (c *conn) Protocol() string { return c.protocol.Name() }

func (c *conn) RoundTrip() (d time.Duration) {
	_ = c.socket.raw.Control(func(fd uintptr) { d = roundTrip(fd) }) // a closed socket has none
	return d
}

func (c *conn) Losses() (n int) {
	_ = c.socket.raw.Control(func(fd uintptr) { n = losses(fd) }) // a closed socket has none
	return n
}

func (c *conn) Affordable() error { return affordable(c.socket.raw) }

func (c *conn) LocalAddr() string        { return c.socket.LocalAddr().String() }
func (c *conn) TLS() tls.ConnectionState { return c.tls.ConnectionState() }

func (c *conn) PeerCertificates() []*x509.Certificate {
	return c.tls.ConnectionState().PeerCertificates
}

// Close skips TLS's closing alert, which would wait for a peer that does not read.
func (c *conn) Close(string) { _ = c.socket.Close() }

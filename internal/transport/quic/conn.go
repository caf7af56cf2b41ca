package quic

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

const (
	lanes = 2
	// maxReason keeps the packet that closes a connection under the smallest MTU.
	maxReason = 512
)

var (
	errRestarted  = errors.New("the peer has restarted")
	errReplaced   = errors.New("another process answers at the peer's address")
	errPortClosed = errors.New("nothing listens at the peer's port any more")
	errVanished   = errors.New("nothing was heard for as long as the peer allows (it has stopped, or the network no longer carries UDP to it)")
	errTurnedAway = errors.New("the peer takes no connections now: it is closing or overloaded")
)

type conn struct {
	protocol *protocol
	quic     *quicgo.Conn
	lanes    []io.ReadWriter
	// gaveUp is why this side gave up on the peer, if it did.
	gaveUp   atomic.Pointer[error]
	closing  sync.Once
	release  func()
	poller   *direct.Poller
	mtuCheck mtuCheck
	alive    keepAlive
}

// A lane is two one-way streams, so that either side can write first.
type lane struct {
	conn     *conn
	outgoing *quicgo.SendStream
	incoming func() (*quicgo.ReceiveStream, error)
}

// open starts a connection whose datagrams s sends to the given address. It closes the connection if it fails.
func (c *conn) open(s *socket, to *net.UDPAddr) error {
	c.poller = s.poller
	incoming := func() (*quicgo.ReceiveStream, error) { return nil, nil }
	for urgency := range int8(lanes) {
		outgoing, err := c.quic.OpenUniStream()
		if err != nil {
			c.Close(err.Error())
			return c.explain(err)
		}
		outgoing.SetPriority(1+urgency, false) // an MTU probe has priority 0, and goes first
		// Streams are accepted in the order that they were opened.
		earlier := incoming
		incoming = sync.OnceValues(func() (*quicgo.ReceiveStream, error) {
			if _, err := earlier(); err != nil {
				return nil, err
			}
			return c.quic.AcceptUniStream(context.Background())
		})
		c.lanes = append(c.lanes, &lane{c, outgoing, incoming})
	}
	c.alive.start(c, s, to)
	go func() {
		defer c.alive.stop()
		c.answerProbes(incoming)
	}()
	return nil
}

func (l *lane) Read(b []byte) (n int, err error) {
	incoming, err := l.incoming()
	if err == nil {
		n, err = incoming.Read(b)
	}
	return n, l.conn.explain(err)
}

func (l *lane) Write(b []byte) (int, error) {
	l.conn.noteWrite()
	l.conn.poller.Wrote(false)
	n, err := l.outgoing.Write(b)
	return n, l.conn.explain(err)
}

func (l *lane) TryWrite(b []byte) (taken int, done bool) {
	l.conn.poller.Wrote(true)
	if l.conn.noteWrite(); l.outgoing.TryWriteAll(b) != nil {
		return 0, false
	}
	return len(b), true
}

func (c *conn) Lanes() []io.ReadWriter { return c.lanes }
func (c *conn) KeepsAlive() bool       { return true }
func (c *conn) RemoteAddr() string     { return c.quic.RemoteAddr().String() }

func (c *conn) Protocol() string         { return c.protocol.Name() }
func (c *conn) RoundTrip() time.Duration { return c.quic.ConnectionStats().SmoothedRTT }

func (c *conn) LeastRoundTrip() time.Duration { return c.quic.ConnectionStats().MinRTT }

func (c *conn) LocalAddr() string        { return c.quic.LocalAddr().String() }
func (c *conn) TLS() tls.ConnectionState { return c.quic.ConnectionState().TLS }

func (c *conn) PeerCertificates() []*x509.Certificate {
	return c.quic.ConnectionState().TLS.PeerCertificates
}

func (c *conn) Close(reason string) {
	c.closing.Do(func() {
		_ = c.quic.CloseWithError(0, strings.ToValidUTF8(reason[:min(len(reason), maxReason)], ""))
		c.release()
	})
}

// giveUp closes the connection, and has its reads and writes fail with cause.
func (c *conn) giveUp(cause error) {
	c.gaveUp.Store(&cause)
	c.Close(cause.Error())
}

func (c *conn) explain(err error) error {
	if err == nil {
		return nil
	}
	if cause := c.gaveUp.Load(); cause != nil {
		return *cause
	}
	return c.protocol.explain(err)
}

// explain says why a connection ended in an operator's words.
func (p *protocol) explain(err error) error {
	if closed, ok := errors.AsType[*quicgo.ApplicationError](err); ok {
		if !closed.Remote {
			return net.ErrClosed
		}
		return fmt.Errorf("%w: %s", transport.ErrClosedByPeer, closed.ErrorMessage)
	}
	if _, ok := errors.AsType[*quicgo.IdleTimeoutError](err); ok {
		return errVanished
	}
	if _, ok := errors.AsType[*quicgo.StatelessResetError](err); ok {
		return errRestarted
	}
	failed, ok := errors.AsType[*quicgo.TransportError](err)
	switch {
	case !ok:
		return err
	case failed.ErrorCode == quicgo.ConnectionRefused:
		return errTurnedAway
	case failed.ErrorCode == quicgo.ApplicationErrorErrorCode:
		return transport.ErrClosedByPeer // during the handshake, when reasons are withheld
	case !failed.ErrorCode.IsCryptoError():
		return err
	case failed.Remote:
		return p.AlertError(tls.AlertError(uint8(failed.ErrorCode)))
	}
	for _, cause := range failed.Unwrap() {
		if cause != nil && !errors.Is(cause, net.ErrClosed) {
			err = cause
		}
	}
	return ipnet.HandshakeError(err)
}

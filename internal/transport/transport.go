// Package transport defines the authenticated byte streams that the engine runs on.
package transport

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"iter"
	"time"
)

// Protocol names the wire protocol and its version in TLS's ALPN.
const Protocol = "rpcgen/1"

// ErrHandshake is wrapped by the errors of connections that TLS refused, on either side.
var ErrHandshake = errors.New("authentication failed")

// ErrClosedByPeer is wrapped by the errors of connections that the other side closed on purpose.
var ErrClosedByPeer = errors.New("closed by the peer")

// A Transport makes one node's connections.
type Transport interface {
	// Listen may be called for several addresses.
	Listen(addr string) (Listener, error)
	// Dial gives up by itself on a peer that does not answer.
	Dial(ctx context.Context, addr string) (Conn, error)
	// Close frees what is left after all listeners and connections are closed.
	Close()
}

type expectedKey struct{}

// Expect returns a context for a dial whose address names the identity of the peer.
func Expect(ctx context.Context, identity string) context.Context {
	return context.WithValue(ctx, expectedKey{}, identity)
}

// Expected returns the identity that was given to [Expect], or "".
func Expected(ctx context.Context) string {
	identity, _ := ctx.Value(expectedKey{}).(string)
	return identity
}

// A Listener hands over connections whose peer has been authenticated.
type Listener interface {
	// Accept fails only once the listener is closed.
	Accept() (Conn, error)
	Addr() string
	// Close leaves the accepted connections open.
	Close()
}

// A Conn is a connection with both sides authenticated.
type Conn interface {
	// Lanes returns one or two reliable, ordered, two-way byte streams. A lost
	// packet on one does not delay the other. Each has one reader and one
	// writer, and a writer waits while too much is unread.
	Lanes() []io.ReadWriter
	// KeepsAlive reports whether reads fail by themselves, within
	// [Timings.Notice], when the peer vanishes. If not, the engine sends pings.
	KeepsAlive() bool
	RemoteAddr() string
	// PeerCertificates returns the chain that the peer presented, leaf first.
	PeerCertificates() []*x509.Certificate
	// Close fails all reads and writes on both sides, and may drop unsent
	// bytes. The peer's error gives the reason where the transport can carry it.
	Close(reason string)
}

// A Path is a Conn over a real network.
type Path interface {
	Protocol() string
	// RoundTrip is the transport's running estimate, or zero if it has none.
	RoundTrip() time.Duration
}

// A Socket is a Conn that has made a real handshake.
type Socket interface {
	LocalAddr() string
	TLS() tls.ConnectionState
}

// RoundTrip is that of c if it is a Path, and else zero.
func RoundTrip(c Conn) time.Duration {
	if path, ok := c.(Path); ok {
		return path.RoundTrip()
	}
	return 0
}

// farAway is a round trip longer than those within a data centre.
const farAway = 2 * time.Millisecond

// IsNear reports whether c's peer is less than farAway. If c knows its shortest round trip, time in queues does not count.
func IsNear(c Conn) bool {
	if path, ok := c.(interface{ LeastRoundTrip() time.Duration }); ok {
		return path.LeastRoundTrip() < farAway
	}
	return RoundTrip(c) < farAway
}

// Losses counts the packets that c has had to send again. It is zero if c does not know.
func Losses(c Conn) int {
	if counting, ok := c.(interface{ Losses() int }); ok {
		return counting.Losses()
	}
	return 0
}

// ErrFewFiles is why a connection that a node can do without is not made or kept.
var ErrFewFiles = errors.New("a quarter of the process's file descriptors are in use")

// Affordable returns ErrFewFiles if c should be kept only when it is needed.
func Affordable(c Conn) error {
	if socket, ok := c.(interface{ Affordable() error }); ok {
		return socket.Affordable()
	}
	return nil
}

// An EagerLane is a lane that can be written by those who must not wait.
type EagerLane interface {
	// TryWrite takes as much of b as it can at once. Unless it reports that the
	// lane is done with all of it, the next write must be Write(b[taken:]).
	TryWrite(b []byte) (taken int, done bool)
}

// A GatheringLane is a lane that can write several pieces at the cost of one.
type GatheringLane interface {
	WriteAll(pieces iter.Seq[[]byte]) error
}

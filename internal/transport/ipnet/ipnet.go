// Package ipnet makes one transport out of protocols that run on IP. It holds
// what they share: names and addresses, the choice among protocols, one port and
// one queue for all of them, and the wording of TLS's failures.
package ipnet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// MaxPendingHandshakes bounds, for each protocol of a listener, the connections
// whose peer has yet to prove anything.
const MaxPendingHandshakes = 2048

// Security is a node's credentials, as TLS needs them.
type Security interface {
	// Client returns a new configuration, for one handshake with host. The identity
	// is the one that the address names, if any.
	Client(host, identity string) *tls.Config
	// Server fails if the credentials cannot judge clients.
	Server() (*tls.Config, error)
	// Rejected says what it means that a peer answered our certificate with
	// TLS's all-purpose alert, and what to do about it.
	Rejected() string
	// Secret returns bytes that only holders of these credentials know, and that
	// are the same after a restart if the credentials allow.
	Secret() [32]byte
}

// Config is what every protocol is made from.
type Config struct {
	Security Security
	Timings  transport.Timings
	// Warn logs as [log/slog.Logger.Warn] does, at a bounded rate.
	Warn func(message string, args ...any)
}

// A Protocol makes authenticated connections in one way.
type Protocol interface {
	Name() string
	// Listen calls deliver, which may wait, for each connection, until stop is called.
	Listen(addr string, deliver func(transport.Conn)) (bound string, stop func(), err error)
	// Dial gives up by itself.
	Dial(ctx context.Context, to Target) (transport.Conn, error)
	// Close frees the ports of stopped listeners.
	Close()
}

// A Target is one address of a host.
type Target struct {
	Host string
	Addr netip.AddrPort
	// Answered, unless it is nil, may be called once the peer has been heard. It
	// keeps a peer that is only busy from being dialled in a second way as well.
	Answered func()
	// Optional has the dial fail if the connection would not be [transport.Affordable].
	Optional bool
}

type endpoint struct {
	Config
	protocols []Protocol
	resolve   func(ctx context.Context, host string) ([]net.IPAddr, error)
}

// New returns a transport that listens on all the protocols, and dials the first that works.
func New(config Config, protocols ...Protocol) transport.Transport {
	return &endpoint{config, protocols, resolve}
}

func resolve(ctx context.Context, host string) ([]net.IPAddr, error) {
	ips, err := transport.Resolver(ctx).LookupIPAddr(ctx, host)
	spread(ips)
	return ips, err
}

func (e *endpoint) Close() {
	for _, p := range e.protocols {
		p.Close()
	}
}

// HandshakeError reports that this side's TLS refused the peer.
func HandshakeError(cause error) error { return fmt.Errorf("%w: %w", transport.ErrHandshake, cause) }

// AlertError reports that the peer's TLS refused this side.
func (c Config) AlertError(alert error) error {
	const badCertificate, noApplicationProtocol = tls.AlertError(42), tls.AlertError(120)
	// The alerts that crypto/tls receives have no exported type.
	switch alert.Error() {
	case badCertificate.Error():
		return HandshakeError(fmt.Errorf("the peer turned down our credentials: %s", c.Security.Rejected()))
	case noApplicationProtocol.Error():
		return HandshakeError(ErrOtherProtocol)
	}
	return HandshakeError(fmt.Errorf("the peer turned us down: %w", alert))
}

// ErrOtherProtocol reports a peer that speaks TLS, with something else inside.
var ErrOtherProtocol = errors.New("the peer does not speak " + transport.Protocol)

// Refused logs an incoming handshake that TLS failed. Those that merely broke
// off are routine: port probes, and dialers that another attempt has served.
func (c Config) Refused(from net.Addr, err error) {
	if errors.Is(err, transport.ErrHandshake) {
		c.Warn("rpcgen: a connection was not accepted", "peer", from.String(), "error", err)
	}
}

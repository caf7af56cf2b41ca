package engine

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Bridge connects to a server of another protocol. It gives up by itself on
// one that does not answer.
//
// The node's connection then leads, in memory, to a relay: a hidden node whose
// every handler forwards its call. So queues, credit, streams, failover and
// draining are the same code as for any other peer.
type Bridge func(ctx context.Context, hostPort string, limits Limits, timings transport.Timings) (Foreign, error)

// A Foreign is a Bridge's connection.
type Foreign interface {
	// Server returns a number other than zero that is the same for all
	// connections to one server, and the name that the server has proved, if any.
	Server() (incarnation uint64, identity string)
	// Forward makes the call, on a goroutine of its own.
	Forward(ctx context.Context, call *Forwarded) error
	// Usable ends when new calls should take a new connection.
	Usable() context.Context
	Close()
}

type bridges struct {
	byScheme map[string]Bridge
	once     sync.Once
	relay    *Node
}

// AddBridge makes bridge dial the addresses that start with scheme and "://".
func (c *Config) AddBridge(scheme string, bridge Bridge) {
	if c.bridges == nil {
		c.bridges = &bridges{byScheme: map[string]Bridge{}}
	}
	c.bridges.byScheme[scheme] = bridge
}

// dialAddr opens a connection with the transport or the bridge that addr asks for.
func (n *Node) dialAddr(ctx context.Context, addr string) (transport.Conn, error) {
	scheme, hostPort, bridged := strings.Cut(addr, "://")
	if !bridged {
		return n.config.Transport.Dial(n.resolvers.choose(ctx, addr), addr)
	}
	bridge, err := n.bridgeFor(strings.ToLower(scheme))
	if err != nil {
		return nil, err
	}
	foreign, err := bridge(ctx, hostPort, n.limits, n.config.Timings)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	hangUp := sync.OnceFunc(func() {
		_, _ = near.Close(), far.Close() // a pipe's cannot fail
		foreign.Close()
	})
	shared, relay := &crossing{addr: addr, foreign: foreign, hangUp: hangUp}, n.relay()
	n.host.Go(sched.Plumbing, func() { relay.serveBridged(&bridgeEnd{shared, far}) })
	return &bridgeEnd{shared, near}, nil
}

func (n *Node) bridgeFor(scheme string) (Bridge, error) {
	if n.host.Simulated() {
		return nil, fmt.Errorf("a %s:// address is outside the simulation; register a stand-in for its service on a simulated node", scheme)
	}
	if b := n.config.bridges; b != nil && b.byScheme[scheme] != nil {
		return b.byScheme[scheme], nil
	}
	if scheme == "grpc" || scheme == "grpc+plaintext" {
		return nil, errors.New("this node has no gRPC bridge; pass grpcbridge.Outbound() to rpc.NewNode")
	}
	return nil, fmt.Errorf("the scheme %q is unknown; a node's address is host:port, and a gRPC server's is grpc://host:port", scheme)
}

// relay returns the node at the far end of all of n's bridged connections.
func (n *Node) relay() *Node {
	b := n.config.bridges
	b.once.Do(func() {
		limits := Limits{Message: n.limits.Message, Metadata: n.limits.Metadata, Memory: n.limits.Memory}
		b.relay = NewNode(Config{Host: n.host, Log: n.config.Log, Limits: limits, Transport: noTransport{}})
		n.Accompany(func(context.Context) {
			// Not before n's own ends are closed, which gives their calls the right error.
			n.ended.Block("the node to close")
			b.relay.Close()
		})
	})
	return b.relay
}

// noTransport is a relay's, which neither listens nor dials.
type noTransport struct{ transport.Transport }

func (noTransport) Close() {}

// A crossing is a connection between a node and its relay.
type crossing struct {
	addr    string
	foreign Foreign
	hangUp  func()
	near    *conn        // the node's, set before it sends a call
	unary   atomic.Int32 // calls being forwarded
}

// introduce makes near name the foreign server as its other end, and not the relay.
func (x *crossing) introduce(near *conn) {
	near.link.lock()
	defer near.link.unlock()
	x.near = near
	near.theirs.incarnation, _ = x.foreign.Server()
}

// A bridgeEnd is the transport.Conn at one end of a crossing.
type bridgeEnd struct {
	*crossing
	pipe net.Conn
}

func (e *bridgeEnd) Lanes() []io.ReadWriter                { return []io.ReadWriter{e.pipe} }
func (e *bridgeEnd) KeepsAlive() bool                      { return true }
func (e *bridgeEnd) RemoteAddr() string                    { return e.addr }
func (e *bridgeEnd) PeerCertificates() []*x509.Certificate { return nil }
func (e *bridgeEnd) Close(string)                          { e.hangUp() }

// bridged returns c's transport if that leads to or from a relay, and else nil.
func (c *conn) bridged() *bridgeEnd {
	end, _ := c.transport.(*bridgeEnd)
	return end
}

package engine

import (
	"context"
	"math"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A LocalConn is a connection within the process, such as an adapter to another protocol makes.
// It has no certificates. A node neither lists its callers nor counts it against its limit on connections.
type LocalConn interface {
	transport.Conn
	Local() *Local
}

// Local is what the maker of a LocalConn vouches for, and asks of the node.
type Local struct {
	Identity string
	// Incarnation, unless zero, stands in for the one in the greeting.
	Incarnation uint64
	// Declaring, if set, is told of each method before the node's first call of it. It runs with the peer's lock held.
	Declaring func(*desc.Method)
	// Usable, if set, ends when the connection should drain.
	Usable context.Context
	// MaxUnary, unless zero, makes unary calls wait while so many are running.
	MaxUnary int
}

// isLocalCaller reports whether c was accepted from within the process.
func (c *conn) isLocalCaller() bool { return c.local != nil && c.dialer == nil }

// isCounted reports whether c counts against the limit on connections.
func (c *conn) isCounted() bool { return c.local == nil && c.dialer == nil }

// unaryRoom returns how many more calls of b Local.MaxUnary lets start.
func (c *conn) unaryRoom(b *binding) int {
	if c.local == nil || c.local.MaxUnary == 0 || b.endpoint.Method.Shape != desc.Unary {
		return math.MaxInt
	}
	return c.local.MaxUnary - c.unary
}

// LocalConn returns the connection of a peer that a handler's Caller gave, or nil if that is over a network.
func (p *Peer) LocalConn() LocalConn {
	if !p.bound {
		return nil
	}
	local, _ := p.conn.transport.(LocalConn)
	return local
}

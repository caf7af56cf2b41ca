package engine

import (
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Link is a connection as an adapter to another API sees it. It is the peer that a handler's Caller gives.
type Link Peer

// Transport returns what the connection runs on.
func (l *Link) Transport() transport.Conn { return l.conn.transport }

// OnEnd runs f, which must not wait, once the connection has ended.
func (l *Link) OnEnd(f func()) (stop func() bool) { return l.ended.Notify(f) }

// Link returns the connection that the call came over.
func (in *Inbound) Link() *Link { return (*Link)(in.conn.caller) }

// Link returns the connection that a finished call went over, or nil.
func (c *Call) Link() *Link {
	if c.conn == nil {
		return nil
	}
	return (*Link)(c.conn.caller)
}

// Link returns the stream's connection, or nil while the stream may yet move to another.
func (s *Stream) Link() *Link {
	if !s.Used() {
		return nil
	}
	return (*Link)(s.carrier.conn.caller)
}

// Link returns the peer's connection. If there is none then it starts a dial, and
// returns the error of one that has failed after the given Node.Epoch, if any.
func (p *Peer) Link(epoch uint64) (*Link, *status.Error) {
	p.lock.Lock()
	defer p.lock.Unlock()
	if p.conn != nil {
		return (*Link)(p.conn.caller), nil
	}
	if p.startDial(); p.FailedSince(epoch) {
		return nil, p.dial.Err()
	}
	return nil, nil
}

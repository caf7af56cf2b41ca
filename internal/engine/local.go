package engine

import (
	"context"
	"crypto/x509"
	"io"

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
	// Incarnation tells a courier's server from others.
	Incarnation uint64
	// Usable, if set, ends when the connection should drain.
	Usable context.Context
}

// noWire stands in for the transport of a LocalConn.
type noWire struct {
	addr  string
	local Local
}

func (w *noWire) Local() *Local                       { return &w.local }
func (w *noWire) RemoteAddr() string                  { return w.addr }
func (*noWire) Lanes() []io.ReadWriter                { return []io.ReadWriter{nil} }
func (*noWire) KeepsAlive() bool                      { return true }
func (*noWire) PeerCertificates() []*x509.Certificate { return nil }
func (*noWire) Close(string)                          {}

// isGuest reports whether c is the connection of a Guest.
func (c *conn) isGuest() bool { return c.local != nil && c.dialer == nil }

// isCounted reports whether c counts against the limit on connections.
func (c *conn) isCounted() bool { return c.local == nil && c.dialer == nil }

// LocalConn returns the connection of a peer that a handler's Caller gave, or nil if that is over a network.
func (p *Peer) LocalConn() LocalConn {
	if !p.bound {
		return nil
	}
	local, _ := p.conn.transport.(LocalConn)
	return local
}

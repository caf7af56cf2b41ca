package engine

import (
	"bytes"
	"crypto/x509"
	"io"
)

// A bridgeConn stands in for the transport of a bridged connection. That leads to a client (a Downstream)
// or a server (an Upstream) of another protocol, and carries whole calls in place of frames.
type bridgeConn struct {
	addr     string
	identity string // which the bridge vouches for
	lane     bytes.Buffer
}

func (b *bridgeConn) RemoteAddr() string                  { return b.addr }
func (b *bridgeConn) Lanes() []io.ReadWriter              { return []io.ReadWriter{&b.lane} }
func (*bridgeConn) KeepsAlive() bool                      { return true }
func (*bridgeConn) PeerCertificates() []*x509.Certificate { return nil }
func (*bridgeConn) Close(string)                          {}

// setBridge notes what kind of connection c is, from its transport.
func (c *conn) setBridge() {
	switch t := c.transport.(type) {
	case *upstreamConn:
		c.bridge, c.upstream = &t.bridgeConn, t
	case *bridgeConn:
		c.bridge = t
	}
}

func (c *conn) isDownstream() bool { return c.bridge != nil && c.upstream == nil }

// isCounted reports whether c counts against the limit on connections.
func (c *conn) isCounted() bool { return c.bridge == nil && c.dialer == nil }

// IsDownstream reports whether p, which a handler's Caller gave, is a client of another protocol.
func (p *Peer) IsDownstream() bool { return p.bound && p.conn.isDownstream() }

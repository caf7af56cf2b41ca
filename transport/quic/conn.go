package quic

import (
	"context"
	"crypto/x509"
	"io"
	"sync"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/transport"
)

const lanes = 2

type conn struct {
	quic  *quicgo.Conn
	lanes []io.ReadWriter
}

// A lane is two one-way streams, so that either side can write first.
type lane struct {
	*quicgo.SendStream
	incoming func() (*quicgo.ReceiveStream, error)
}

func newConn(c *quicgo.Conn) (transport.Conn, error) {
	result := &conn{quic: c}
	previous := func() (*quicgo.ReceiveStream, error) { return nil, nil }
	for i := range lanes {
		out, err := c.OpenUniStream()
		if err != nil {
			result.Close(err.Error())
			return nil, err
		}
		out.SetPriority(int8(i), false)
		// Streams are accepted in the order that they were opened.
		earlier := previous
		previous = sync.OnceValues(func() (*quicgo.ReceiveStream, error) {
			if _, err := earlier(); err != nil {
				return nil, err
			}
			return c.AcceptUniStream(context.Background())
		})
		result.lanes = append(result.lanes, lane{out, previous})
	}
	return result, nil
}

func (l lane) Read(b []byte) (int, error) {
	in, err := l.incoming()
	if err != nil {
		return 0, err
	}
	return in.Read(b)
}

func (c *conn) Lanes() []io.ReadWriter { return c.lanes }
func (c *conn) KeepsAlive() bool       { return true }
func (c *conn) RemoteAddr() string     { return c.quic.RemoteAddr().String() }
func (c *conn) Close(reason string)    { _ = c.quic.CloseWithError(0, reason) }

func (c *conn) PeerCertificates() []*x509.Certificate {
	return c.quic.ConnectionState().TLS.PeerCertificates
}

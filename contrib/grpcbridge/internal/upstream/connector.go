package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

// A connector is a client's dialer and credentials. It keeps what grpc-go does not tell: whom
// it has reached, or the error that was in the way. A program's options may replace either part.
type connector struct {
	credentials.TransportCredentials
	address  Address
	tls      *tls.Config
	timings  transport.Timings
	resolver *net.Resolver

	mu     sync.Mutex
	first  dialResult
	failed chan struct{} // closed once first has an error
}

// A dialResult is what came of a connector's first connection.
type dialResult struct {
	remote   net.Addr
	identity string
	err      error
}

func newConnector(a Address, config *tls.Config, timings transport.Timings, resolver *net.Resolver) *connector {
	c := &connector{TransportCredentials: insecure.NewCredentials(), address: a, tls: config, timings: timings, resolver: resolver, failed: make(chan struct{})}
	if config != nil {
		// grpc-go would take a ServerName for the authority too.
		unnamed := config.Clone()
		unnamed.ServerName = ""
		c.TransportCredentials = credentials.NewTLS(unnamed)
	}
	return c
}

func (c *connector) seen() dialResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.first
}

func (c *connector) note(s dialResult) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.first.err == nil && s.err != nil {
		close(c.failed)
	}
	c.first = dialResult{cmp.Or(c.first.remote, s.remote), cmp.Or(c.first.identity, s.identity), cmp.Or(c.first.err, s.err)}
}

// A socket is a TCP connection that is read and written as a node's own is. It is kept alive already.
type socket struct {
	net.Conn
	direct io.ReadWriter
}

func (s socket) Read(b []byte) (int, error)  { return s.direct.Read(b) }
func (s socket) Write(b []byte) (int, error) { return s.direct.Write(b) }

func (c *connector) dial(ctx context.Context, _ string) (net.Conn, error) {
	network, address := c.address.network()
	if remote, ok := c.seen().remote.(*net.TCPAddr); ok {
		address = remote.String() // a spare connection's replies count as the same member's
	}
	conn, err := (&net.Dialer{Resolver: c.resolver}).DialContext(ctx, network, address)
	if err != nil {
		c.note(dialResult{err: err})
		return nil, err
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, nil
	}
	keepAlive(tcp, c.timings)
	return socket{conn, new(direct.Lease).TCP(tcp, new(direct.Poller))}, nil
}

func (c *connector) Clone() credentials.TransportCredentials { return c }

func (c *connector) ClientHandshake(ctx context.Context, name string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if tcp, ok := raw.(*net.TCPConn); ok { // from a program's own dialer
		keepAlive(tcp, c.timings)
	}
	if c.tls != nil {
		name = cmp.Or(c.tls.ServerName, name)
	}
	conn, info, err := c.TransportCredentials.ClientHandshake(ctx, name, raw)
	if err != nil {
		c.note(dialResult{err: c.explain(err)})
		return nil, nil, err
	}
	if c.tls != nil && !c.tls.InsecureSkipVerify {
		host, _ := splitHost(name)
		c.note(dialResult{identity: cmp.Or(host, name)})
	}
	return watchedConn{conn, c}, info, nil
}

// readerGrace is how long a failed write waits for the reader.
const readerGrace = time.Second

// A watchedConn tells its connector of errors. TLS 1.3 refuses a client's certificate only after the handshake.
type watchedConn struct {
	net.Conn
	connector *connector
}

func (w watchedConn) Read(b []byte) (int, error) {
	n, err := w.Conn.Read(b)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		w.connector.note(dialResult{err: w.connector.explain(err)})
	}
	return n, err
}

// Write holds an error back for the reader, because grpc-go would close the connection before the server's reason is read.
func (w watchedConn) Write(b []byte) (int, error) {
	n, err := w.Conn.Write(b)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		select {
		case <-w.connector.failed:
		case <-time.After(readerGrace):
		}
	}
	return n, err
}

// explain gives a failed greeting its code and its likely remedy.
func (c *connector) explain(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case c.tls == nil:
		return fmt.Errorf("%w; if the server wants TLS, use a grpc:// address", err)
	case notTLS:
		return fmt.Errorf("%w; if the server has no TLS, use a grpc+plaintext:// address", err)
	case unverified:
		return status.Errorf(status.Unauthenticated, "%w; grpcbridge.TLS sets the roots and the name to expect, as do the flags --ca and --server-name", err)
	case op != nil && op.Op == "remote error": // an alert
		return status.Errorf(status.Unauthenticated, "%w; grpcbridge.TLS sets a client certificate, as does the flag --cert", err)
	}
	return err
}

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

// A link is a courier's dialer and credentials. It keeps what grpc-go does not tell: whom
// it has reached, or the error that was in the way. A program's options may replace either part.
type link struct {
	credentials.TransportCredentials
	address  Address
	tls      *tls.Config
	timings  transport.Timings
	resolver *net.Resolver

	mu     sync.Mutex
	first  sighting
	failed chan struct{} // closed once first has an error
}

// A sighting is what came of a link's first connection.
type sighting struct {
	remote   net.Addr
	identity string
	err      error
}

func newLink(a Address, config *tls.Config, timings transport.Timings, resolver *net.Resolver) *link {
	l := &link{TransportCredentials: insecure.NewCredentials(), address: a, tls: config, timings: timings, resolver: resolver, failed: make(chan struct{})}
	if config != nil {
		// grpc-go would take a ServerName for the authority too.
		unnamed := config.Clone()
		unnamed.ServerName = ""
		l.TransportCredentials = credentials.NewTLS(unnamed)
	}
	return l
}

func (l *link) seen() sighting {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first
}

func (l *link) note(s sighting) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first.err == nil && s.err != nil {
		close(l.failed)
	}
	l.first = sighting{cmp.Or(l.first.remote, s.remote), cmp.Or(l.first.identity, s.identity), cmp.Or(l.first.err, s.err)}
}

// A socket is a TCP connection that is read and written as a node's own is. It is kept alive already.
type socket struct {
	net.Conn
	direct io.ReadWriter
}

func (s socket) Read(b []byte) (int, error)  { return s.direct.Read(b) }
func (s socket) Write(b []byte) (int, error) { return s.direct.Write(b) }

func (l *link) dial(ctx context.Context, _ string) (net.Conn, error) {
	network, address := l.address.network()
	if remote, ok := l.seen().remote.(*net.TCPAddr); ok {
		address = remote.String() // a spare connection's replies count as the same member's
	}
	conn, err := (&net.Dialer{Resolver: l.resolver}).DialContext(ctx, network, address)
	if err != nil {
		l.note(sighting{err: err})
		return nil, err
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn, nil
	}
	keepAlive(tcp, l.timings)
	return socket{conn, new(direct.Lease).TCP(tcp, new(direct.Poller))}, nil
}

func (l *link) Clone() credentials.TransportCredentials { return l }

func (l *link) ClientHandshake(ctx context.Context, name string, raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if tcp, ok := raw.(*net.TCPConn); ok { // from a program's own dialer
		keepAlive(tcp, l.timings)
	}
	if l.tls != nil {
		name = cmp.Or(l.tls.ServerName, name)
	}
	conn, info, err := l.TransportCredentials.ClientHandshake(ctx, name, raw)
	if err != nil {
		l.note(sighting{err: l.explain(err)})
		return nil, nil, err
	}
	if l.tls != nil && !l.tls.InsecureSkipVerify {
		host, _ := splitHost(name)
		l.note(sighting{identity: cmp.Or(host, name)})
	}
	return greeted{conn, l}, info, nil
}

// lastWords is how long a failed write waits for the reader.
const lastWords = time.Second

// A greeted tells its link of errors. TLS 1.3 refuses a client's certificate only after the handshake.
type greeted struct {
	net.Conn
	link *link
}

func (g greeted) Read(b []byte) (int, error) {
	n, err := g.Conn.Read(b)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		g.link.note(sighting{err: g.link.explain(err)})
	}
	return n, err
}

// Write holds an error back for the reader, because grpc-go would close the connection before the server's reason is read.
func (g greeted) Write(b []byte) (int, error) {
	n, err := g.Conn.Write(b)
	if err != nil && !errors.Is(err, net.ErrClosed) {
		select {
		case <-g.link.failed:
		case <-time.After(lastWords):
		}
	}
	return n, err
}

// explain gives a failed greeting its code and its likely remedy.
func (l *link) explain(err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case l.tls == nil:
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

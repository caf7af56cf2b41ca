package grpcbridge

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"

	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/internal/transport/ipnet"
)

const (
	// streamWindow is how much of one response net/http holds for a slow reader.
	streamWindow = 1 << 20
	// statusRoom is what a response's headers may hold beyond its metadata.
	statusRoom = 2 << 20
)

// A dialer opens HTTP/2 connections to one server.
type dialer struct {
	tls     *tls.Config // nil for plain text
	origin  string      // of its URLs
	limits  limits.Limits
	timings transport.Timings
}

func (d dialer) aimedAt(hostPort string) (dialer, error) {
	u, err := url.Parse("//" + hostPort)
	if err != nil || u.Host != hostPort || u.Hostname() == "" || u.Port() == "" {
		return d, fmt.Errorf("a gRPC server's address needs a host and a port and nothing more, as in grpc://example.com:443, and this has %q", hostPort)
	}
	d.origin = "http://" + hostPort
	if d.tls != nil {
		d.origin = "https://" + hostPort
		d.tls = d.tls.Clone()
		d.tls.ServerName = cmp.Or(d.tls.ServerName, u.Hostname())
		d.tls.NextProtos = []string{"h2"}
	}
	return d, nil
}

// An h2conn is one connection. Unlike an http.Transport, it never sends a request again.
type h2conn struct {
	*http.ClientConn
	remote netip.AddrPort
	open   context.Context // ends when it is closed, or the server falls silent
}

// dial waits for the server's settings. Only they show that it speaks HTTP/2
// and has accepted the client's certificate, and no call is at stake until then.
func (d dialer) dial(ctx context.Context, hostPort string) (*h2conn, error) {
	limit := 2 * d.timings.Dial // as a node has for its handshake and its greeting together
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", hostPort)
	if err != nil {
		return nil, err
	}
	ipnet.CapRetransmission(raw.(*net.TCPConn), d.timings)
	conn, err := d.greet(ctx, raw)
	if err != nil {
		_ = raw.Close() // the greeting's error says more
		return nil, err
	}
	return conn, nil
}

func (d dialer) greet(ctx context.Context, raw net.Conn) (*h2conn, error) {
	stream := raw
	if d.tls != nil {
		secured := tls.Client(raw, d.tls)
		if err := secured.HandshakeContext(ctx); err != nil {
			return nil, d.explain(ctx, err)
		}
		stream = secured
	}
	s := newSocket(stream, raw)
	client := http.Transport{
		// TLS is beneath the socket, out of net/http's sight.
		Protocols:              new(http.Protocols),
		DialContext:            func(context.Context, string, string) (net.Conn, error) { return s, nil },
		DisableCompression:     true,
		MaxResponseHeaderBytes: int64(d.limits.Metadata + statusRoom),
		HTTP2:                  &http.HTTP2Config{StrictMaxConcurrentRequests: true, MaxReceiveBufferPerStream: streamWindow},
	}
	client.Protocols.SetUnencryptedHTTP2(true)
	conn, err := client.NewClientConn(ctx, "http", raw.RemoteAddr().String())
	if err == nil {
		err = s.awaitSettings(ctx)
	}
	if err != nil {
		_ = s.Close() // the greeting's error says more
		return nil, d.explain(ctx, err)
	}
	go s.watch(d.timings)
	remote, _ := raw.RemoteAddr().(*net.TCPAddr)
	return &h2conn{conn, remote.AddrPort(), s.open}, nil
}

// explain gives a failed greeting its code and its likely remedy.
func (d dialer) explain(ctx context.Context, err error) error {
	_, unverified := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	op, _ := errors.AsType[*net.OpError](err)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case d.tls == nil:
		return fmt.Errorf("%w; if the server wants TLS, use a grpc:// address", err)
	case notTLS:
		return fmt.Errorf("%w; if the server has no TLS, use a grpc+plaintext:// address", err)
	case unverified:
		return status.Errorf(status.Unauthenticated, "%w; grpcbridge.TLS sets the roots and the name to expect", err)
	case op != nil && op.Op == "remote error": // an alert
		return status.Errorf(status.Unauthenticated, "%w; grpcbridge.TLS sets a client certificate", err)
	}
	return err
}

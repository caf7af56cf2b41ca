// Package quic carries a node's connections over quic-go. Programs choose it
// through package rpc, where it is the default.
package quic

import (
	"context"
	"crypto/tls"
	"net"
	"sync"
	"time"

	quicgo "github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/internal/transport"
)

const streamWindow = 16 << 20

var settings = &quicgo.Config{
	HandshakeIdleTimeout:           3 * time.Second,
	MaxIdleTimeout:                 6 * time.Second,
	KeepAlivePeriod:                2 * time.Second,
	MaxIncomingStreams:             -1,
	MaxIncomingUniStreams:          lanes,
	InitialPacketSize:              1200,
	InitialStreamReceiveWindow:     1 << 20,
	MaxStreamReceiveWindow:         streamWindow,
	InitialConnectionReceiveWindow: 3 * streamWindow,
	MaxConnectionReceiveWindow:     3 * streamWindow,
}

type endpoint struct {
	tls *tls.Config

	mu      sync.Mutex
	dialer  *quicgo.Transport
	sockets []*quicgo.Transport
	closed  bool
}

// New returns a transport that uses config for dialling and accepting.
func New(config *tls.Config) transport.Transport {
	config = config.Clone()
	config.NextProtos = []string{transport.Protocol}
	return &endpoint{tls: config}
}

func (e *endpoint) open(addr string) (*quicgo.Transport, error) {
	if e.closed {
		return nil, net.ErrClosed
	}
	socket, err := net.ListenPacket("udp", addr)
	if err != nil {
		return nil, err
	}
	t := &quicgo.Transport{Conn: socket}
	e.sockets = append(e.sockets, t)
	return t, nil
}

func (e *endpoint) Listen(addr string) (transport.Listener, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	t, err := e.open(addr)
	if err != nil {
		return nil, err
	}
	l, err := t.Listen(e.tls, settings)
	return listener{l}, err
}

func (e *endpoint) Dial(ctx context.Context, addr string) (transport.Conn, error) {
	remote, err := net.ResolveUDPAddr("udp", addr)
	if err != nil {
		return nil, err
	}
	e.mu.Lock()
	if e.dialer == nil {
		e.dialer, err = e.open(":0")
	}
	dialer := e.dialer
	e.mu.Unlock()
	if err != nil {
		return nil, err
	}
	c, err := dialer.Dial(ctx, remote, e.tls, settings)
	if err != nil {
		return nil, err
	}
	return newConn(c)
}

func (e *endpoint) Close() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	for _, t := range e.sockets {
		t.Close()
		t.Conn.Close()
	}
}

type listener struct{ quic *quicgo.Listener }

func (l listener) Addr() string { return l.quic.Addr().String() }
func (l listener) Close()       { l.quic.Close() }

func (l listener) Accept() (transport.Conn, error) {
	for {
		accepted, err := l.quic.Accept(context.Background())
		if err != nil {
			return nil, err
		}
		if c, err := newConn(accepted); err == nil {
			return c, nil
		}
	}
}

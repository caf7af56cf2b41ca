package relay

import (
	"context"
	"crypto/x509"
	"strconv"
	"sync"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// NewCallers returns routes into n for callers that have proved nothing to it, under an identity that
// must not be empty. Each has a connection of its own from its first call on. The calls leave from a hidden
// node, so that n's client interceptors do not vouch for them. Both ends of t are in this process.
func NewCallers(n *engine.Node, identity string, t transport.Transport, count int) ([]*engine.Route, error) {
	l, err := t.Listen("node:0")
	if err != nil {
		return nil, err
	}
	hidden := hiddenNode(n, engine.Config{
		Transport: toNode{t, l}, Limits: n.Limits(),
		Identify: func([]*x509.Certificate) (export.Identity, error) { return export.Identity{}, nil },
	})
	n.Go(func(context.Context) {
		for c, err := l.Accept(); err == nil; c, err = l.Accept() {
			n.Accept(&callerConn{c, engine.Local{Identity: identity}})
		}
	})
	routes := make([]*engine.Route, count)
	for i := range routes {
		routes[i] = hidden.Peer("node:" + strconv.Itoa(i+1)).Route()
	}
	return routes, nil
}

// toNode takes every address for that of the listener, and closes that too.
type toNode struct {
	transport.Transport
	listener transport.Listener
}

func (t toNode) Dial(ctx context.Context, _ string) (transport.Conn, error) {
	return t.Transport.Dial(ctx, t.listener.Addr())
}

func (t toNode) Close() {
	t.listener.Close()
	t.Transport.Close()
}

type callerConn struct {
	transport.Conn
	local engine.Local
}

func (c *callerConn) Local() *engine.Local { return &c.local }
func (c *callerConn) RemoteAddr() string   { return c.local.Identity }

// An Account counts what is held outside a node for one of its callers. It has
// a peer's share of the node's limit on memory.
type Account struct {
	mu    sync.Mutex
	share buffer.Share
}

// NewAccount returns an empty account.
func NewAccount(n *engine.Node) *Account { return &Account{share: n.Memory().Share()} }

// Hold counts bytes, unless they do not fit. Side names the node in that error.
func (a *Account) Hold(bytes int, side string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.share.Afford(bytes, side); err != nil {
		return err
	}
	a.share.Charge(bytes)
	return nil
}

// Free undoes Hold.
func (a *Account) Free(bytes int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.share.Charge(-bytes)
	a.share.Sync()
}

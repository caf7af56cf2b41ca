package grpcbridge

import (
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
)

const (
	// A client is forgotten after one or two idle periods, because no server tells a handler that a connection has ended.
	idlePeriod = time.Minute
	// From this many clients on, the idle ones are forgotten whenever their number has doubled.
	manyClients = 1024
)

// clients has an engine.Downstream for each connection and identity. The node limits
// each apart, so a client that stalls its streams uses up only its own share.
type clients struct {
	node *engine.Node

	mu       sync.Mutex
	known    map[clientKey]*client
	kept     int  // by the last sweep
	sweeping bool // a timer is set
}

// A clientKey has one of its two addresses. The second spares each call the making of a string.
type clientKey struct {
	addr, identity string
	tcp            netip.AddrPort
}

type client struct {
	*engine.Downstream
	addr string
	age  connectionAge

	// Guarded by clients.mu.
	calls  int
	recent bool
}

// enter returns the client for a call. Leave must follow.
func (t *clients) enter(key clientKey) *client {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.known[key]
	if c == nil || c.Ended() {
		c = t.add(key)
	}
	c.calls++
	c.recent = true
	return c
}

func (t *clients) leave(c *client) {
	t.mu.Lock()
	defer t.mu.Unlock()
	c.calls--
}

func (t *clients) add(key clientKey) *client {
	if t.known == nil || len(t.known) >= max(manyClients, 2*t.kept) {
		t.sweep(false)
	}
	if !t.sweeping {
		t.sweeping = true
		time.AfterFunc(idlePeriod, t.tick)
	}
	addr := key.addr
	if key.tcp.IsValid() {
		addr = net.TCPAddrFromAddrPort(key.tcp).String()
	}
	c := &client{Downstream: t.node.NewDownstream(addr, key.identity), addr: addr}
	c.age.start(t.node)
	t.known[key] = c
	return c
}

func (t *clients) tick() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.sweep(true)
	if t.sweeping = t.kept > 0; t.sweeping {
		time.AfterFunc(idlePeriod, t.tick)
	}
}

// sweep forgets the clients that have neither calls nor one-way handlers running.
func (t *clients) sweep(keepRecent bool) {
	kept := map[clientKey]*client{}
	for key, c := range t.known {
		if c.calls > 0 || keepRecent && c.recent || !c.Leave() {
			kept[key], c.recent = c, false
		}
	}
	t.known, t.kept = kept, len(kept)
}

package grpcgo

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/stats"

	"github.com/rpcgen/rpcgen/internal/engine"
)

// connections has what one side knows of each connection that its calls have used.
type connections struct {
	stats     statsHandlers
	client    bool
	forgotten atomic.Bool // the Conn is closed
	byLink    sync.Map    // *engine.Link to *connection
}

// A connection has what the calls on one link share.
type connection struct {
	watched, ended sync.Once
	peer           *peer.Peer
	authority      []string        // of a request that names none
	tagged         context.Context // by the stats handlers
	lastMetadata   atomic.Pointer[decodedMetadata]
	unwatch        func() bool
}

// of returns the connection of a link. The first time, it tells the stats handlers.
func (cs *connections) of(l *engine.Link) *connection {
	found, ok := cs.byLink.Load(l)
	if !ok && (cs.forgotten.Load() || (*engine.Peer)(l).Ended().Ready()) {
		c := new(connection)
		c.begin(l, statsHandlers{}, cs.client) // it is too late for them to hear of it
		return c
	}
	if !ok {
		found, _ = cs.byLink.LoadOrStore(l, new(connection))
	}
	c := found.(*connection)
	cs.watch(l, c)
	return c
}

func (cs *connections) watch(l *engine.Link, c *connection) {
	c.watched.Do(func() {
		c.begin(l, cs.stats, cs.client)
		c.unwatch = l.OnEnd(func() { cs.end(l, c) })
	})
}

func (c *connection) begin(l *engine.Link, handlers statsHandlers, client bool) {
	c.peer = peerOf(l)
	c.authority = []string{cmp.Or((*engine.Peer)(l).Node().Addr(), c.peer.LocalAddr.String())}
	info := &stats.ConnTagInfo{RemoteAddr: c.peer.Addr, LocalAddr: c.peer.LocalAddr}
	c.tagged = handlers.beginConn(peer.NewContext(context.Background(), c.peer), client, info)
}

func (cs *connections) end(l *engine.Link, c *connection) {
	c.ended.Do(func() {
		cs.byLink.Delete(l)
		cs.stats.endConn(c.tagged, cs.client)
	})
}

// forget ends this side's interest in the connections, which stay open.
func (cs *connections) forget() {
	cs.forgotten.Store(true)
	for key, found := range cs.byLink.Range {
		l, c := key.(*engine.Link), found.(*connection)
		cs.watch(l, c)
		c.unwatch()
		cs.end(l, c)
	}
}

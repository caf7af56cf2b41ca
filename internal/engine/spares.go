package engine

import (
	"sync"

	"github.com/rpcgen/rpcgen/internal/handlerctx"
)

// spares are the records of a connection's finished incoming calls, kept for its
// next ones. An idle connection leaves them to the others.
type spares struct {
	records []*Inbound
	// contexts is the unused part of a block. A context is never reused, because
	// a handler may keep it for ever.
	contexts []handlerctx.Context
}

const (
	maxSpareRecords = 4096
	contextsInBlock = 16
)

var idleSpares = sync.Pool{New: func() any { return new(spares) }}

// newInbound is called with the peer's lock held.
func (c *conn) newInbound(b *binding) (in *Inbound) {
	if c.spares == nil {
		c.spares, _ = idleSpares.Get().(*spares)
	}
	s := c.spares
	if last := len(s.records) - 1; last >= 0 {
		in, s.records[last] = s.records[last], nil
		s.records = s.records[:last]
	} else {
		in = new(Inbound)
	}
	// A block is worth it only in a burst: any one context keeps all of it alive.
	if len(s.contexts) == 0 && c.inbound.Len() >= contextsInBlock {
		s.contexts = make([]handlerctx.Context, contextsInBlock)
	}
	if len(s.contexts) > 0 {
		in.ctx, s.contexts = &s.contexts[0], s.contexts[1:]
	} else {
		in.ctx = new(handlerctx.Context)
	}
	in.conn, in.binding = c, b
	return in
}

// recycle takes a record that nothing refers to any more.
func (c *conn) recycle(in *Inbound) {
	s := c.spares
	if s == nil {
		return
	}
	if len(s.records) < maxSpareRecords {
		in.inboundCall = inboundCall{}
		s.records = append(s.records, in)
	}
	if c.inbound.Len() == 0 {
		c.spares, s.contexts = nil, nil
		idleSpares.Put(s)
	}
}

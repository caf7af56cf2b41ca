package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/stream"
)

// A pipe joins the two sides of a guest's stream.
type pipe struct{ guest, handler pipeEnd }

// A pipeEnd is one side, and implements stream.Carrier for it.
type pipeEnd struct {
	Stream
	visit *Visit
	far   *pipeEnd

	// Guarded by the peer's lock.
	unread  int  // bytes that this side has sent, and that are charged to the guest
	blocked bool // until the far side has read them all
}

func newPipe(v *Visit) *pipe {
	p := new(pipe)
	p.guest.join(v, &p.handler)
	p.handler.join(v, &p.guest)
	return p
}

func (e *pipeEnd) join(v *Visit, far *pipeEnd) {
	e.node, e.visit, e.far = v.conn.node, v, far
	e.Attach(e)
}

// pass hands the far side a frame. It is called with the peer's lock held.
func (e *pipeEnd) pass(f *frame.Frame, large *buffer.Buffer) {
	if wake := e.far.Take(f, large); wake != nil {
		e.visit.conn.lock.raise(wake)
	}
}

// Queue keeps an item that is over the guest's budget until its reader has run dry and wants it.
func (e *pipeEnd) Queue(ctx context.Context, item *buffer.Buffer) error {
	l, cost := e.visit.conn.lock, item.Size()+mux.ItemOverhead
	l.Lock()
	defer l.Unlock()
	if e.blocked = l.memory.Held()+cost > l.memory.Budget(); e.blocked {
		e.pass(&frame.Frame{Kind: frame.Blocked}, nil)
	}
	for e.blocked && !e.visit.over {
		if err := l.await(ctx, &e.Writable, "a stream's reader"); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
	if e.visit.over {
		return stream.ErrOver
	}
	if err := l.memory.Afford(cost, "server"); err != nil {
		return err
	}
	e.unread += cost
	l.memory.Charge(cost)
	if item.Size() > mux.MaxPacked {
		e.pass(&frame.Frame{Kind: frame.Item}, item)
	} else {
		e.pass(&frame.Frame{Kind: frame.Item, Payload: item.Data()}, nil)
		item.Release()
	}
	return nil
}

func (e *pipeEnd) QueueEnd() {
	l := e.visit.conn.lock
	l.Lock()
	defer l.Unlock()
	e.pass(&frame.Frame{Kind: frame.End}, nil)
}

// Grant never grows the window, because there is no round trip to cover.
func (e *pipeEnd) Grant(g stream.Grant) (growth int) {
	l := e.visit.conn.lock
	l.Lock()
	defer l.Unlock()
	read := min(g.Read, e.far.unread) // free may have come first
	e.far.unread -= read
	l.memory.Charge(-read)
	e.far.blocked = e.far.blocked && !g.Wants
	e.pass(&frame.Frame{Kind: frame.More, Size: uint64(g.Read)}, nil)
	return 0
}

// free stops counting the items of a call that is over.
func (p *pipe) free() {
	l := p.guest.visit.conn.lock
	l.Lock()
	defer l.Unlock()
	l.memory.Charge(-p.guest.unread - p.handler.unread)
	l.memory.Sync() // the connection may be gone
	p.guest.unread, p.handler.unread = 0, 0
}

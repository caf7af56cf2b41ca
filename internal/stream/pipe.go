package stream

import (
	"context"
	"sync"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/mux"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A Pipe carries items between the two sides of a stream, when both are in this process.
// Unread items count against a peer's share of the memory, as they do on a connection.
type Pipe struct {
	lock sync.Locker // guards the rest

	memory *buffer.Share
	ends   [2]pipeEnd
	closed bool
}

// A pipeEnd is the Carrier of one side.
type pipeEnd struct {
	pipe   *Pipe
	stream *Stream
	far    *pipeEnd

	unread  int  // bytes that this side has sent, and that are charged to the share
	blocked bool // until the far side wants the next item
	counted bool // the next item is charged already; see Forward
}

// Join attaches a and b to each other. The lock is the one that guards memory.
func (p *Pipe) Join(a, b *Stream, lock sync.Locker, memory *buffer.Share) {
	p.lock, p.memory = lock, memory
	p.ends = [2]pipeEnd{{pipe: p, stream: a, far: &p.ends[1]}, {pipe: p, stream: b, far: &p.ends[0]}}
	a.Attach(&p.ends[0])
	b.Attach(&p.ends[1])
}

// Forward is a's Send for an item that has come from the network, and that nothing else accounts
// for. The item counts while it waits for credit too, and is refused at once if it does not fit.
func (p *Pipe) Forward(ctx context.Context, item *buffer.Buffer) error {
	a := &p.ends[0]
	p.lock.Lock()
	err := a.count(item.Size() + mux.ItemOverhead)
	a.counted = err == nil
	if p.lock.Unlock(); err != nil {
		item.Release()
		return err
	}
	return a.stream.Send(ctx, item)
}

// Close stops all traffic, so either side may move on to another carrier. Items that
// have arrived can still be read. It is called with the lock held, as is Free.
func (p *Pipe) Close() {
	p.closed = true
	for i := range p.ends {
		if end := &p.ends[i]; end.blocked {
			end.stream.Writable.Raise()
		}
	}
}

// Free stops counting the unread items of a closed pipe.
func (p *Pipe) Free() {
	for i := range p.ends {
		p.ends[i].charge(-p.ends[i].unread)
	}
	p.memory.Sync() // nobody else will, if the connection is gone
}

func (e *pipeEnd) charge(bytes int) {
	e.unread += bytes
	e.pipe.memory.Charge(bytes)
}

// pass hands the far side a frame, and releases the lock.
func (e *pipeEnd) pass(f *frame.Frame, large *buffer.Buffer) {
	var wake *sched.Signal
	if !e.pipe.closed {
		wake = e.far.stream.Take(f, large)
	}
	if e.pipe.lock.Unlock(); wake != nil {
		wake.Raise()
	}
}

func (e *pipeEnd) Queue(ctx context.Context, item *buffer.Buffer) error {
	e.pipe.lock.Lock()
	if err := e.admit(ctx, item.Size()+mux.ItemOverhead); err != nil {
		e.pipe.lock.Unlock()
		return err
	}
	if item.Size() > mux.MaxPacked {
		e.pass(&frame.Frame{Kind: frame.Item}, item)
	} else {
		e.pass(&frame.Frame{Kind: frame.Item, Payload: item.Data()}, nil)
		item.Release()
	}
	return nil
}

// admit counts an item as unread. One that is over the budget waits until its reader has run dry and wants it.
func (e *pipeEnd) admit(ctx context.Context, cost int) error {
	p := e.pipe
	if e.counted && !p.closed {
		e.counted = false
		return nil
	}
	if e.blocked = p.memory.Held()+cost > p.memory.Budget(); e.blocked {
		e.pass(&frame.Frame{Kind: frame.Blocked}, nil)
		p.lock.Lock()
	}
	for e.blocked && !p.closed {
		p.lock.Unlock()
		err := e.stream.Writable.Wait(ctx, "a stream's reader")
		if p.lock.Lock(); err != nil {
			return status.Interrupted(ctx, err)
		}
	}
	return e.count(cost)
}

func (e *pipeEnd) count(cost int) error {
	if e.pipe.closed {
		return ErrOver
	}
	if err := e.pipe.memory.Afford(cost, "receiver"); err != nil {
		return err
	}
	e.charge(cost)
	return nil
}

func (e *pipeEnd) QueueEnd() {
	e.pipe.lock.Lock()
	e.pass(&frame.Frame{Kind: frame.End}, nil)
}

// Grant never grows the window, because there is no round trip to cover.
func (e *pipeEnd) Grant(g Grant) (growth int) {
	e.pipe.lock.Lock()
	e.far.charge(-min(g.Read, e.far.unread)) // Free may have come first
	e.far.blocked = e.far.blocked && !g.Wants
	e.pass(&frame.Frame{Kind: frame.More, Size: uint64(g.Read)}, nil)
	return 0
}

package engine

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// framesPerLock bounds how long a reader keeps callers from the link.
const framesPerLock = 128

// A reading is one lane's reader. It never waits for a loop.
type reading struct {
	*conn
	bulk    bool
	now     time.Time // of this batch; read only if a call needs it
	touched []*inbox
}

func (c *conn) read(frames *frame.Reader, bulk bool) {
	r := reading{conn: c, bulk: bulk}
	for {
		more, err := r.batch(frames)
		if err != nil {
			c.close(Errorf(Internal, "protocol error: %w", err))
			c.node.Warn("rpcgen: a peer broke the protocol", "peer", c.caller.addr, "error", err)
			return
		}
		if more {
			continue
		}
		if err := frames.Fill(); err != nil {
			c.close(failure(err, false))
			return
		}
		c.heard.Store(true)
	}
}

// batch handles frames that have been read already, and reports whether any are left.
func (r *reading) batch(frames *frame.Reader) (more bool, err error) {
	r.link.lock()
	defer r.link.unlock()
	r.now = time.Time{}
	var f frame.Frame
	for range framesPerLock {
		if more, err = frames.Next(&f); !more {
			break
		}
		if r.bulk && !r.isOurs(f.ID) && f.ID > r.lastID {
			r.awaitCall(f.ID)
		}
		if r.closed != nil {
			continue
		}
		if err = r.handle(&f); err != nil {
			break
		}
	}
	r.reviseBudget()
	r.pumpTouched()
	if !r.bulk {
		r.caughtUp.Broadcast()
	}
	return more, err
}

// awaitCall holds a bulk frame that has overtaken its call's opening frame.
func (r *reading) awaitCall(id uint64) {
	r.pumpTouched()
	r.link.unlock()
	r.link.lock()
	for id > r.lastID && r.closed == nil {
		_ = r.caughtUp.Wait(context.Background(), &r.link.mu, "the ordered lane") // cannot fail off a loop
	}
}

func (r *reading) touch(b *inbox) {
	if !b.touched {
		b.touched = true
		r.touched = append(r.touched, b)
	}
}

// pumpTouched hands the loops what this batch brought them, all at once.
func (r *reading) pumpTouched() {
	for _, b := range r.touched {
		b.touched = false
		b.pump()
	}
	r.touched = r.touched[:0]
}

func (r *reading) handle(f *frame.Frame) error {
	switch f.Kind {
	case frame.Call:
		return r.onCall(f)
	case frame.Reply:
		return r.onReply(f)
	case frame.Credit:
		return r.onCredit(f)
	case frame.Cancel:
		r.onCancel(f)
	case frame.Declare:
		return r.onDeclare(f)
	case frame.Route:
		return r.learnRoute(f.Payload)
	case frame.Part:
		return r.onPart(f)
	case frame.Body:
		return r.onBody(f)
	case frame.Item, frame.End, frame.More, frame.Blocked:
		return r.onStreamFrame(f)
	case frame.Header:
		return r.onHeader(f)
	case frame.Budget:
		r.onBudget(f)
	case frame.Probe:
		r.onProbe(f)
	case frame.Pause:
		return r.onPause(f)
	case frame.Stuck:
		return r.onStuck(f)
	case frame.Away, frame.Last, frame.Started, frame.Bye:
		r.onDrainFrame(f)
	}
	return nil
}

// A partial is a large message that is still arriving.
type partial struct {
	data *Buffer
	size int
	room int // charged to the link
}

func (c *conn) onPart(f *frame.Frame) error {
	if in := c.inbound.get(f.ID); c.calls.get(f.ID) == nil && (in == nil || in.state != inAssembling && c.streams[f.ID] == nil) {
		return nil // its call has ended
	}
	p := c.partials[f.ID]
	if p == nil {
		if f.Size > uint64(c.node.limits.Message) {
			return fmt.Errorf("a message of %d bytes is over the announced limit of %d", f.Size, c.node.limits.Message)
		}
		p = &partial{size: int(f.Size)}
		c.partials[f.ID] = p
	}
	if more := p.roomFor(len(f.Payload)) - p.room; more > 0 {
		if err := c.link.afford(more, "receiver"); err != nil {
			c.abort(f.ID, err)
			return nil
		}
		c.link.charge(more)
		p.room += more
	}
	return p.add(f.Payload)
}

// roomFor reserves memory in step with the bytes that come, not with the declared size.
func (p *partial) roomFor(bytes int) int {
	need := p.data.size() + bytes
	if need <= p.room {
		return p.room
	}
	return max(min(8*need, p.size), need)
}

func (p *partial) add(part []byte) error {
	need := p.data.size() + len(part)
	if cap(p.data.data()) < need {
		p.data = p.data.moveTo(p.roomFor(len(part)))
	}
	p.data = p.data.append(part)
	if need > p.size {
		return errors.New("a message is longer than declared")
	}
	return nil
}

// assemble returns the message that f holds or completes. It takes over spare,
// an empty buffer or nil.
func (c *conn) assemble(f *frame.Frame, spare *Buffer) (*Buffer, error) {
	var p *partial
	if len(c.partials) > 0 {
		p = c.partials[f.ID]
	}
	if p == nil {
		if len(f.Payload) > c.node.limits.Message {
			return nil, fmt.Errorf("a message of %d bytes is over the announced limit of %d", len(f.Payload), c.node.limits.Message)
		}
		return spare.append(f.Payload), nil
	}
	spare.release()
	delete(c.partials, f.ID)
	c.link.charge(-p.room)
	if err := p.add(f.Payload); err != nil {
		return nil, err
	}
	if p.data.size() < p.size {
		return nil, errors.New("a message is shorter than declared")
	}
	return p.data, nil
}

// dropInput frees what is arriving for a call that has ended.
func (c *conn) dropInput(id uint64) {
	if len(c.partials)+len(c.streams) == 0 {
		return
	}
	if p := c.partials[id]; p != nil {
		delete(c.partials, id)
		c.link.charge(-p.room)
		p.data.release()
	}
	if s := c.streams[id]; s != nil {
		delete(c.streams, id)
		if !s.hasLeftovers {
			c.link.charge(-s.held)
			s.held = 0
		}
		c.stopCounting(&s.unread)
		if s.growth > 0 {
			c.growth -= s.growth
			c.link.node.growth.Add(int64(-s.growth))
		}
		s.growth = 0
	}
}

// abort fails one call of either kind from within the engine.
func (c *conn) abort(id uint64, err *Error) {
	if call := c.calls.get(id); call != nil {
		call.abandonLocked(err)
	} else if in := c.inbound.get(id); in != nil {
		in.abort(err)
	}
}

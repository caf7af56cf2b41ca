package engine

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/internal/detour"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// framesPerLock bounds how long a reader keeps callers from the lock.
const framesPerLock = 128

// A reading is the reader of a lane's own stream, or of its road. It may run an idle loop's turns, but never waits for a busy loop.
type reading struct {
	*conn
	lane     *lane
	road     *detour.Road
	frames   *frame.Reader
	onBulk   bool
	now      time.Time // of this batch; read only if a call needs it
	touched  []*inbox
	borrower sched.Borrower
}

// read returns when the stream ends, or when another goroutine has taken over.
func (c *conn) read(l *lane, frames *frame.Reader, road *detour.Road) {
	r := &reading{conn: c, lane: l, road: road, frames: frames, onBulk: !l.ordered}
	r.borrower.Replace = func() { c.node.host.Go(sched.Plumbing, r.run) }
	r.run()
}

func (r *reading) run() {
	for {
		if !r.onBulk {
			r.borrower.Borrow(r.loneLoop.Load())
		}
		more, err := r.batch()
		if err != nil {
			r.close(status.Errorf(status.Internal, "protocol error: %w", err))
			r.node.log.Warn("rpcgen: a peer broke the protocol", "peer", r.caller.addr, "error", err)
		}
		if !r.borrower.RunTurns() || err != nil {
			return
		}
		if more {
			continue
		}
		if err := r.frames.Fill(); err != nil {
			if r.lane.fail(r.road, err); r.road != nil {
				r.debug("rpcgen: a lane has returned to QUIC", "lane", r.lane.number())
			}
			return
		}
		r.keepAlive.Heard()
	}
}

// batch handles frames that have been read already, and reports whether any are left.
func (r *reading) batch() (more bool, err error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	r.now = time.Time{}
	var f frame.Frame
	for range framesPerLock {
		if more, err = r.frames.Next(&f); !more {
			break
		}
		if r.onBulk && !r.isOurs(f.ID) && f.ID > r.lastID {
			r.awaitCall(f.ID)
		}
		if r.closed != nil || r.road != nil && !r.road.Take(r.frames.Offset()) {
			continue
		}
		if err = r.handle(&f); err != nil {
			break
		}
	}
	r.reviseBudget()
	r.pumpTouched()
	if !r.onBulk {
		r.caughtUp.Broadcast()
	}
	return more, err
}

// awaitCall holds a bulk frame that has overtaken its call's opening frame.
func (r *reading) awaitCall(id uint64) {
	r.pumpTouched()
	for id > r.lastID && r.closed == nil {
		_ = r.caughtUp.Wait(context.Background(), r.lock, "the ordered lane") // cannot fail off a loop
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
		return r.onRoute(f)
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
	case frame.Join, frame.Detour, frame.Return, frame.Received:
		return r.onDetourFrame(f)
	}
	return nil
}

func (c *conn) onPart(f *frame.Frame) error {
	if in := c.inbound.Get(f.ID); c.calls.Get(f.ID) == nil && (in == nil || in.state != inAssembling && c.streams[f.ID] == nil) {
		return nil // its call has ended
	}
	noRoom, err := c.parts.Add(f)
	if noRoom != nil {
		c.abort(f.ID, noRoom)
	}
	return err
}

// dropInput frees what is arriving for a call that has ended.
func (c *conn) dropInput(id uint64) {
	if c.parts.Drop(id); len(c.streams) == 0 {
		return
	}
	if s := c.streams[id]; s != nil {
		s.detach()
	}
}

// abort fails one call of either kind from within the engine.
func (c *conn) abort(id uint64, err *status.Error) {
	if call := c.calls.Get(id); call != nil {
		call.abandonLocked(err)
	} else if in := c.inbound.Get(id); in != nil {
		in.abort(err)
	}
}

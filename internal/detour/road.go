package detour

import (
	"context"
	"io"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Road is one TCP connection that carries a lane. Its methods are called with the lock held, unless they say otherwise.
type Road struct {
	lane      *Lane
	number    uint64
	conn      transport.Conn // nil until it is open
	stream    io.Writer
	announced sched.Signal
	ended     bool
	sent      unconfirmed
	// How many bytes of frames have been handled, how many of those are being confirmed, and
	// how many the lane's own writer has confirmed.
	received, told, written uint64
	health
}

// Number tells the road from the lane's earlier ones. It needs no lock.
func (r *Road) Number() uint64 { return r.number }

// Stream returns what to write to, once the road is open. It needs no lock.
func (r *Road) Stream() io.Writer { return r.stream }

func (r *Road) isOpen() bool { return r != nil && r.conn != nil && !r.ended }

// Open moves the lane onto conn, and waits until the peer's frames come by it too. If it
// reports true, the caller must read them. It releases the lock meanwhile, and takes over conn.
func (r *Road) Open(conn transport.Conn) bool {
	c := &r.lane.config
	if r.conn, r.stream = conn, conn.Lanes()[0]; r.ended {
		r.hangUp()
		return false
	}
	r.startWatching()
	c.Owner.Wake()
	c.Lock.Unlock()
	_ = r.announced.Wait(context.Background(), "a lane to move") // it cannot fail off a loop
	c.Lock.Lock()
	return !r.ended
}

// Take reports whether the frame that ends at this offset should be handled. If not, the peer will repeat it at home.
func (r *Road) Take(offset uint64) bool {
	if r.ended {
		return false
	}
	r.carry(int(offset - r.received))
	if r.received = offset; offset-r.told >= confirmEvery {
		r.tell()
	}
	return true
}

// send keeps frames that are about to be written. On the ordered lane it adds a confirmation, which costs nothing there.
func (r *Road) send(batch buffer.Chain) {
	if r.lane.ordered() && r.written < r.received {
		r.told, r.written = r.received, r.received
		var room [32]byte
		last := len(batch) - 1
		batch[last] = batch[last].Append(r.lane.marker(frame.Received, r, r.received).Append(room[:0]))
	}
	r.carry(batch.Size())
	r.sent.keep(batch)
}

// tell confirms what has been received, without waiting for other frames.
func (r *Road) tell() {
	if r.told = r.received; r.lane.ordered() {
		r.lane.config.Owner.Wake()
	} else {
		r.lane.config.Owner.Send(r.lane.marker(frame.Received, r, r.received))
		r.lane.wakeIfWaiting()
	}
}

func (r *Road) confirm(offset uint64) {
	if r.sent.confirm(offset) {
		r.silence = 0
		r.lane.wakeIfWaiting()
	}
}

// End gives the road up, and sends the lane home. R may be nil.
func (r *Road) End() {
	if r == nil || r.ended {
		return
	}
	r.ended = true
	r.lane.demand.ended(r.lasted())
	r.announced.Raise()
	if r.conn != nil {
		sched.StopAll(r.stopCheck, r.stopReview)
		r.hangUp()
		r.lane.config.Owner.Wake()
	}
}

// hangUp needs a goroutine, because closing a socket waits for its reader.
func (r *Road) hangUp() {
	r.lane.config.Host.Go(sched.Plumbing, func() { r.conn.Close("the detour has ended") })
}

package detour

import (
	"context"
	"io"
	"time"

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
	// How many bytes of frames have been handled, and how many of those the peer has been told of.
	received, told uint64
	toldAtHome     uint64 // see Lane.Confirmation
	progress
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
	r.watch()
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
	if r.received = offset; offset-r.told >= confirmEvery {
		r.tell()
	}
	return true
}

func (r *Road) tell() {
	r.told = r.received
	r.lane.config.Owner.Send(r.lane.marker(frame.Received, r, r.received))
	r.lane.wakeIfWaiting()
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
	r.lane.demand.ended(r.lasted)
	r.announced.Raise()
	if r.conn != nil {
		sched.StopAll(r.stopCheck)
		r.hangUp()
		r.lane.config.Owner.Wake()
	}
}

// hangUp needs a goroutine, because closing a socket waits for its reader.
func (r *Road) hangUp() {
	r.lane.config.Host.Go(sched.Plumbing, func() { r.conn.Close("the detour has ended") })
}

const (
	// A receiver confirms after so many bytes, and at each check.
	confirmEvery = 1 << 20
	checkPeriod  = 100 * time.Millisecond
	// A road has stalled if no confirmation comes for minSilence plus silentRoundTrips.
	// That is enough for TCP to repair a loss twice over.
	minSilence, silentRoundTrips = 400 * time.Millisecond, 16
)

// progress is what a road's checks have seen. They count their own periods, so a pause of this process is no stall.
type progress struct {
	silence, lasted time.Duration
	moved           uint64 // bytes in both directions, when the last demandPeriod began
	stopCheck       func() bool
}

func (r *Road) watch() { r.stopCheck = r.lane.config.Host.AfterFunc(checkPeriod, r.check) }

// check ends a road that has stalled, or that no longer carries enough.
func (r *Road) check() {
	r.lane.config.Lock.Lock()
	defer r.lane.config.Lock.Unlock()
	if r.ended {
		return
	}
	if r.received > r.told {
		r.tell()
	}
	if r.sent.confirmed < r.sent.end || r.lane.in != r {
		r.silence += checkPeriod
	}
	idle := false
	if r.lasted += checkPeriod; r.lasted%demandPeriod == 0 {
		moved := r.received + r.sent.end
		idle, r.moved = moved-r.moved < enoughBytes, moved
	}
	if idle || r.silence > minSilence+silentRoundTrips*transport.RoundTrip(r.lane.config.Home) {
		r.End()
	} else {
		r.watch()
	}
}

// Package detour moves a lane of a QUIC connection onto a TCP connection, called a road, while the lane
// is busy. The lane's own stream, its home, stays open. A sender keeps what it has sent by road until
// the peer confirms it, and repeats the rest at home if the road ends. So the end of a road fails no call.
package detour

import (
	"sync"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// An Owner is the connection that a Lane belongs to. Its methods are called with the lock held.
type Owner interface {
	// Send queues a frame on the ordered lane.
	Send(*frame.Frame)
	// Wake has the lane's writer call Route soon.
	Wake()
	// Dial starts to connect a road, and sees to it that its Open or End follows.
	Dial(*Road)
	// MayKeep returns how much memory unconfirmed frames may take. The answer can change at any time.
	MayKeep() int
}

// Config is what a Lane is made from.
type Config struct {
	Owner Owner
	Host  sched.Host
	// Lock guards the lane and its roads.
	Lock sync.Locker
	Home transport.Conn
	// Number is the lane's place in Home, and Dials says which side this is.
	Number int
	Dials  bool
}

// A Lane is one side's view of a lane's detours. Its methods are called with the lock held.
type Lane struct {
	config Config
	demand demand
	latest *Road
	// The roads that the two directions have announced, and have not yet returned from.
	out, in *Road
	waiting bool // the writer has found the lane full
	closed  bool
}

// NewLane returns a lane that is at home.
func NewLane(config Config) *Lane { return &Lane{config: config} }

// Route takes over the lane's next frames, if there are any. It returns what to write, and the road to
// write that to, or nil for home. If a write to a road fails, the writer must end the road and go on.
func (l *Lane) Route(batch buffer.Chain) (buffer.Chain, *Road) {
	switch r := l.out; {
	case r != nil && r.ended:
		l.out = nil
		return append(r.sent.repeatAfter(encode(l.marker(frame.Return, r, r.sent.first))), batch...), nil
	case r != nil && len(batch) == 0:
		if l.ordered() {
			// By road, this would need a confirmation of its own, and so on for ever.
			batch = batch.Add(l.Confirmation())
		}
		return batch, nil
	case r != nil:
		r.send(batch)
		return batch, r
	case l.latest.isOpen():
		l.out = l.latest
		return batch.Add(encode(l.marker(frame.Detour, l.out, 0))), nil
	}
	if len(batch) > 0 && l.demand.add(batch.Size(), l.ordered()) && l.suitsRoad() {
		l.want()
	}
	return batch, nil
}

// Full reports whether the writer must take no more frames until Wake. It writes only Confirmation meanwhile.
func (l *Lane) Full() bool {
	l.waiting = l.out != nil && !l.out.ended && l.out.sent.exceeds(l.config.Owner.MayKeep())
	return l.waiting
}

// Confirmation returns a frame that is due, for the lane to write at home, or nil. A full lane must write it even if
// the ordered lane has the same news: that may be stuck, and if the peer's lane is full too, each side would wait for the other.
func (l *Lane) Confirmation() *buffer.Buffer {
	r := l.in
	if r == nil || r.written == r.told {
		return nil
	}
	r.written = r.told
	return encode(l.marker(frame.Received, r, r.told))
}

// HasRoad reports whether a road is open.
func (l *Lane) HasRoad() bool { return l.latest.isOpen() }

func (l *Lane) ordered() bool { return l.config.Number == 0 }

func (l *Lane) wakeIfWaiting() {
	if l.waiting {
		l.config.Owner.Wake()
	}
}

// suitsRoad keeps the ordered lane on QUIC where packets may well be lost, because QUIC repairs a loss sooner.
func (l *Lane) suitsRoad() bool { return !l.ordered() || transport.IsNear(l.config.Home) }

func (l *Lane) marker(kind frame.Kind, r *Road, offset uint64) *frame.Frame {
	return &frame.Frame{Kind: kind, Window: uint64(l.config.Number), Method: r.number, Size: offset}
}

func encode(f *frame.Frame) *buffer.Buffer { return buffer.Of(f.Append(nil)) }

// want opens a road, or asks the side that can.
func (l *Lane) want() {
	switch {
	case l.closed || l.latest != nil && !l.latest.ended:
	case !l.config.Dials:
		l.config.Owner.Send(&frame.Frame{Kind: frame.Join, Window: uint64(l.config.Number)})
	case !l.demand.resting():
		l.config.Owner.Dial(l.newRoad(l.latestNumber() + 1))
	}
}

func (l *Lane) latestNumber() uint64 {
	if l.latest == nil {
		return 0
	}
	return l.latest.number
}

func (l *Lane) newRoad(number uint64) *Road {
	l.latest.End()
	l.latest = &Road{lane: l, number: number}
	return l.latest
}

// Accept returns the road that the peer has dialled, or nil if that comes too late.
func (l *Lane) Accept(number uint64) *Road {
	if l.closed || l.config.Dials || number <= l.latestNumber() {
		return nil
	}
	return l.newRoad(number)
}

// Handle takes in a frame of the kind Join, Detour, Return or Received. From has read it.
func (l *Lane) Handle(f *frame.Frame, from *frame.Reader) error {
	road := l.latest
	if f.Method != l.latestNumber() || road == nil {
		road = &Road{lane: l, ended: true}
	}
	switch {
	case f.Kind == frame.Join && l.config.Dials:
		l.want()
	case f.Kind == frame.Received:
		road.confirm(f.Size)
	case f.Kind == frame.Detour && l.in == nil:
		l.in = road
		road.announced.Raise()
	case f.Kind == frame.Return && l.in != nil && f.Size <= l.in.received:
		l.in.End()
		from.Skip(l.in.received - f.Size)
		l.in = nil
	default:
		return frame.ErrMalformed
	}
	return nil
}

// Close ends the lane's road, and frees what is kept.
func (l *Lane) Close() {
	l.closed = true
	l.latest.End()
	if l.out != nil {
		l.out.sent.batches.Release()
		l.out = nil
	}
}

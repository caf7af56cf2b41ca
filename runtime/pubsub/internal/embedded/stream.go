package embedded

import (
	"bytes"
	"context"
	"iter"
	"slices"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// deliveryBytes is the size at which a delivery is complete.
const deliveryBytes = 64 << 10

// A stream is one call of Attach.
type stream struct {
	wake     sched.Signal
	replaced bool
	left     []uint64 // subscriptions that have ended, and whose client has yet to hear
	flushed  uint64

	// The memory of one delivery serves the next.
	parcels []protocol.Parcel
	runs    []protocol.Run
}

// Attach implements [protocol.Dispatcher].
func (d *Dispatcher) Attach(ctx context.Context, hello protocol.Hello) iter.Seq2[protocol.Delivery, error] {
	return func(yield func(protocol.Delivery, error) bool) {
		c, err := d.admit(&hello, identityOf(ctx))
		if c == nil {
			yield(protocol.Delivery{Replaced: err == nil}, err)
			return
		}
		st := c.attach(&hello)
		if hello.LastLife != 0 && hello.LastLife != d.life {
			d.noteRestart()
		}
		defer func() {
			if c.stream == st {
				d.disconnect(c)
			}
		}()
		if !yield(protocol.Delivery{Welcome: &protocol.Welcome{Stay: c.stay, Keep: d.Keep, IdleTime: int64(d.IdleTime), Life: d.life, Queues: true}}, nil) {
			return
		}
		serving := ctx
		// A client on this node ends its stream by itself, once it has sent what it has.
		if rpc.Caller(ctx) != nil {
			var stop func()
			serving, stop = rpc.UntilDraining(ctx)
			defer stop()
		}
		for c.stream == st {
			if delivery, ok := c.nextDelivery(); ok {
				d.trim()
				if !yield(delivery, nil) {
					return
				}
				clear(st.parcels)
				clear(st.runs)
			} else if st.wake.Wait(serving, "events to deliver") != nil {
				yield(protocol.Delivery{}, rpc.Errorf(rpc.Unavailable, "the dispatcher is shutting down"))
				return
			}
		}
		if st.replaced {
			yield(protocol.Delivery{Replaced: true}, nil)
		}
	}
}

// attach starts a stream where the client's last one broke off.
func (c *component) attach(hello *protocol.Hello) *stream {
	c.dropStream()
	c.absent.stop()
	st := new(stream)
	c.stream, c.attempt = st, hello.Attempt
	for _, p := range hello.Positions {
		if s := c.claimed[p.Subscription]; s != nil {
			s.resume(p.Received)
			s.lostSent = 0
			s.notify()
		} else if p.Subscription <= c.lastNumber {
			st.left = append(st.left, p.Subscription)
		}
	}
	c.forfeit()
	c.flush(c.flushing)
	return st
}

// flush has the stream confirm a batch once it has sent what can be sent now.
func (c *component) flush(batch uint64) {
	c.flushing = batch
	for s := range c.ready.All() {
		s.owed = s.unsent() + 1 // and its count of losses
	}
	if c.stream != nil {
		c.stream.wake.Raise()
	}
}

func (c *component) owes() bool {
	for s := range c.ready.All() {
		if s.owed > 0 {
			return true
		}
	}
	return false
}

// nextDelivery serves the subscriptions that have news, in turn.
func (c *component) nextDelivery() (delivery protocol.Delivery, ok bool) {
	st := c.stream
	st.parcels, st.runs = st.parcels[:0], st.runs[:0]
	for _, number := range st.left {
		st.parcels = append(st.parcels, protocol.Parcel{Subscription: number, Left: true})
	}
	st.left = nil
	for size := 0; size < deliveryBytes && c.ready.Front() != nil; size += 32 {
		s, first := c.ready.Pop(), len(st.runs)
		for size < deliveryBytes && s.sendable() {
			r, count := s.take()
			st.runs, size = append(st.runs, r), size+len(r.Records)+len(r.Topic)+len(r.Publisher)
			s.owed -= count
			s.credit.earn(count, publisherCredit)
		}
		st.parcels = append(st.parcels, protocol.Parcel{Subscription: s.number, Lost: s.lost, Gaps: s.gaps, Runs: st.runs[first:], OtherType: s.otherType})
		if size += len(s.otherType); s.worker != nil {
			s.worker.label(&st.parcels[len(st.parcels)-1])
		}
		s.lostSent, s.otherType = s.lost+s.gaps, ""
		s.notify()
	}
	delivery.Parcels = st.parcels
	if st.flushed != c.flushing && !c.owes() {
		st.flushed, delivery.Flushed = c.flushing, c.flushing
	}
	return delivery, len(st.parcels) > 0 || delivery.Flushed != 0
}

// Local returns the dispatcher for the clients on its own node, which call it directly.
func (d *Dispatcher) Local() protocol.Dispatcher { return local{d} }

type local struct{ *Dispatcher }

// Send copies the records and yields, as a call over the network would.
func (l local) Send(ctx context.Context, client, attempt uint64, batch protocol.Batch) (protocol.Receipt, error) {
	batch.Steps = slices.Clone(batch.Steps)
	for i := range batch.Steps {
		batch.Steps[i].Records = bytes.Clone(batch.Steps[i].Records)
	}
	receipt, err := l.Dispatcher.Send(ctx, client, attempt, batch)
	loop.Yield()
	return receipt, err
}

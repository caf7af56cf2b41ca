package main

import "github.com/rpcgen/rpcgen/bench/internal/rig"

const (
	subscribers = 10
	// batchesInFlight is how many batches the publisher may be ahead of the slowest subscriber.
	batchesInFlight = 4
)

// An audience checks and counts what the subscribers are given, and holds the publisher
// back, so that no dispatcher has a reason to drop an event.
type audience struct {
	size, batch int
	members     []*member
}

type member struct {
	tally        *rig.Tally
	batch, taken int
	// unread has an element for each batch that is published and not yet taken.
	unread chan struct{}
	_      [88]byte // keeps other members off its cache line
}

func newAudience(w rig.Workload, c *rig.Counter) *audience {
	a := &audience{size: w.Bytes, batch: max(1, w.InFlight/batchesInFlight)}
	for range subscribers {
		a.members = append(a.members, &member{tally: c.NewTally(w.Bytes, w.InFlight, 1), batch: a.batch, unread: make(chan struct{}, batchesInFlight)})
	}
	return a
}

// take never blocks.
func (m *member) take(event []byte) {
	rig.Check(m.tally.Add(event))
	if m.taken++; m.taken == m.batch {
		m.taken = 0
		<-m.unread
	}
}

func (a *audience) feed(publish func(event []byte) error) {
	feed(a.size, a.batch, func(int) {
		for _, m := range a.members {
			m.unread <- struct{}{}
		}
	}, publish)
}

// feed publishes numbered events for ever, and calls await before each batch of them.
func feed(size, batch int, await func(batch int), publish func(event []byte) error) {
	event := make([]byte, size)
	for i, n := 0, uint64(0); ; i++ {
		await(i)
		for range batch {
			rig.Number(event, n)
			rig.Check(publish(event))
			n++
		}
	}
}

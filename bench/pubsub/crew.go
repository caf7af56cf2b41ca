package main

import (
	"encoding/binary"
	"log"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A crew checks and counts what the workers of a queue are given, and holds the publisher
// back as an audience does.
type crew struct {
	size, batch int
	workers     []*worker
	// laps counts the deliveries at each place of a ring of the events in flight.
	laps []atomic.Uint32
	// Each batch of the ring has a count of its taken events, and a token while it is unfinished.
	taken      [batchesInFlight]atomic.Int64
	unfinished [batchesInFlight]chan struct{}
}

type worker struct {
	crew  *crew
	tally *rig.Tally
	taken uint64
	_     [104]byte // keeps other workers off its cache line
}

func newCrew(w rig.Workload, counter *rig.Counter) *crew {
	c := &crew{size: w.Bytes, batch: max(1, w.InFlight/batchesInFlight)}
	c.laps = make([]atomic.Uint32, c.batch*batchesInFlight)
	for i := range c.unfinished {
		c.unfinished[i] = make(chan struct{}, 1)
	}
	for range subscribers {
		c.workers = append(c.workers, &worker{crew: c, tally: counter.NewTally(w.Bytes, w.InFlight, 1)})
	}
	return c
}

// take never blocks.
func (w *worker) take(event []byte) {
	rig.Check(w.tally.Take(w.taken, len(event)))
	w.taken++
	c, n := w.crew, binary.BigEndian.Uint64(event)
	lap, place := uint32(n/uint64(len(c.laps))), int(n%uint64(len(c.laps)))
	if c.laps[place].Swap(lap+1) != lap {
		log.Fatalf("event %d came twice", n)
	}
	if batch := place / c.batch; c.taken[batch].Add(1) == int64(c.batch) {
		c.taken[batch].Store(0)
		<-c.unfinished[batch]
	}
}

// feed publishes for ever, or until an event is lost.
func (c *crew) feed(publish func(event []byte) error) {
	feed(c.size, c.batch, func(batch int) { c.unfinished[batch%batchesInFlight] <- struct{}{} }, publish)
}

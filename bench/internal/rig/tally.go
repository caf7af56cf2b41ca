package rig

import (
	"encoding/binary"
	"fmt"
	"sync/atomic"
)

// A Counter counts messages that cost too little to read the clock for each.
type Counter struct{ total atomic.Int64 }

// Add counts one that needs no [Tally].
func (c *Counter) Add() { c.total.Add(1) }

// tallyBatch is the most messages that a tally takes before it tells its counter.
const tallyBatch = 16

// A Tally checks and counts the messages from one sender to one receiver, which alone uses it.
type Tally struct {
	next          uint64
	size, weight  int
	batch, untold int
	counter       *Counter
	_             [80]byte // keeps other tallies off its cache line
}

// NewTally returns a tally of messages of a size, each of which counts weight times.
// Its count is never behind by more than the sender has in flight.
func (c *Counter) NewTally(size, inFlight, weight int) *Tally {
	return &Tally{size: size, weight: weight, batch: min(inFlight, tallyBatch), counter: c}
}

// Number makes a message its sender's nth, from 0.
func Number(message []byte, n uint64) { binary.BigEndian.PutUint64(message, n) }

// Add is Take for a message that went through [Number].
func (t *Tally) Add(message []byte) error {
	return t.Take(binary.BigEndian.Uint64(message), len(message))
}

// Take fails if a message was lost, repeated, overtaken or cut.
func (t *Tally) Take(n uint64, size int) error {
	if n != t.next || size != t.size {
		return fmt.Errorf("expected message %d of %d bytes, and got %d of %d", t.next, t.size, n, size)
	}
	t.next++
	if t.untold++; t.untold == t.batch {
		t.counter.total.Add(int64(t.batch * t.weight))
		t.untold = 0
	}
	return nil
}

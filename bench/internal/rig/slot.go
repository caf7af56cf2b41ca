package rig

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"log"
	"math"
	"sync/atomic"
	"time"
)

// A Slot has one call in flight at all times.
type Slot struct {
	Request []byte
	sent    time.Duration
	meter   *meter
}

func newSlots(w Workload, m *meter) []Slot {
	slots := make([]Slot, w.InFlight)
	for i := range slots {
		slots[i] = Slot{Request: make([]byte, w.Bytes), meter: m}
		rand.Read(slots[i].Request)
	}
	return slots
}

// Finish checks and records a call's outcome, and makes the slot's next request.
func (s *Slot) Finish(reply []byte, err error) {
	Check(err)
	if !bytes.Equal(reply, s.Request) {
		log.Fatal("a reply differs from its request")
	}
	now := time.Since(s.meter.epoch)
	s.meter.record(now - s.sent)
	s.sent = now
	binary.BigEndian.PutUint64(s.Request, binary.BigEndian.Uint64(s.Request)+1)
}

// Call makes one call, and times it from now.
func (s *Slot) Call(ctx context.Context, echo EchoFunc) {
	s.sent = time.Since(s.meter.epoch)
	s.Finish(echo(ctx, s.Request))
}

func (s *Slot) Repeat(newContext ContextMaker, echo EchoFunc) {
	s.sent = time.Since(s.meter.epoch)
	for {
		ctx, cancel := newContext()
		reply, err := echo(ctx, s.Request)
		cancel()
		s.Finish(reply, err)
	}
}

// A latency's bucket is its float32 without the low bits, which leaves an error under 1%.
const droppedBits = 17

// A meter counts calls by latency while it is on.
type meter struct {
	epoch   time.Time
	on      atomic.Bool
	untimed Counter
	buckets [1 << (32 - droppedBits)]atomic.Int64
}

func (m *meter) record(latency time.Duration) {
	if m.on.Load() {
		m.buckets[math.Float32bits(float32(latency))>>droppedBits].Add(1)
	}
}

func (m *meter) calls() (n int64) {
	for i := range m.buckets {
		n += m.buckets[i].Load()
	}
	return n
}

// percentile returns the latency that p percent of the calls stayed within.
func (m *meter) percentile(p int64) time.Duration {
	left := (m.calls()*p + 99) / 100
	for i := range m.buckets {
		if left -= m.buckets[i].Load(); left <= 0 {
			middle := uint32(i)<<droppedBits | 1<<(droppedBits-1)
			return time.Duration(math.Float32frombits(middle))
		}
	}
	return 0
}

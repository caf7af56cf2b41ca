package main

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"log"
	"math"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A workload is a message size, the same both ways, and a number of calls in flight.
type workload struct{ Bytes, InFlight int }

// counterSize is the part of a request that differs from one call to the next.
const counterSize = 8

func parseWorkload(text string) (workload, error) {
	size, calls, _ := strings.Cut(text, "x")
	n, sizeErr := strconv.Atoi(size)
	inFlight, callsErr := strconv.Atoi(calls)
	if sizeErr != nil || callsErr != nil || n < counterSize || inFlight < 1 {
		return workload{}, fmt.Errorf("workload %q is not BYTESxCALLS, with at least %d bytes and 1 call", text, counterSize)
	}
	return workload{n, inFlight}, nil
}

func (w workload) String() string { return fmt.Sprintf("%dx%d", w.Bytes, w.InFlight) }

// A slot has one call in flight at all times.
type slot struct {
	request []byte
	sent    time.Duration
	meter   *meter
}

func newSlots(w workload, m *meter) []slot {
	slots := make([]slot, w.InFlight)
	for i := range slots {
		slots[i] = slot{request: make([]byte, w.Bytes), meter: m}
		rand.Read(slots[i].request)
	}
	return slots
}

// finish checks and records a call's outcome, and makes the slot's next request.
func (s *slot) finish(reply []byte, err error) {
	check(err)
	if !bytes.Equal(reply, s.request) {
		log.Fatal("a reply differs from its request")
	}
	now := time.Since(s.meter.epoch)
	s.meter.record(now - s.sent)
	s.sent = now
	binary.BigEndian.PutUint64(s.request, binary.BigEndian.Uint64(s.request)+1)
}

func (s *slot) repeat(newContext contextMaker, echo echoFunc) {
	for {
		ctx, cancel := newContext()
		reply, err := echo(ctx, s.request)
		cancel()
		s.finish(reply, err)
	}
}

// A latency's bucket is its float32 without the low bits, which leaves an error under 1%.
const droppedBits = 17

// A meter counts calls by latency while it is on.
type meter struct {
	epoch   time.Time
	on      atomic.Bool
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

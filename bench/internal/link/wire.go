//go:build linux

package link

import (
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const mtu = 1500

// The packets that all wires have carried, and those that were late by more than tolerance.
var carried, late atomic.Int64

const tolerance = 5 * time.Millisecond

// Lateness says how well the wires have kept time.
func Lateness() string {
	return fmt.Sprintf("%.1f%% of packets were over %v late; more than a few mean a busy machine", 100*float64(late.Load())/float64(carried.Load()), tolerance)
}

// sleepUntil may be a millisecond late, and so passes a busy wire's packets in cheap batches.
func sleepUntil(due time.Time) error {
	time.Sleep(time.Until(due))
	return nil
}

// A Wire is one direction of a link.
type Wire struct {
	Delay time.Duration
	Loss  float64
	// A packet takes PerByte to send, and is dropped if it would wait longer than Queue for its turn.
	PerByte, Queue time.Duration
}

// carry passes packets on, one to a Read, until from fails.
func (w Wire) carry(to io.Writer, from io.Reader, random *rand.Rand, wait func(until time.Time) error) {
	type packet struct {
		data []byte
		due  time.Time
	}
	const smallest = 20 // an IP header
	flying := make(chan packet, (w.Delay+w.Queue)/(smallest*w.PerByte)+1)
	go func() {
		defer close(flying)
		var free time.Time
		for {
			data := make([]byte, mtu)
			n, err := from.Read(data)
			if err != nil {
				return
			}
			now := time.Now()
			if free.Before(now) {
				free = now
			}
			if random.Float64() >= w.Loss && free.Sub(now) <= w.Queue {
				free = free.Add(time.Duration(n) * w.PerByte)
				flying <- packet{data[:n], free.Add(w.Delay)}
			}
		}
	}()
	for p := range flying {
		if err := wait(p.due); err != nil {
			log.Fatal(err)
		}
		if carried.Add(1); time.Since(p.due) > tolerance {
			late.Add(1)
		}
		_, _ = to.Write(p.data) // fails while the other end is down
	}
}

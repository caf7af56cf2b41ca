//go:build linux

package main

import (
	"io"
	"math/rand/v2"
	"sync/atomic"
	"time"
)

const mtu = 1500

// The packets that all wires have carried, and those that were late by more than tolerance.
var carried, late atomic.Int64

const tolerance = 5 * time.Millisecond

// A wire is one direction of a link.
type wire struct {
	delay time.Duration
	loss  float64
	// A packet takes perByte to send, and is dropped if it would wait longer than queue for its turn.
	perByte, queue time.Duration
}

// carry passes packets on, one to a Read, until from fails.
func (w wire) carry(to io.Writer, from io.Reader, random *rand.Rand) {
	type packet struct {
		data []byte
		due  time.Time
	}
	const smallest = 20 // an IP header
	flying := make(chan packet, (w.delay+w.queue)/(smallest*w.perByte)+1)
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
			if random.Float64() >= w.loss && free.Sub(now) <= w.queue {
				free = free.Add(time.Duration(n) * w.perByte)
				flying <- packet{data[:n], free.Add(w.delay)}
			}
		}
	}()
	for p := range flying {
		time.Sleep(time.Until(p.due))
		if carried.Add(1); time.Since(p.due) > tolerance {
			late.Add(1)
		}
		_, _ = to.Write(p.data) // fails while the other end is down
	}
}

//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/alarm"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// warmCalls come before the paced ones, which are too few to bring a heap to its working size.
const warmCalls = 1200

func drive(dial func(rig.Job) rig.EchoFunc) func(rig.Job, []rig.Slot) {
	return func(j rig.Job, slots []rig.Slot) {
		if perSecond := patterns[j.Load.Pattern].perSecond; perSecond > 0 {
			pace(dial(j), slots, time.Second/time.Duration(perSecond))
			return
		}
		for i := range slots {
			fillWithJSON(slots[i].Request, rand.New(rand.NewPCG(1, uint64(i))))
		}
		rig.FromGoroutines(dial)(j, slots)
	}
}

// pace starts a call every gap. The slots take turns, so a round trip may be longer than that.
func pace(echo rig.EchoFunc, slots []rig.Slot, gap time.Duration) {
	var warming sync.WaitGroup
	for i := range slots {
		warming.Go(func() {
			for range warmCalls / len(slots) {
				slots[i].Call(context.Background(), echo)
			}
		})
	}
	warming.Wait()
	start := time.Now()
	for i := range slots {
		go func() {
			timer := rig.Must(alarm.New())
			for n := i; ; n += len(slots) {
				rig.Check(timer.Wait(start.Add(time.Duration(n) * gap)))
				slots[i].Call(context.Background(), echo)
			}
		}()
	}
}

// fillWithJSON writes records whose keys repeat, and whose values partly do. The last is cut short.
func fillWithJSON(message []byte, r *rand.Rand) {
	pick := func(words ...string) string { return words[r.IntN(len(words))] }
	for len(message) > 0 {
		message = message[copy(message, fmt.Sprintf(
			`{"id":"%016x","time":"2025-03-%02dT%02d:%02d:%02dZ","customer":%d,"status":%q,"city":%q,"items":[{"sku":"SKU-%05d","quantity":%d,"price":%.2f}],"gift":%t},`,
			r.Uint64(), 1+r.IntN(28), r.IntN(24), r.IntN(60), r.IntN(60), r.IntN(50_000), pick("placed", "paid", "shipped", "delivered", "returned"),
			pick("Lisbon", "Nairobi", "Osaka", "Quito", "Tallinn", "Toronto"), r.IntN(2000), 1+r.IntN(5), 200*r.Float64(), r.IntN(10) == 0)):]
	}
}

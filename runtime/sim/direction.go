package sim

import (
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
)

// A direction is a socket's reading or its writing. As in package net, one call at a
// time is in it, so that the bytes of two writes never mix.
type direction struct {
	busy  bool
	queue sched.WaitQueue[struct{}]
	ready *sched.Signal // wakes the call that is in it

	expired   bool
	stopTimer func() bool
	timers    int // how many were stopped, so that one which had begun to fire does nothing
}

// enter is called with the world locked, and so is leave.
func (d *direction) enter(w *World) (leave func()) {
	for d.busy {
		waiter := d.queue.Join(new(sched.Waiter[struct{}]))
		w.await(&waiter.Signal, "another call on its socket")
	}
	d.busy = true
	return func() {
		d.busy = false
		d.queue.WakeAll()
	}
}

func (d *direction) setDeadline(p *process, t time.Time) {
	sched.StopAll(d.stopTimer)
	d.timers++
	d.stopTimer, d.expired = nil, false
	if t.IsZero() {
		return
	}
	timer := d.timers
	expire := func() {
		if d.timers == timer {
			d.expired = true
			d.ready.Raise()
		}
	}
	if left := time.Until(t); left > 0 {
		d.stopTimer = p.AfterFunc(left, p.world.locked(expire))
	} else {
		expire()
	}
}

// shut stops the deadline's timer, and wakes the call that waits.
func (d *direction) shut() {
	sched.StopAll(d.stopTimer)
	d.ready.Raise()
}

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

	expired bool
	timer   *task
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
	p.world.agenda.cancel(d.timer)
	d.timer, d.expired = nil, false
	if t.IsZero() {
		return
	}
	var timer *task
	expire := func() {
		if d.timer == timer { // or else it was replaced as it fired
			d.expired = true
			d.ready.Raise()
		}
	}
	if left := time.Until(t); left > 0 {
		timer = p.after(p.shorten(left), chosen, "deadline", p.world.locked(expire))
		d.timer = timer
	} else {
		expire()
	}
}

// shut stops the deadline's timer, and wakes the call that waits.
func (d *direction) shut(w *World) {
	w.agenda.cancel(d.timer)
	d.ready.Raise()
}

package mux

import "github.com/rpcgen/rpcgen/internal/frame"

// A Drain follows the exchange that ends a connection without losing a call:
//
//	Away     the leaver asks for no new calls
//	Last     the other side has sent its last, apart from callbacks
//	Started  all of those have started, so a new connection cannot overtake them
//	Bye      the leaver has no calls left either way
//
// The other side hangs up once it has all its replies.
type Drain struct {
	sent, got       kinds
	leaving, active bool
}

type kinds uint32

func (k kinds) has(kind frame.Kind) bool { return k&(1<<kind) != 0 }

// add reports whether the kind is new.
func (k *kinds) add(kind frame.Kind) bool {
	had := k.has(kind)
	*k |= 1 << kind
	return !had
}

// Sent reports whether this side has sent a frame of that kind.
func (d *Drain) Sent(kind frame.Kind) bool { return d.sent.has(kind) }

// Got reports whether the peer has.
func (d *Drain) Got(kind frame.Kind) bool { return d.got.has(kind) }

// Active reports whether Advance may have something to say.
func (d *Drain) Active() bool { return d.active }

// AskToGo reports whether to send Away.
func (d *Drain) AskToGo() bool {
	first := d.sent.add(frame.Away)
	d.active = d.active || first
	return first
}

// Leave lets Advance say Bye.
func (d *Drain) Leave() { d.leaving = true }

// Receive notes one of the four frames, and reports whether it is the first of its kind.
func (d *Drain) Receive(kind frame.Kind) bool {
	d.active = true
	return d.got.add(kind)
}

// Calls says which calls a connection has.
type Calls struct {
	Unstarted bool // the peer's, waiting to start
	Any       bool // in either direction, queued ones too
	Sent      bool // this side's, waiting for replies
}

// Advance says what to do now. It asks for each step once.
func (d *Drain) Advance(calls Calls) (sendStarted, sendBye, hangUp bool) {
	sendStarted = d.Got(frame.Last) && !calls.Unstarted && d.sent.add(frame.Started)
	sendBye = d.leaving && d.Got(frame.Last) && !calls.Any && d.sent.add(frame.Bye)
	if hangUp = d.Got(frame.Bye) && !calls.Sent; hangUp {
		d.active = false
	}
	return sendStarted, sendBye, hangUp
}

package actor

import (
	"context"
	"fmt"
	"sync"
)

// A DeadLetter is a message that its actor will not receive. One that never got
// into the mailbox is reported on the sender's node, and one that was still there
// when the actor ended, on the actor's.
type DeadLetter struct {
	To ID
	// Message is nil if it could not be encoded.
	Message any
	// Err matches [ErrUncertain] if the message may have arrived after all.
	Err error
}

// deadLetters queues letters, which may be added under any lock, and reports them on the node's loop.
type deadLetters struct {
	sys *System

	mu      sync.Mutex
	pending []DeadLetter
}

func (d *deadLetters) add(letter DeadLetter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending = append(d.pending, letter); len(d.pending) == 1 {
		d.sys.background(d.report)
	}
}

func (d *deadLetters) report(context.Context) {
	d.mu.Lock()
	letters := d.pending
	d.pending = nil
	d.mu.Unlock()
	if hook := d.sys.onDeadLetter; hook != nil {
		for _, letter := range letters {
			// A fiber each, so that a hook which waits or panics costs no other letter.
			d.sys.node.Go(func(context.Context) { hook(letter) })
		}
		return
	}
	count := 0
	for i, letter := range letters {
		count++
		if i+1 == len(letters) || letters[i+1].To != letter.To || letters[i+1].Err.Error() != letter.Err.Error() {
			d.sys.node.Logger().Warn("rpcgen: dead letters", "actor", letter.To.String(), "count", count, "type", fmt.Sprintf("%T", letter.Message), "error", letter.Err)
			count = 0
		}
	}
}

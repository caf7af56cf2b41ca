package actor

import (
	"context"
	"fmt"
	"sync"

	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/rpc"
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

// deadLetters takes letters from under any lock to the node's loop.
type deadLetters struct {
	node *rpc.Node
	hook func(DeadLetter)

	mu      sync.Mutex
	pending []DeadLetter
}

func (d *deadLetters) add(letter DeadLetter) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending = append(d.pending, letter); len(d.pending) == 1 {
		// A hook that waits must not keep the context of a handler that sent from ending.
		opaque.Open(d.node.Loop()).GoDetached(d.report)
	}
}

func (d *deadLetters) report(context.Context) {
	d.mu.Lock()
	letters := d.pending
	d.pending = nil
	d.mu.Unlock()
	if d.hook != nil {
		for _, letter := range letters {
			// A fiber each, so that a hook which waits or panics costs no other letter.
			d.node.Go(func(context.Context) { d.hook(letter) })
		}
		return
	}
	count := 0
	for i, letter := range letters {
		count++
		if i+1 == len(letters) || letters[i+1].To != letter.To || letters[i+1].Err.Error() != letter.Err.Error() {
			d.node.Logger().Warn("rpcgen: dead letters", "actor", letter.To.String(), "count", count, "type", fmt.Sprintf("%T", letter.Message), "error", letter.Err)
			count = 0
		}
	}
}

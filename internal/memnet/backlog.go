package memnet

import (
	"context"
	"net"
	"sync"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Backlog holds the connections that a listener has yet to accept. Its owner
// guards it with a mutex. The simulator's listeners use it too.
type Backlog[C transport.Conn] struct {
	waiting []C
	closed  bool
	changed sched.Cond
}

// Add hands c to an Accept.
func (b *Backlog[C]) Add(c C) {
	b.waiting = append(b.waiting, c)
	b.changed.Broadcast()
}

// Accept locks mu, the owner's mutex, and waits for the oldest connection.
func (b *Backlog[C]) Accept(mu *sync.Mutex) (transport.Conn, error) {
	mu.Lock()
	defer mu.Unlock()
	for len(b.waiting) == 0 {
		if b.closed {
			return nil, net.ErrClosed
		}
		if err := b.changed.Wait(context.Background(), mu, "a connection"); err != nil {
			return nil, err
		}
	}
	c := b.waiting[0]
	b.waiting = b.waiting[1:]
	return c, nil
}

// Close fails every Accept, and returns the connections for its owner to close.
func (b *Backlog[C]) Close() (unaccepted []C) {
	unaccepted, b.waiting, b.closed = b.waiting, nil, true
	b.changed.Broadcast()
	return unaccepted
}

package actor

import (
	"github.com/rpcgen/rpcgen/internal/cases"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// OnReceive is [Self.Receive] as a case of [loop.Select], for the actor's own fiber.
// Unless the case is taken, nothing is received.
//
// Where Receive would fail, then is not called and Select returns the error: a [Down],
// the reason that the actor was stopped, or [ErrMoved]. So an actor with a [Behaviour] may
// leave in such a Select, with no other case done, and its state must be complete there.
// Like Receive, the case now and then lets other fibers run, even beside a [loop.Default].
func (a *Self[M]) OnReceive(then func(M)) loop.Case { return cases.New(&mailboxCase[M]{a, then}) }

// A mailboxCase is a sched.Source and a sched.Interrupter.
type mailboxCase[M any] struct {
	*Self[M]
	then func(M)
}

func (c *mailboxCase[M]) Ready() bool {
	if c.next < len(c.batch) || c.shelved > 0 || c.control.pending() {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.inbox) > 0
}

func (c *mailboxCase[M]) Try() (bool, error) {
	msg, err := c.ReceiveWithin(c.ctx, 0)
	if err == ErrTimeout { //nolint:errorlint // a Down may wrap another actor's
		return false, nil
	}
	if err == nil && c.then != nil {
		c.then(msg)
	}
	return true, err
}

func (c *mailboxCase[M]) Notify(wake func()) (stop func()) {
	c.listen(wake)
	return func() { c.listen(nil) }
}

func (c *mailboxCase[M]) listen(wake func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.selecting, c.idle = wake, wake != nil && len(c.inbox) == 0
}

func (c *mailboxCase[M]) Interruption() error { return c.control.stopReason() }

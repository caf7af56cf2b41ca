package loop

import (
	"context"
	"errors"
	"iter"
	"sync"
)

// ErrChanClosed is what a send on a closed [Chan] returns, and a receive once
// the channel is also empty.
var ErrChanClosed = errors.New("the channel is closed")

// maxSpareWaiters bounds what a channel keeps after many have waited on it.
const maxSpareWaiters = 256

// A Chan is a channel whose waits do not hold up a loop. Fibers of any loops and
// goroutines may share it. Waiting senders and receivers are served oldest first.
//
// An operation that returns an error has had no effect, so no item is lost or
// repeated when a context ends. The zero Chan is unbuffered, and must not be
// copied once used.
type Chan[T any] struct {
	mu                 sync.Mutex
	buffer             []T
	head, length       int
	closed             bool
	senders, receivers queue[T]
	spare              queue[T]
	spares             int
}

// NewChan returns a channel that buffers capacity items. With none, a send
// waits for its receiver. It panics if capacity is negative.
func NewChan[T any](capacity int) *Chan[T] {
	if capacity < 0 {
		panic("loop: NewChan with a negative capacity")
	}
	return &Chan[T]{buffer: make([]T, capacity)}
}

// Send waits until item has been received or buffered. It returns
// [ErrChanClosed] if the channel is closed before that.
func (c *Chan[T]) Send(ctx context.Context, item T) error {
	if ctx.Err() != nil {
		return refuse(ctx)
	}
	c.mu.Lock()
	if done, err := c.put(&item); done {
		c.mu.Unlock()
		return err
	}
	w := c.senders.Join(c.newWaiter())
	w.Item.value = item
	c.mu.Unlock()
	return c.release(w, &item, w.Signal.Wait(ctx, "a channel send"))
}

// Recv waits for the next item. It returns [ErrChanClosed] once the channel is
// closed and empty.
func (c *Chan[T]) Recv(ctx context.Context) (item T, err error) {
	if ctx.Err() != nil {
		return item, refuse(ctx)
	}
	c.mu.Lock()
	if done, err := c.take(&item); done {
		c.mu.Unlock()
		return item, err
	}
	w := c.receivers.Join(c.newWaiter())
	c.mu.Unlock()
	err = c.release(w, &item, w.Signal.Wait(ctx, "a channel receive"))
	return item, err
}

// TrySend sends item if that needs no wait, and reports whether it did.
func (c *Chan[T]) TrySend(item T) bool {
	done, err := c.putNow(&item)
	return done && err == nil
}

// TryRecv receives an item if that needs no wait, and reports whether it did.
func (c *Chan[T]) TryRecv() (item T, ok bool) {
	done, err := c.takeNow(&item)
	return item, done && err == nil
}

// All receives items until the channel is closed and empty. If a wait fails, its
// error is the last pair.
func (c *Chan[T]) All(ctx context.Context) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for {
			item, err := c.Recv(ctx)
			if errors.Is(err, ErrChanClosed) || !yield(item, err) || err != nil {
				return
			}
		}
	}
}

// Close fails the sends that are waiting and all later ones. Items in the buffer
// can still be received. Closing again does nothing.
func (c *Chan[T]) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closed = true
	for _, q := range []*queue[T]{&c.receivers, &c.senders} {
		for w := q.next(); w != nil; w = q.next() {
			w.Item.closed = true
			wake(w)
		}
	}
}

// Len returns how many items are in the buffer.
func (c *Chan[T]) Len() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.length
}

// Cap returns how many items the buffer can hold.
func (c *Chan[T]) Cap() int { return len(c.buffer) }

func (c *Chan[T]) putNow(item *T) (done bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.put(item)
}

func (c *Chan[T]) takeNow(item *T) (done bool, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.take(item)
}

// put sends, unless that needs a wait.
func (c *Chan[T]) put(item *T) (done bool, err error) {
	if c.closed {
		return true, ErrChanClosed
	}
	if w := c.receivers.next(); w != nil {
		w.Item.value = *item
		wake(w)
		return true, nil
	}
	if c.length == len(c.buffer) {
		return false, nil
	}
	*c.slot(c.length) = *item
	c.length++
	return true, nil
}

// take receives, unless that needs a wait.
func (c *Chan[T]) take(item *T) (done bool, err error) {
	sender := c.senders.next()
	switch {
	case c.length > 0:
		var zero T
		*item, *c.slot(0) = *c.slot(0), zero
		if c.head++; c.head == len(c.buffer) {
			c.head = 0
		}
		if sender == nil {
			c.length--
			return true, nil
		}
		*c.slot(c.length - 1) = sender.Item.value
	case sender != nil:
		*item = sender.Item.value
	case c.closed:
		return true, ErrChanClosed
	default:
		return false, nil
	}
	wake(sender)
	return true, nil
}

// slot returns the address of the buffer's ith oldest item.
func (c *Chan[T]) slot(i int) *T {
	if i += c.head; i >= len(c.buffer) {
		i -= len(c.buffer)
	}
	return &c.buffer[i]
}

func (c *Chan[T]) newWaiter() *waiter[T] {
	if w := c.spare.Pop(); w != nil {
		c.spares--
		return w
	}
	return new(waiter[T])
}

// release ends w's wait, which returned err. It moves w's item out and recycles w.
func (c *Chan[T]) release(w *waiter[T], item *T, err error) error {
	c.mu.Lock()
	if err != nil {
		err = w.Leave(err)
	}
	if w.Item.closed {
		err = ErrChanClosed
	}
	*item, w.Item = w.Item.value, transfer[T]{}
	w.Remove() // a Select's losing case is still in line
	if c.spares < maxSpareWaiters {
		c.spares++
		c.spare.Join(w)
	}
	c.mu.Unlock()
	return err
}
